"""Frames of the real recordings in GRIDFUSE_DATA, for measuring targets."""

import math
import os
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from gridfuse import Frame, Rig, Scan
from gridfuse.links.local import LocalLink
from gridfuse.presets import load_preset
from gridfuse.session import Session
from gridfuse.sources import open_source

_DRIVE = "kitti-raw-0005"
_LEVEL_RINGS = 4
"""The drive's first four rings lie within 1.7° of level, much as the layers of `zoe` do."""


def _encoded(rig, frames, count, every):
    session = Session(rig)
    return [session.encode(frame)[0] for frame in islice(frames, 0, count * every, every)]


def _as_layers(points, rings, sensor):
    """The nearest return of each ring in each of the sensor's beams."""
    first, last = map(math.radians, sensor.fov_deg)
    step = (last - first) / sensor.beams
    beams = np.floor((np.arctan2(points[:, 1], points[:, 0]) - math.radians(sensor.rpy_deg[2]) - first) / step)
    seen = (beams >= 0) & (beams < sensor.beams) & (rings >= 0)
    ranges = np.full((sensor.layers, sensor.beams), np.nan)
    np.fmin.at(ranges, (rings[seen], beams[seen].astype(int)), np.hypot(points[seen, 0], points[seen, 1]))
    return Scan(ranges, first + step / 2, step)


def zoe_scans(data, count, every=50):
    """No recording of the `zoe` rig is at hand, so its two scanners are cut from KITTI's rings."""
    rig, folder = load_preset("zoe"), next((data / _DRIVE).glob("*/*/velodyne_points"))

    def frame(number, path):
        points = np.fromfile(path, np.float32).reshape(-1, 4)
        names = np.fromfile(folder / "ring" / f"{path.stem}.u8", np.uint8)
        rings = np.unique(names, return_inverse=True)[1]
        rings[rings >= _LEVEL_RINGS] = -1
        return Frame({sensor.name: _as_layers(points, rings, sensor) for sensor in rig.sensors}, number / 10)

    paths = sorted((folder / "data").glob("*.bin"))[::every]
    return rig, _encoded(rig, (frame(*each) for each in enumerate(paths)), count, 1)


def _recorded(path, grid, count, every, poses="auto"):
    rig = Rig.from_dict({"grid": grid, "sensor": open_source(path).rig.to_dict()["sensor"]})
    return rig, _encoded(rig, open_source(path, rig, poses).frames(), count, every)


def planar_scans(data, count, every=110):
    """A robot's RPLIDAR, indoors."""
    return _recorded(data / "ros2-rplidar-map", {"resolution": 0.05, "size": [256, 256]}, count, every, "recorded")


def kitti_clouds(data, count, every=50):
    """Already prepared, as the host does for a board without floating point."""
    rig, frames = _recorded(data / _DRIVE, {"resolution": 0.2, "size": [256, 256]}, count, every)
    with closing(LocalLink(rig, tracking=False)) as local:
        return rig, [local.prepare(frame) for frame in frames]


RECORDINGS = {"`zoe`, from KITTI's rings": zoe_scans, "RPLIDAR indoors": planar_scans, "KITTI's clouds": kitti_clouds}


def data_folder():
    if not os.environ.get("GRIDFUSE_DATA"):
        raise SystemExit("GRIDFUSE_DATA must name the folder of real recordings")
    return Path(os.environ["GRIDFUSE_DATA"], "lidar")
