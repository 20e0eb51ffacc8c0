"""Every board gives the bytes of `local`."""

import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from edge.tests.wire_tools import contents
from gridfuse import Frame, GridfuseError, Rig
from gridfuse.presets import load_preset
from gridfuse.sources import open_source
from gridfuse_codegen import wire
from hil_tests.devices import assert_healthy, only_on
from hil_tests.scenes import encoded, local_contents, room_frames


def same_as_local(link, rig, frames):
    """The filtered planes are most of the bytes, so only the last frame, which depends on all, brings them."""
    frames = encoded(rig, frames)
    light = wire.GRID.bit | wire.OBJECTS.bit
    results = list(link.exchange([replace(frame, wanted=light) for frame in frames[:-1]] + frames[-1:]))
    expected = local_contents(rig, frames)
    assert [contents(result)[1][:2] for result in results] == [arrays[:2] for _, arrays in expected]
    assert contents(results[-1]) == expected[-1]
    return results


def test_a_simulated_room(link, rig):
    results = same_as_local(link, rig, room_frames(16))
    assert results[-1].index.min() < 0 < results[-1].index.max()
    assert rig.tracker.enabled is False or len(results[-1].tracking.objects) == 1


def test_a_real_planar_recording(link, rig, lidar_data):
    source = open_source(lidar_data / "carmen/intel.clf.bz2", rig, "recorded")
    same_as_local(link, rig, islice(source.frames(), 200, 210))


@only_on(lambda target: target.board.startswith("stm32") and str(target) != "stm32h743-renode-serial")
def test_real_kitti_clouds(bench, target, lidar_data):
    drive = lidar_data / "kitti-raw-0005"
    tracker = {"particles": 4096, "max_occupied": 2048} if target.board == "stm32h743" else {"enabled": False}
    grid = {"resolution": 0.4, "size": [128, 128]}
    sensor = open_source(drive).rig.to_dict()["sensor"][0]
    rig = Rig.from_dict({"grid": grid, "sensor": [sensor], "tracker": tracker})
    bench.load(target, rig)
    with closing(bench.connect(target, rig)) as link:
        same_as_local(link, rig, islice(open_source(drive, rig).frames(), 4))
        assert_healthy(link.health())


@only_on(lambda target: target.is_linux)
@pytest.mark.parametrize("threads", [1, 4])
def test_real_kitti_clouds_at_full_size(bench, target, lidar_data, threads):
    rig = load_preset("kitti")
    bench.load(target, rig)
    with closing(bench.connect(target, rig, threads)) as link:
        results = same_as_local(link, rig, islice(open_source(lidar_data / "kitti-raw-0005", rig).frames(), 12))
        assert (link.edge.threads, link.edge.vector_path == "scalar") == (threads, False)
        assert_healthy(link.health())
    assert len(results[-1].tracking.objects)


@only_on(lambda target: target.is_linux)
def test_kitti_sized_clouds_of_denormal_and_extreme_numbers(bench, target):
    """32-bit NEON takes denormal floats for zero, and conversions out of range differ between processors."""
    rig, rng = load_preset("kitti"), np.random.default_rng(0)
    points = rng.uniform([-30, -30, -1.8], [30, 30, -1.0], (3, 20_000, 3)).astype(np.float32)
    odd = rng.random(points.shape) < 0.2
    points[odd] = rng.choice([1e-45, -1e-45, 1e-39, -1e-39, 1e-20, -0.0, 3e38, -np.inf, np.nan], odd.sum())
    bench.load(target, rig)
    with closing(bench.connect(target, rig)) as link:
        results = same_as_local(
            link, rig, [Frame({rig.sensors[0].name: cloud}, n / 10) for n, cloud in enumerate(points)]
        )
    assert results[-1].index.min() < 0 < results[-1].index.max()


def gridfuse(*words):
    return subprocess.run([sys.executable, "-m", "gridfuse", *map(str, words)], capture_output=True, text=True)


@pytest.fixture
def recording(tmp_path):
    scans = (frame.readings["front"].ranges[:180].round(2) for frame in room_frames(4, beams=360))
    lines = [f"FLASER 180 {' '.join(map(str, scan))} 0 0 0 0 0 0 {n / 10} h {n / 10}" for n, scan in enumerate(scans)]
    (tmp_path / "room.clf").write_text("\n".join(lines) + "\n")
    return tmp_path / "room.clf"


def test_the_run_command(board, target, rig, recording, tmp_path):
    summaries = []
    for number, link in enumerate(("local", board.link_spec(target))):
        out = tmp_path / str(number)
        done = gridfuse("run", recording, "--rig", board.rig_file(rig), "--link", link, "--out", out)
        assert done.returncode == 0, done.stderr
        summaries.append(json.loads((out / "summary.json").read_text()))
    assert [(s["frames"], s["grid_sha256"]) for s in summaries] == [(4, summaries[0]["grid_sha256"])] * 2
    assert_healthy(summaries[1]["link"])


@only_on(lambda target: target.link != "emu")
def test_another_rig_stops_the_run_with_the_command_that_fixes_it(board, target, recording, tmp_path):
    done = gridfuse("run", recording, "--rig", "indoor", "--link", board.link_spec(target), "--out", tmp_path / "out")
    assert done.returncode != 0
    assert f"gridfuse flash indoor --board {target.board}" in " ".join(done.stderr.split())
    assert not (tmp_path / "out").exists()


@only_on(lambda target: not target.is_linux)
def test_a_scan_beyond_the_buffers_is_refused_with_both_sizes(board, target, rig):
    with closing(board.connect(target, rig)) as link:
        beams = link.edge.max_beams + 1
        with pytest.raises(GridfuseError, match=f"has {beams} beams, and the edge holds {beams - 1}"):
            list(link.exchange(encoded(rig, room_frames(1, beams=beams))))
        assert all(link.exchange(encoded(rig, room_frames(1))))
        assert link.health()["edge_frames_refused"] == 1
