"""KITTI drive 0005, at any length and with any number of layers."""

import os
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import gridfuse
from gridfuse.sources import open_source

DATA = Path(os.environ["GRIDFUSE_DATA"])
DRIVE = DATA / "lidar/kitti-raw-0005/2011_09_26/2011_09_26_drive_0005_sync"
FRAMES, RATE_HZ = 154, 10


def to_and_fro(things, count):
    things = list(things)
    return list(islice(cycle(things + things[-2:0:-1]), count))


def linked(files, folder):
    """A folder of numbered links to the files."""
    (folder := Path(folder)).mkdir(parents=True)
    for number, file in enumerate(files):
        (folder / f"{number:010}{file.suffix}").symlink_to(file.resolve())
    return folder


def drive(frames, name="drive"):
    """A drive with its pictures and poses. Past its end, the car backs up and goes again."""
    for part in ("velodyne_points", "image_02"):
        linked(to_and_fro(sorted((DRIVE / part / "data").iterdir()), frames), Path(name, part, "data"))
    for calibration in DRIVE.parent.glob("calib*"):
        Path(name, calibration.name).symlink_to(calibration)
    poses = to_and_fro((DRIVE / "poses_estimated.txt").read_text().splitlines(), frames)
    Path(name, "poses.txt").write_text("\n".join(poses) + "\n")
    return Path(name)


def rig(layers=16, side=512, resolution=0.1):
    split = -(-layers // 128)  # more layers than a sensor has become more beams
    sensor = {"name": "roof", "position": [0, 0, 1.73], "range": [0.5, 80]}
    sensor |= {"layers": layers // split, "beams": 2200 * split}
    return gridfuse.Rig.from_dict({"grid": {"resolution": resolution, "size": [side, side]}, "sensor": [sensor]})


def frames():
    return list(open_source(DRIVE, rig(), DRIVE / "poses_estimated.txt").frames())


def scans(layers):
    """Pairs of a cloud and each point's layer from 0 up."""
    found = []
    for path in sorted((DRIVE / ("velodyne_points_full" if layers == 64 else "velodyne_points")).glob("data/*.bin")):
        points = np.fromfile(path, np.float32).reshape(-1, 4)
        if layers == 64:  # the rings follow one another, and each starts ahead
            azimuth = np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi)
            found.append((points, np.cumsum(np.diff(azimuth, prepend=0) < -5)))
        else:
            rings = np.fromfile(DRIVE / f"velodyne_points/ring/{path.stem}.u8", np.uint8)
            layer, skipped = np.divmod(np.unique(rings, return_inverse=True)[1], 16 // layers)
            found.append((points[skipped == 0], layer[skipped == 0]))
    return found


def street_picture(width, height):
    from PIL import Image

    return np.array(Image.open(DATA / "vision/udacity-highway/test_images/test1.jpg").resize((width, height)))
