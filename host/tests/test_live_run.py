"""Whole live runs: falling behind, silence, several sensors, a moving one, and Ctrl-C."""

import json
import math
import signal
import subprocess
import sys
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import gridfuse
from edge.tests import scanner_streams
from gridfuse.presets import load_preset
from gridfuse.rig_text import rig_text
from gridfuse.sources import open_source
from gridfuse.sources.live import mailbox
from gridfuse.sources.live.driver import Driver, Taken
from gridfuse.sources.live.source import LiveSource
from gridfuse.sources.motion import Poses
from host.tests import live_sensors as sensors
from host.tests.live_sensors import IbeoSensor, SerialSensor, wait_for
from host.tests.toy_classifier import classless_lines

INDOOR, ZOE = load_preset("indoor"), load_preset("zoe")


class Script:
    """A sink that hands each scene to a generator, and ends the run when that returns."""

    def __init__(self, steps):
        self.steps, self.done, self.deadline = steps, False, time.monotonic() + 90
        next(steps)

    def write(self, _, scene):
        assert time.monotonic() < self.deadline, "the script is stuck"
        try:
            self.steps.send(scene)
        except StopIteration:
            self.done = True

    def close(self):
        pass

    def progress(self, *_):
        if self.done:
            raise KeyboardInterrupt

    def run(self, name, out, **options):
        with pytest.raises(KeyboardInterrupt) as end:
            gridfuse.run(
                name, out, extra_sinks={"script": lambda path: path.touch() or self}, progress=self.progress, **options
            )
        return end.value.summary


def until(condition):
    while not condition(scene := (yield)):
        pass
    return scene


def test_a_silent_sensor_leaves_nothing_stale_and_comes_back(tmp_path, caplog):
    def with_a_walker(number):
        side = 3 * math.sin(number / 50)
        middle, distance = math.degrees(math.atan2(side, 5)), math.hypot(side, 5)
        arc = sensors.ibeo_arc(lambda angle: distance if abs(angle - middle) < 3 else sensors.ibeo_wall(angle))
        return sensors.ibeo_scan(number, arc)

    def steps():
        yield from until(lambda scene: not scene.silent and any(thing.y > 1 for thing in scene.objects))
        left.sending = False
        yield from until(lambda scene: scene.silent == ("front_left",))
        for _ in range(5):
            scene = yield from until(lambda scene: scene.silent == ("front_left",))
            assert not [thing for thing in scene.objects if thing.y > 3]
            assert not scene.grid.index[148:].any() and not scene.filtered.empty_mass[152:].any()
            assert (scene.grid.index[:110] < 0).any()
        right.sending = False
        yield from until(lambda scene: len(scene.silent) == 2)
        for _ in range(3):
            scene = yield
            assert not (scene.objects or scene.grid.index.any() or scene.filtered.empty_mass.any())
        left.sending = right.sending = True
        yield from until(lambda scene: (scene.grid.index[148:] < 0).any() and (scene.grid.index[:110] < 0).any())

    def lines_in(folder):
        return [(line.get("silent"), line["objects"]) for line in classless_lines(tmp_path / folder)]

    with IbeoSensor(with_a_walker) as left, IbeoSensor() as right:
        name = f"ibeo:127.0.0.1:{left.port}+ibeo:127.0.0.1:{right.port}"
        summary = Script(steps()).run(name, tmp_path / "out", rig="zoe", poses="standing")
    assert min(sensor["silences"] for sensor in summary.sensors.values()) >= 1
    assert "'front_left' fell silent" in str(summary.notes)
    assert "'front_left' fell silent" in caplog.text and "'front_left' is back" in caplog.text
    assert ["front_left", "front_right"] in [silent for silent, _ in lines_in("out")]

    gridfuse.run(tmp_path / "out" / "run.mcap", tmp_path / "again")
    assert lines_in("again") == lines_in("out")
    assert json.loads((tmp_path / "again" / "summary.json").read_text())["grid_sha256"] == summary.grid_sha256


class Walking(Driver):
    """A scanner that is carried forward through a room, 2 cm a scan, for each scan that is asked for."""

    def __init__(self):
        super().__init__("walking", "scan")
        self.wanted = self.sent = 0

    def read(self):
        time.sleep(0.002)
        if self.sent >= self.wanted:
            return []
        angles, x = np.radians(np.arange(720) / 2), 0.02 * self.sent
        cosine, sine = np.cos(angles), np.sin(angles)
        ranges = 1 / np.max([cosine / (3 - x), -cosine / (2 + x), sine / 1.5, -sine / 2.5], axis=0)
        self.sent += 1
        return [Taken(gridfuse.Scan(ranges, 0, angles[1]), time.monotonic(), 0.1, self.sent / 10)]

    open = close = diagnosis = str


@pytest.fixture
def patient(monkeypatch):
    """So that a slow machine neither drops a reading nor finds a sensor silent."""
    monkeypatch.setattr(mailbox, "MAX_WAIT_S", 1000)
    monkeypatch.setattr(mailbox, "SILENT_AFTER_S", 1000)
    monkeypatch.setattr(mailbox, "_CLOCK_JUMP_S", 1000)


def test_a_moving_sensor_is_followed(patient):
    driver = Walking()
    driver.wanted = 30
    with closing(LiveSource([driver], INDOOR, Poses())) as source:
        frames = [frame for _, frame in zip(range(30), source.frames(), strict=False)]
    assert frames[-1].pose[:2, 3] == pytest.approx([0.58, 0], abs=0.04)


def test_a_run_that_falls_behind_drops_the_oldest_and_counts_them(patient, tmp_path):
    def stall(done, _):
        if done == 1:
            driver.wanted = 1 + mailbox.MAX_WAITING + 8
            wait_for(count(), lambda _: time.sleep(0.01) or source.dropped == 8)

    driver = Walking()
    driver.wanted = 1
    with closing(LiveSource([driver], INDOOR, Poses())) as source:
        summary = gridfuse.run(source, tmp_path / "out", frames=1 + mailbox.MAX_WAITING, progress=stall)
    assert (summary.frames, summary.dropped) == (1 + mailbox.MAX_WAITING, 8)
    last = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert last["sensors"]["scan"] == {"source": "walking", "readings": 33, "lost_packets": 0, "silences": 0}


def test_old_readings_are_dropped_and_near_ones_share_a_frame(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 100.0)
    box = mailbox.Mailbox(2)
    box.begin(ZOE.sensors)
    for sensor, arrived in (0, 99.0), (0, 99.80), (0, 99.84), (1, 99.85), (0, 99.88), (1, 99.89):
        box.put(sensor, Taken(np.full((1, 3), arrived), arrived, time=1000 * sensor + arrived))
    frames = [box.next_frame() for _ in range(3)]
    assert [[cloud[0, 0] for cloud in f.readings.values()] for f in frames] == [[99.8], [99.84, 99.85], [99.88, 99.89]]
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.05, 0.04], abs=1e-4)
    assert box.dropped == 1 and abs(frames[0].time - time.time()) < 60


def test_the_rig_names_the_sensors_and_ctrl_c_leaves_valid_outputs(tmp_path):
    table = INDOOR.to_dict()
    table["sensor"][0]["source"] = f"ld06:{tmp_path / 'tty'}"
    rig = gridfuse.Rig.from_dict(table)
    assert rig.digest == INDOOR.digest  # another port needs no new firmware
    (tmp_path / "rig.toml").write_text(rig_text(rig))
    command = [sys.executable, "-m", "gridfuse", "run", "live", "--rig", "rig.toml", "--out", "out"]
    with SerialSensor(tmp_path / "tty", ld06=True), subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            written = (sum(path.stat().st_size for path in tmp_path.rglob("objects.jsonl")) for _ in count())
            wait_for(written, lambda size: time.sleep(0.05) or size or process.poll() is not None, 120)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["interrupted"] and summary["sensors"]["scan"]["readings"] > 0
    frames = list(open_source(tmp_path / "out" / "run.mcap").frames())
    assert len(frames) == summary["frames"] == len((tmp_path / "out" / "objects.jsonl").read_text().splitlines())
    ranges = next(frame.readings["scan"].ranges for frame in frames if frame.readings)
    assert np.median(ranges) == pytest.approx(np.median([scanner_streams.room(a) for a in range(360)]) / 1000, rel=0.1)
    assert Path(tmp_path / "out" / "map.pgm").stat().st_size > 1000
