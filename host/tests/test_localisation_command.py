import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gridfuse
from gridfuse import GridfuseError, Rig
from gridfuse.localisation import Localiser, localise, open_map, recognition
from gridfuse.semantics import segmenter
from gridfuse.semantics.classes import CAMVID
from gridfuse.semantics.mapping import MapWindow, write_map
from gridfuse.sources import open_source
from host.tests.recordings import BagWriter, pose, rig_of
from host.tests.test_cli import cli  # noqa: F401

COUNT = 12
TRUTH = [pose(0.1 * n, 0.03 * n, 0, (0, 0, n)) for n in range(COUNT)]
MOUNT = pose(0.2, 0, 0.3, (0, 0, 90))
YAML = "image: room.pgm\nresolution: 0.05\norigin: [-5.025, -4.025, 0]\nnegate: 0\nfree_thresh: 0.25\n"


def room_greys():
    """The room of `room_ranges`, as [y, x]."""
    greys = np.full((200, 280), 205, np.uint8)
    greys[20:181, 20:261] = 0
    greys[21:180, 21:260] = 254
    return greys


@pytest.fixture
def room(tmp_path):
    Image.fromarray(room_greys()[::-1]).save(tmp_path / "room.pgm")
    (tmp_path / "room.yaml").write_text(YAML)
    return tmp_path / "room.yaml"


@pytest.fixture
def labelled(tmp_path):
    greys = room_greys()
    labels = np.where(greys == 0, CAMVID.index("building"), 255).astype(np.uint8)
    write_map(tmp_path / "labelled", MapWindow(labels, greys == 0, greys == 254, (-5, -4), 0.05, CAMVID))
    return tmp_path / "labelled"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """Its odometry has an origin of its own."""
    writer = BagWriter("bag")
    writer.tf(0, "base_link", "laser", MOUNT, "/tf_static")
    for n, vehicle in enumerate(TRUTH):
        writer.odometry(n / 10, pose(30, 9, 0, (0, 0, 120)) @ vehicle)
        writer.scan("/scan", n / 10, vehicle @ MOUNT)
    return writer.write(tmp_path_factory.mktemp("bag"))


def statuses(folder):
    return [json.loads(line) for line in (folder / "status.jsonl").read_text().splitlines()]


def test_the_trajectory_is_read_back_as_the_poses_of_a_run(cli, bag, room, tmp_path):  # noqa: F811
    assert f"Localised {COUNT} of {COUNT}" in cli("localise", bag, "--map", room, "--start", "0.2,-0.1,3", "--out", "o")
    frames = open_source(bag, poses=tmp_path / "o/trajectory.txt").frames()
    assert np.array([frame.pose for frame in frames]) == pytest.approx(np.array(TRUTH), abs=0.04)
    assert statuses(tmp_path / "o")[-1]["x"] == pytest.approx(1.1, abs=0.04)
    assert len(Image.open(tmp_path / "o/likelihoods.png").getcolors(1 << 16)) > 100
    assert "--overwrite" in cli("localise", bag, "--map", room, "--out", "o", status=1)


def test_a_room_that_is_the_same_turned_round_gives_no_trajectory(cli, bag, room, tmp_path):  # noqa: F811
    assert "never found" in cli("localise", bag, "--map", room, "--out", "o", status=1)
    assert len((tmp_path / "o/trajectory.txt").read_text().splitlines()) == 1
    assert {(line["status"], "x" in line) for line in statuses(tmp_path / "o")} == {("searching", False)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--start", "1,2"), "2.5,-1,90"),
        (("--start", "nan,0,0"), "finite"),
        (("--model", "best"), "choose from"),
        (("--model", "Dirichlet"), "has no classes"),
        (("--particles", "0"), "particles must be"),
        (("--sigma", "0"), "sigma must be"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(cli, bag, room, tmp_path, options, cause):  # noqa: F811
    assert cause in cli("localise", bag, "--map", room, "--out", "o", *options, status=1)
    assert not (tmp_path / "o").exists()


def test_the_map_of_a_run_is_one_to_localise_in(bag, tmp_path):
    gridfuse.run(bag, tmp_path / "run", rig=rig_of({}), poses="recorded", classes=False)
    report = localise(bag, tmp_path / "run", tmp_path / "o", start=(30, 9, 2.1))
    last = statuses(tmp_path / "o")[-1]
    assert report.statuses == {"tracking": COUNT}
    assert (last["x"], last["y"]) == pytest.approx((pose(30, 9, 0, (0, 0, 120)) @ TRUTH[-1])[:2, 3], abs=0.12)


@pytest.mark.parametrize(
    ("picture", "keys"),
    [
        (lambda greys: np.dstack([greys] * 3), ""),
        (lambda greys: np.dstack([greys * (greys != 205)] * 3 + [255 * np.uint8(greys != 205)]), "mode: scale"),
        (lambda greys: np.select([greys == 0, greys == 254], [100, 0], 255).astype(np.uint8), "mode: RAW"),
        (lambda greys: 255 - greys, "negate: true"),
        (lambda greys: greys.astype(np.uint16) * 257, ""),
    ],
)
def test_each_form_of_a_map_server_map_reads_alike(room, tmp_path, picture, keys):
    Image.fromarray(picture(room_greys()[::-1])).save(tmp_path / "other.png")
    text = f"\ufeffimage: other.png\r\nresolution: 5e-2\r\norigin: [-5.025, -4.025, 0]\r\n{keys}"
    (tmp_path / "other.YML").write_bytes(text.encode())
    plain, other = open_map(room), open_map(tmp_path / "other.YML")
    assert np.array_equal(plain.obstacles, other.obstacles) and np.array_equal(plain.free, other.free)
    assert (plain.obstacles[0], plain.obstacles[-1]) == pytest.approx((-4 - 3j, 8 + 5j))


def test_a_maps_origin_turns_it(room):
    room.write_text(YAML.replace("-5.025, -4.025, 0", f"10, 0, {math.pi / 2}"))
    assert open_map(room).obstacles[0] == pytest.approx(10 + 1j * (1.025 + 1.025j))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.05", "0,05", "resolution must be a number"),
        ("resolution", "size", "lacks resolution"),
        (", 0]", "]", "origin must be"),
        (", 0]", ", 90]", "radians"),
        ("negate", "\tnegate", "line 4"),
        ("room.pgm", "gone.pgm", "gone.pgm: No such file"),
        ("room.pgm", "room.yaml", "cannot be read as an image"),
        ("negate: 0", "occupied_thresh: 1", "no obstacles"),
    ],
)
def test_a_faulty_map_is_named_with_its_fault(room, old, new, cause):
    room.write_text(YAML.replace(old, new))
    with pytest.raises(GridfuseError, match=cause):
        open_map(room)


def test_own_wrong_classes_defeat_only_the_naive_model_and_a_bad_file_is_named(bag, labelled, tmp_path):
    (folder := tmp_path / "classes").mkdir()
    for n in range(COUNT):
        np.save(folder / f"{n}.npy", np.tile(np.eye(11)[CAMVID.index("tree")], (360, 1)))
    tracked = []
    for model in ("naive", None):
        report = localise(bag, labelled, tmp_path / str(model), start=(0, 0, 0), probabilities=folder, model=model)
        tracked.append(report.statuses.get("tracking", 0))
    assert tracked == [0, COUNT] and report.settings["model"] == "dirichlet"
    np.save(folder / "10.npy", np.ones((360, 3)))
    with pytest.raises(GridfuseError, match=r"(?s)10\.npy: .*360 × 11.*could write is in"):
        localise(bag, labelled, tmp_path / "bad", start=(0, 0, 0), probabilities=folder)
    assert len(statuses(next((tmp_path / "bad").iterdir()))) == 10
    shutil.copy(folder / "0.npy", folder / "12.npy")
    with pytest.raises(GridfuseError, match=r"13 \.npy files for 12 scans"):
        localise(bag, labelled, tmp_path / "many", probabilities=folder)


def test_a_camera_gives_classes_to_what_it_sees_and_no_more(monkeypatch):
    class ByColour:
        classes = CAMVID.named(["red", "green", "blue"])

        def __init__(self, model):
            pass

        def probabilities(self, rgb):
            return rgb / 255

    monkeypatch.setattr(segmenter, "Segmenter", ByColour)
    camera = {"name": "front", "position": [0, 0, 1], "size": [80, 60], "focal": [40, 40]}
    rig = Rig.from_dict(rig_of({}).to_dict() | {"camera": [camera]})
    pixels = np.zeros((60, 80, 3), np.uint8)
    pixels[:, :40, 0] = pixels[:, 40:, 1] = 255
    frame = gridfuse.Frame({}, 0.0, np.eye(4), images={"front": gridfuse.Image(0.0, lambda: pixels)})
    recognise = recognition.CameraClasses(rig, ["Blue", "green", "red"])
    points = np.array([[5, 1, 1], [5, -1, 1], [-5, 0, 1], [1, 4, 1.0]])
    assert recognise(frame, points) == pytest.approx(np.array([[0, 0, 1], [0, 1, 0], *[[1 / 3] * 3] * 2]), abs=1e-6)
    later = replace(frame, images={"front": gridfuse.Image(0.1, lambda: pixels, pose(0, 2))})
    assert recognise(later, points).argmax(axis=1)[0] == 1
    with pytest.raises(GridfuseError, match="--segmenter"):
        recognition.CameraClasses(rig, CAMVID.names)


def test_the_rplidar_bag_converges_at_one_place_in_both_maps_of_its_building(lidar_data, tmp_path):
    folder, ends = lidar_data / "ros2-rplidar-map", []
    for name in ("9_23", "final"):
        world = folder / f"maps/mac_1st_floor_{name}.yaml"
        report = localise(folder / "bags/macfirst_floor_take_2", world, tmp_path / name, poses="recorded")
        assert [stretch.status for stretch in report.stretches][-1] == "tracking" and report.statuses["tracking"] > 230
        ends.append(statuses(tmp_path / name)[-1])
    assert math.dist(*((end["x"], end["y"]) for end in ends)) < 1.5 and ends[0]["hits"] > 0.9


def test_the_rplidar_bag_is_never_found_in_its_map_mirrored(lidar_data):
    world = open_map(lidar_data / "ros2-rplidar-map/maps/mac_1st_floor_9_23.yaml")
    source = open_source(lidar_data / "ros2-rplidar-map/bags/macfirst_floor_take_2", poses="recorded")
    localiser = Localiser(replace(world, obstacles=world.obstacles.conj(), free=world.free.conj()), source.rig)
    assert {localiser.step_frame(frame).status for frame in source.frames()} == {"searching"}
