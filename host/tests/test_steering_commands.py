"""`gridfuse steer`, as a user types it, on a drawn track whose right answer is known."""

# ruff: noqa: F811

import json
import math
import os
import signal
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from gridfuse.lanes import Lane, LaneMap
from gridfuse.lanes.prediction.placement import Lanes
from gridfuse.readings import Frame
from gridfuse.steering import job
from gridfuse.steering.crew import Methods
from gridfuse.steering.feeds import Inputs, open_feeds
from gridfuse.steering.laser_image import laser_camera, laser_image
from gridfuse.steering.placed_notes import PlacedNotes
from gridfuse.steering.train_job import train
from gridfuse_codegen.steering_network import load_network
from host.tests.recordings import pose, rig_of
from host.tests.rtsp_camera import PASSWORD, RtspCamera
from host.tests.test_cli import cli  # noqa: F401
from host.tests.test_steering_recordings import SteeredBag

FRAMES = 300


def stick_at(number):
    return round(0.8 * math.sin(number / 9), 3)


def track(stick):
    """A bright line that bends to the right for a positive stick."""
    rows, columns = np.indices((48, 64))
    middle = 31.5 + 24 * stick * (1 - rows / 60) ** 0.5
    return PIL.Image.fromarray((40 + 200 * np.exp(-(((columns - middle) / 6) ** 2))).astype(np.uint8))


@pytest.fixture(scope="module")
def lap(tmp_path_factory):
    """A folder with lap.csv, its pictures, and line.json, which has learnt from them."""
    folder = tmp_path_factory.mktemp("lap")
    (folder / "frames").mkdir()
    for number in range(FRAMES):
        track(stick_at(number)).save(folder / f"frames/{number}.png")
    rows = (f"frames/{number}.png,{stick_at(number)}\n" for number in range(FRAMES))
    (folder / "lap.csv").write_text("file,steering\n" + "".join(rows))
    train([folder / "lap.csv"], folder / "line.json")
    return folder


def lines(folder):
    return [json.loads(line) for line in Path(folder, "steering.jsonl").read_text().splitlines()]


def test_train_run_and_show(cli, lap):
    printed = cli("steer", "train", lap, "--out", "net/mine.json", "--hidden", 5, "--full-lock", 1.5)
    assert "240 recorded frames" in printed and "last 60 frames" in printed
    network = load_network("net/mine.json")
    assert (network.hidden, network.full_lock) == (5, 1.5)
    assert "\n    lap: pictures with a CSV, 240 frames" in Path("net/mine.md").read_text()
    assert "add --overwrite" in cli("steer", "train", lap, "--out", "net/mine.json", status=1)

    cli("steer", "run", lap / "lap.csv", "--network", "net/mine.json", "--out", "run")
    found = lines("run")
    assert [line["driver"] for line in found] == pytest.approx([-1.5 * stick_at(n) for n in range(FRAMES)])
    steering = [line for line in found if not line["stop"]]
    assert np.corrcoef([[line[key] for line in steering] for key in ("curvature", "driver")])[0, 1] > 0.9
    assert [line["stick"] for line in found] == pytest.approx([-line["curvature"] / 1.5 for line in found])
    assert len(steering) > 0.8 * FRAMES
    assert json.loads(Path("run/summary.json").read_text())["stops"] == FRAMES - len(steering)
    assert PIL.Image.open("run/steering.png").width > 1000

    cli("steer", "show", "net/mine.json", "--out", "weights.png")
    assert PIL.Image.open("weights.png").height > 600  # a second row for the fifth unit


def test_eval_scores_each_recording_of_a_folder(cli, lap):
    Path("frames").symlink_to(lap / "frames")
    rows = (lap / "lap.csv").read_text().splitlines(keepends=True)
    Path("whole.csv").write_text("".join(rows[:150]))
    Path("short.csv").write_text("".join(rows[:101]))
    scores = json.loads(cli("eval", "steering", ".", "--json", "--full-lock", 2))
    assert (scores["short.held_out_frames"], scores["whole.held_out_frames"]) == (20, 30)
    assert scores["correlation"] == min(scores["short.correlation"], scores["whole.correlation"]) > 0.8


def test_a_broken_or_unfamiliar_picture_asks_to_stop(cli, lap):
    Path("pictures").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (20, 48, 64), np.uint8)
    for number in range(30):
        (track(0.5) if number < 10 else PIL.Image.fromarray(noise[number - 10])).save(f"pictures/{number}.png")
    Path("pictures/5.png").write_bytes(b"cut")
    printed = cli(
        "steer", "run", "pictures", "--network", lap / "line.json", "--out", "run", "--film", "gif", "--stdout"
    )
    found = lines("run")
    assert [line["stop"] for line in found[:10]] == [number == 5 for number in range(10)]
    assert all(line["stop"] for line in found[15:]) and found[0]["curvature"] < 0
    assert "5.png: not a picture" in printed and json.dumps(found[0]) in printed
    assert PIL.Image.open("run/steering.gif").n_frames == 15
    cli("steer", "run", "pictures", "--network", lap / "line.json", "--out", "bold", "--least-trust", 0.01)
    assert sum(line["stop"] for line in lines("bold")) < sum(line["stop"] for line in found)


def test_an_edge_steers_as_the_host_does(cli, lap):
    for name, link in (("host", ()), ("edge", ("--link", "process"))):
        cli("steer", "run", lap, "--network", lap / "line.json", "--frames", 40, "--out", name, *link)
    host, edge = ([line["curvature"] for line in lines(name)] for name in ("host", "edge"))
    assert edge == pytest.approx(host, abs=0.01 * load_network(lap / "line.json").full_lock) and edge != host
    assert json.loads(Path("edge/summary.json").read_text())["link"]["retinas"] == 40


def test_simulated_road_is_driven_by_the_best_network_up_to_a_noted_stop(cli, lap):
    assert "0 lane departures" in cli("steer", "train", "sim:unlined", "--out", "dirt.json", "--seconds", 40)
    Path("notes.toml").write_text("[[note]]\nat = [60, 0]\nradius = 30\nstop = true\n")
    networks = "--network", "dirt.json", "--network", lap / "line.json"
    cli("steer", "run", "sim:unlined", *networks, "--notes", "notes.toml", "--seconds", 20, "--out", "run")
    summary = json.loads(Path("run/summary.json").read_text())
    assert 0.03 < summary["km"] < 0.08 and summary["departures"] == 0 and list(summary["steered_by"]) == ["dirt"]
    assert lines("run")[-1]["reason"] == "the map says to stop here"


def test_ralph_drives_a_simulated_road(cli):
    cli("steer", "run", "sim:lined", "--ralph", "--seconds", 6, "--out", "run")
    assert all(abs(line["lane"]["offset"]) < 0.5 and not line["stop"] for line in lines("run")[20:])


def circling_bag(folder, commands):
    """A robot on a left circle of 2 m radius in a room, with a camera that has no calibration."""
    bag = SteeredBag("bag")
    bag.tf(-500, "base_link", "laser", pose(z=0.2), "/tf_static", logged=0)
    for number in range(40):
        turn = number / 20
        place = pose(2 * math.sin(turn), -2 * math.cos(turn), 0, (0, 0, math.degrees(turn)))
        bag.tf(number / 10 - 500, "odom", "base_link", place, logged=number / 10)
        bag.scan("/scan", number / 10 - 500, place, logged=number / 10)
    return (bag.command("twist", "/cmd_vel") if commands else bag).write(folder)


@pytest.mark.parametrize("commands", [True, False])
def test_a_lidar_recording_is_steered_by_its_commands_or_else_by_its_poses(tmp_path, commands):
    (feed,) = open_feeds(str(circling_bag(tmp_path, commands)), Inputs(poses="recorded"), ["camera", "grid"], True)
    moments = list(feed.moments())
    assert [moment.image.pixels()[0, 0, 0] for moment in moments[:20]] == list(range(0, 200, 10))
    expected = [None, *(n / 20 for n in range(10))] if commands else [0.5] * 30 + [None] * 10
    assert [moment.curvature for moment in moments[: len(expected)]] == pytest.approx(expected, abs=1e-4)


def test_a_grid_network_runs_under_the_tactical_pilot(cli, tmp_path):
    bag = circling_bag(tmp_path, commands=False)
    cli("steer", "train", bag, "--retina", "grid", "--poses", "recorded", "--out", "room.json")
    cli("steer", "run", bag, "--network", "room.json", "--poses", "recorded", "--speed", 0.7, "--out", "pilot")
    cli("steer", "run", bag, "--network", "room.json", "--poses", "recorded", "--no-tactics", "--out", "plain")
    assert all(line["speed"] <= 0.7 and line["state"] for line in lines("pilot"))
    assert np.median([line["curvature"] for line in lines("plain")[:24]]) == pytest.approx(0.5, abs=0.2)
    assert "several layers" in cli("steer", "train", bag, "--retina", "range", "--out", "range.json", status=1)


def test_notes_follow_the_placement_of_their_map(tmp_path):
    lane = Lane("a", np.array([[0.0, 0], [0, 200]]), np.array([[-2.0, 0], [-2, 200]]), np.array([[2.0, 0], [2, 200]]))
    (tmp_path / "notes.toml").write_text("[[note]]\nat = [0, 30]\nradius = 20\nturn_deg = 180\n")
    notes = PlacedNotes(tmp_path / "notes.toml", Lanes(LaneMap([lane]), start=(0, 20, math.pi / 2)))
    notes.start(pose(5, 7), None, "auto", [])
    assert notes.advice(5, 7, 0).turn == pytest.approx((15, 7, math.pi / 2, 10))


def test_laser_image_has_a_wall_on_the_left_and_level_ground_on_the_right():
    rig = rig_of({"layers": 16, "position": [1, 0, 1.5]})
    bearing, down = np.meshgrid(np.radians(np.arange(-60, 60, 0.3)), np.radians(np.arange(1, 25, 2)))
    rays = np.stack([np.cos(down) * np.cos(bearing), np.cos(down) * np.sin(bearing), -np.sin(down)], -1).reshape(-1, 3)
    to_wall, to_ground = 1 / np.maximum(rays[:, 1], 1e-9), -1.5 / rays[:, 2]
    cloud = np.column_stack([rays * np.minimum(to_wall, to_ground)[:, None], np.where(to_wall < to_ground, 200, 50)])
    camera, frame = laser_camera(rig), Frame({"lidar": cloud}, 0.0)
    ranges, reflectance = (laser_image(frame, rig, camera, source) for source in ("range", "reflectance"))
    aside = 42.5 / math.hypot(68, 42.5)  # of the rays in columns 5 and 90
    assert ranges[14, 5] == pytest.approx(1 / aside, rel=0.15)
    assert ranges[14, 90] == pytest.approx(1.5 / math.sin(math.radians(7.25)) / math.sqrt(1 - aside**2), rel=0.02)
    assert (reflectance[14, 5], reflectance[14, 90]) == (1, 0.25)


def test_a_live_camera_that_stalls_asks_to_stop_and_a_signal_keeps_the_files(lap, tmp_path):
    def watch(line):
        if "gave nothing" in line:
            os.kill(os.getpid(), signal.SIGINT)
        camera.state = "stalled" if json.loads(line)["frame"] >= 3 else "sending"

    with RtspCamera() as camera:
        summary = job.run(camera.url, tmp_path, Methods([lap / "line.json"]), frames=200, on_line=watch)
    assert summary["signal"] == signal.SIGINT and len(lines(tmp_path)) == summary["frames"] > 3
    assert lines(tmp_path)[-1]["stop"] and PASSWORD not in (tmp_path / "summary.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train {lap}/frames --out a.json", "has no steering"),
        ("train {lap} --out a.onnx", "must end in .json"),
        ("train {lap} --out a.json --retina grid", "holds no recording"),
        ("train {lap} --out a.json --unit turns", "the unit is one of"),
        ("train sim:moon --out a.json", "give one of sim:lined"),
        ("train sim:lined {lap} --out a.json", "or one simulated road"),
        ("run {lap} --out run", "give --ralph, or"),
        ("run {lap} --network {lap}/lap.csv --out run", "not a steering network"),
        ("run nowhere --ralph --out run", "nowhere: No such file"),
        ("run {lap} --network {lap}/line.json --speed 3 --out run", "--speed is for the tactical pilot"),
        ("run http://me:secret@127.0.0.1/ --ralph --out run", "http://***@127.0.0.1/: a live camera is"),
        ("show {lap}/line.json --out a.jpg", "must end in .png"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(cli, lap, arguments, message):
    assert message in cli("steer", *arguments.format(lap=lap).split(), status=1)
    assert not list(Path().iterdir())


def test_options_of_the_simulator_are_refused_with_a_video(cli):
    assert "are for the simulator" in cli("eval", "ralph", "drive.mp4", "--km", 1, status=1)


def test_stops_are_counted_by_their_reason(lap, tmp_path):
    (tmp_path / "black").mkdir()
    for number in range(5):
        PIL.Image.new("L", (64, 48)).save(tmp_path / f"black/{number}.png")
    summary = job.run(tmp_path / "black", tmp_path / "out", Methods(networks=[lap / "line.json"]))
    assert summary["stopped_for"] == {"no network is confident": 5}
