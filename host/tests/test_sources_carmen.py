import bz2
import gzip
import math

import numpy as np
import pytest

from gridfuse.sources import open_source
from host.tests.recordings import distance_to_room, path_at, pose, room_ranges


def planar(matrix):
    return f"{matrix[0, 3]} {matrix[1, 3]} {math.atan2(matrix[1, 0], matrix[0, 0])}"


def log_text(kinds=("FLASER",), count=181, step=1.0, scans=20, own_pose=False):
    lines = ["PARAM robot_frontlaser_offset 0.25 nohost 0", "PARAM robot_rearlaser_offset 0.1 nohost 0"]
    for n in range(scans):
        robot, end = path_at(n / 5, speed=0.5 * (scans < 50)), f"{1000 + n / 5} host {n / 5}"
        for kind in kinds:
            laser = robot @ (pose(-0.1, rpy=(0, 0, 180)) if kind == "RLASER" else pose(0.25))
            ranges = room_ranges(laser, np.radians(-90 + step * np.arange(count)))
            readings = f"{count} " + " ".join(f"{value:.4f}" for value in ranges)
            head = f"0 {-math.pi / 2} {math.pi} {math.radians(step)} 81.92 0.01 0 {readings} 2 5 6"
            body = {"RAWLASER1": head, "ROBOTLASER1": f"{head} {planar(laser)} {planar(robot)} 0 0 0 0 0"}.get(
                kind, f"{readings} {planar(laser if own_pose else robot)} {planar(robot)}"
            )
            lines.append(f"{kind} {body} {end}")
        lines.append(f"ODOM {planar(path_at(n / 5 + 0.05, speed=0.5))} 0 0 0 {1000.05 + n / 5} host 0")
    return "\n".join(lines) + "\n"


def frames_in_room(path, content):
    path.write_bytes(content)
    source = open_source(path)
    frames = list(source.frames())
    assert max(distance_to_room(frame, source.rig, name) for frame in frames for name in frame.readings) < 1e-3
    return source, frames


@pytest.mark.parametrize(("count", "step"), [(180, 1), (181, 1), (360, 0.5), (361, 0.5), (10, 20)])
def test_angles_follow_from_the_count(tmp_path, count, step):
    source, frames = frames_in_room(tmp_path / "a.log", log_text(count=count, step=step).encode())
    assert (len(frames), frames[1].time, source.rig.sensors[0].rate_hz) == (20, 1000.2, 5)


@pytest.mark.parametrize("own_pose", [False, True])
@pytest.mark.parametrize(
    "kinds", [("RAWLASER1",), ("ROBOTLASER1",), ("RAWLASER1", "ROBOTLASER1", "FLASER"), ("FLASER", "RLASER")]
)
def test_each_message_kind_is_placed_once(tmp_path, kinds, own_pose):
    source, frames = frames_in_room(tmp_path / "a.log", log_text(kinds, own_pose=own_pose).encode())
    assert [len(frame.readings) for frame in frames] == [1 + ("RLASER" in kinds)] * 20
    assert (source.rig.sensors[0].position[0], source.notes) == (0.25, [])


@pytest.mark.parametrize(
    "saved", [bz2.compress, gzip.compress, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n").lower()]
)
def test_compressed_and_windows_logs(tmp_path, saved):
    assert len(frames_in_room(tmp_path / "no-suffix", saved(log_text().encode()))[1]) == 20


@pytest.mark.parametrize(
    ("setting", "reading"), [("", 81.83), ("", 81.91), ("", 51.11), ("", 8.183), ("PARAM robot_front_laser_max 30", 30)]
)
def test_no_return_lies_beyond_range_max(tmp_path, setting, reading):
    (tmp_path / "a.log").write_text(f"{setting}\nFLASER 3 2 {reading} 8 0 0 0 0 0 0 1 host 1\n")
    scan = next(open_source(tmp_path / "a.log").frames()).readings["front"]
    assert list(scan.ranges < scan.range_max) == [True, False, True]


def test_half_a_line_is_named(tmp_path):
    source, frames = frames_in_room(tmp_path / "a.log", log_text().encode()[:-500])
    assert len(frames) == 19
    assert "line 41: this FLASER line is truncated" in source.notes[0]


@pytest.mark.parametrize("compress", [gzip.compress, lambda text: bz2.compress(text, 1)])
def test_a_cut_archive_keeps_its_start(tmp_path, compress):
    content = compress(log_text(scans=300).encode())
    source, frames = frames_in_room(tmp_path / "a.clf", content[: len(content) * 2 // 3])
    assert 100 < len(frames) < 300
    assert "reading stopped after line" in source.notes[0]


@pytest.mark.parametrize(("name", "count", "cells"), [("intel", 13631, 17_000), ("mit-csail", 1988, 18_000)])
def test_real_logs_are_whole_with_single_walls_and_no_false_alarm(lidar_data, name, count, cells):
    source, ends, farthest = open_source(lidar_data / f"carmen/{name}.clf.bz2"), [], []
    for frame in source.frames():
        scan = frame.readings["front"]
        beams = scan.ranges * np.exp(1j * (scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))))
        ends.append(beams[scan.ranges < 8] * complex(*frame.pose[:2, 0]) + complex(*frame.pose[:2, 3]))
        farthest.append(scan.ranges[scan.ranges < scan.range_max].max())
    assert len(farthest) == count
    assert all("bursts" in note or "corrected by scan matching" in note for note in source.notes)
    assert max(farthest) < 45
    assert len(np.unique(np.round(np.concatenate(ends) * 10))) < cells  # a doubled wall takes up twice as many
