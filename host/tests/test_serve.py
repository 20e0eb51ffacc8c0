"""`gridfuse serve`: rest, restarts, logs and V2X."""

import gc
import json
import math
import os
import signal
import socket
import subprocess
import sys
import time
import tracemalloc
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from gridfuse import GridfuseError, Rig, flow
from gridfuse.flow import EdgeChoice
from gridfuse.presets import load_preset
from gridfuse.rig_text import rig_text
from gridfuse.serving import box as boxes
from gridfuse.serving.box import Box
from gridfuse.serving.logs import Logs
from gridfuse.serving.traffic import Traffic, street
from gridfuse.sim import Body, Drive, Simulation, World, line, models
from gridfuse.v2x import with_options
from gridfuse.v2x.sender import Sender
from host.tests.display_scenes import frame_of
from host.tests.live_sensors import UdpSensor, free_port, vlp16_packet

BOX = load_preset("smartbox")
SMALL = Rig.from_dict(
    {
        "grid": {"resolution": 0.25, "size": [128, 128]},
        "sensor": [{"name": "pole", "position": [0, 0, 0.8], "layers": 1, "beams": 720, "range": [0.2, 40]}],
        "tracker": {"particles": 4096},
    }
)
PLACE = {"position": [45.2, 5.8], "heading_deg": 90}


def served(folder, source, rig, megabytes=50, **options):
    with closing(Logs(folder, megabytes)) as logs:
        status = Box(source, rig, EdgeChoice(classes=False)).serve(logs, speed=0, **options)
    return status, [json.loads(text) for text in (folder / "objects.jsonl").read_text().splitlines()]


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.mark.parametrize(
    ("rig", "model", "way"),
    [
        (BOX, models.car(), line(-41, 5.5, 0, 25.0, at_time=6.25)),
        (BOX, models.pedestrian(), line(0.3, -19.5, np.pi / 2, [(6.2, 0.0), (6.3, 1.4)])),
        (BOX, models.pedestrian(1.2), line(-24, -2, 0, [(6.2, 0.0), (6.3, 2.0)])),
        (SMALL, models.cyclist(), line(18, 3, np.pi, 5.0, at_time=6.25)),
    ],
    ids=["a fast car", "a walker who stood still", "a child far away", "a cyclist, to a planar scanner"],
)
def test_an_arrival_is_tracked_about_as_soon_as_without_rest(tmp_path, rig, model, way):
    simulation = Simulation(rig, Drive(World([*street(), Body(model, way)]), duration=9.5))
    frames = list(simulation.frames())
    simulation.frames = lambda: iter(frames)
    first = {}

    def is_it(thing, seconds):
        return math.dist((thing["x"], thing["y"]), way.at(seconds)[:2]) < 3

    for rest in (True, False):
        status, lines = served(tmp_path / str(rest), simulation, rig, rest=rest)
        first[rest] = next(each["t"] for each in lines if any(is_it(thing, each["t"]) for thing in each["objects"]))
        assert (status["rested_frames"] >= 12) == rest and status["frames"] + status["rested_frames"] == len(frames)
        assert max(np.diff([each["t"] for each in lines])) < 1.05
    assert 6 < first[True] <= first[False] + 0.21


def test_it_never_rests_while_it_moves_or_listens(tmp_path):
    driving = Simulation(SMALL, Drive(World(), line(0, 0, 0, 3.0), duration=5))
    assert served(tmp_path / "driving", driving, SMALL)[0]["rested_frames"] == 0
    listening = with_options(SMALL, listen=f"127.0.0.1:{free_port()}", **PLACE)
    assert served(tmp_path / "listening", "sim:empty", listening, duration=5)[0]["rested_frames"] == 0


def test_at_rest_few_frames_are_fused_and_messages_keep_their_times(tmp_path, monkeypatch):
    sent, packets = [], Sender.packets

    def noted(self, scene, where):
        found = list(packets(self, scene, where))
        sent.extend((name, where.time_ms) for name, _ in found)
        return found

    monkeypatch.setattr(Sender, "packets", noted)
    with socket.socket(type=socket.SOCK_DGRAM) as radio:
        radio.bind(("127.0.0.1", 0))
        rig = with_options(SMALL, send=f"127.0.0.1:{radio.getsockname()[1]}", **PLACE)
        with closing(Logs(tmp_path, 1)) as logs:
            status = Box("sim:empty", rig, EdgeChoice(classes=False)).serve(logs, speed=0, duration=60)
        assert len(radio.recv(2000, socket.MSG_DONTWAIT)) > 40
    assert status["frames"] + status["rested_frames"] == 600 and status["frames"] < 110
    for kind in ("cam", "cpm"):
        gaps = np.diff([at for name, at in sent if name == kind])
        assert len(gaps) > 50 and np.median(gaps) <= 1000 and 900 <= gaps.min() <= gaps.max() <= 1100


def test_memory_is_flat_and_logs_stay_within_their_limit(tmp_path):
    traffic, used = Traffic("sim:traffic", SMALL), []

    def measured(frames=traffic.frames):
        for number, frame in enumerate(frames()):
            if number % 840 == 839:  # at rest, at the end of each cycle
                gc.collect()
                used.append(tracemalloc.get_traced_memory()[0])
                tracemalloc.start()
            yield frame

    traffic.frames = measured
    try:
        status, lines = served(tmp_path, traffic, SMALL, megabytes=0.5, duration=3 * 84 + 1)
    finally:
        tracemalloc.stop()
    assert used[2] - used[1] < 40_000, "that would be 50 bytes a frame"
    assert status["rested_frames"] > 300 and lines[-1]["frame"] == status["frames"] - 1
    logs = sorted(tmp_path.glob("objects.jsonl*"))
    assert len(logs) == 5 and sum(path.stat().st_size for path in logs) <= 500_000
    for newer, older in pairwise(
        [json.loads(text)["frame"] for text in path.read_text().splitlines()] for path in logs
    ):
        assert newer[0] == older[-1] + 1


def test_the_log_folder_is_guarded_and_mended(tmp_path):
    (tmp_path / "objects.jsonl").write_text('{"frame": 3, "t')
    with closing(Logs(tmp_path, 1)) as logs:
        token = logs.token()
        with pytest.raises(GridfuseError, match="another gridfuse serve"):
            Logs(tmp_path, 1)
    with closing(Logs(tmp_path, 1)) as logs:
        assert logs.token() == token and (tmp_path / "display-token").stat().st_mode & 0o077 == 0
    assert (tmp_path / "objects.jsonl").read_text() == '{"frame": 3, "t\n'
    (tmp_path / "summary.json").write_text('{"gridfuse": "0", "files": []}')
    with pytest.raises(GridfuseError, match="holds the result of a run"):
        Logs(tmp_path, 1)


def test_a_full_disk_costs_only_log_lines(tmp_path):
    with closing(Logs(tmp_path, 1)) as logs, open("/dev/full", "w") as full:  # noqa: PTH123
        os.dup2(full.fileno(), logs._objects.stream.fileno())
        assert Box("sim:empty", SMALL, EdgeChoice()).serve(logs, speed=0, duration=1)["frames"] == 10
    assert json.loads((tmp_path / "status.json").read_text())["lost_log_lines"] == 10


@pytest.mark.parametrize(
    ("source", "link", "cause"),
    [
        ("sim:x", "local", "sim:busy"),
        ("ld06:", "local", "names no"),
        ("live", "local", "source"),
        ("live", "x", "link"),
    ],
)
def test_a_mistake_in_the_settings_is_refused_and_not_retried(source, link, cause):
    with pytest.raises(GridfuseError, match=cause):
        Box(source, SMALL, EdgeChoice(link))


def test_restarts_leave_no_thread_or_file_behind(tmp_path, monkeypatch):
    held, scenes = [], flow.scenes

    def failing(*arguments):
        held.append([len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")])  # noqa: PTH208
        for number, scene in enumerate(scenes(*arguments)):
            if number == 1 and len(held) < 5:
                raise GridfuseError("the edge has stopped")
            yield scene

    monkeypatch.setattr(flow, "scenes", failing)
    monkeypatch.setattr(boxes, "FIRST_WAIT_S", 0.01)
    with UdpSensor(vlp16_packet, 1327.104e-6) as sensor, closing(Logs(tmp_path, 1)) as logs:
        box = Box(f"velodyne:127.0.0.1:{sensor.port}", BOX, EdgeChoice(classes=False), "standing")
        status = box.serve(logs, duration=8 * 0.3)
    assert status["restarts"] == len(held) - 1 >= 2 and np.less_equal(held[-1], held[1]).all()
    assert "restarting until this passes: the edge has stopped" in (tmp_path / "serve.log").read_text()


@contextmanager
def serving(*words):
    command = [sys.executable, "-m", "gridfuse", "serve", *map(str, words), "--view-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        try:
            yield process, process.stderr.readline().split()[1]
        finally:
            process.send_signal(signal.SIGTERM)
            said = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in said, said


def test_the_command_outlives_a_missing_gps_a_silent_sensor_and_a_killed_edge(tmp_path):
    (tmp_path / "rig.toml").write_text(rig_text(with_options(BOX, heading_deg=90)))
    with socket.socket(type=socket.SOCK_DGRAM) as radio, UdpSensor(vlp16_packet, 1327.104e-6) as sensor:
        radio.bind(("127.0.0.1", 0))
        words = ["--rig", tmp_path / "rig.toml", "--out", tmp_path / "logs", "--link", "process", "--no-classes"]
        words += ["--v2x-send", radio.getsockname()[1], "--gps", tmp_path / "gps"]
        gps, device = os.openpty()
        with serving(f"velodyne:127.0.0.1:{sensor.port}", *words) as (process, url):

            def state_where(condition):
                return wait_until(lambda: condition(state := frame_of(url)[0]) and state)

            def is_current(state):
                return state["good_for"] > 0 and state["frame"] and not state["frame"]["stale"]

            state_where(lambda state: "gps" in state["halt"] + state["health"].get("v2x", {}).get("position", ""))
            (tmp_path / "gps").symlink_to(os.ttyname(device))
            state_where(is_current)

            sensor.sending = False
            assert not is_current(state_where(lambda state: state["frame"] and state["frame"]["silent"] == ["pole"]))
            sensor.sending = True
            restarts = state_where(is_current)["health"]["link"]["restarts"]

            children = f"/proc/{process.pid}/task/{{}}/children"
            tasks = os.listdir(f"/proc/{process.pid}/task")  # noqa: PTH208
            (edge,) = [int(pid) for task in tasks for pid in Path(children.format(task)).read_text().split()]
            os.kill(edge, signal.SIGKILL)
            state_where(lambda state: state["health"]["link"]["restarts"] > restarts and is_current(state))
        os.close(gps), os.close(device)
    assert json.loads((tmp_path / "logs/status.json").read_text())["state"] == "stopped"
    assert "fell silent" in (tmp_path / "logs/serve.log").read_text()
