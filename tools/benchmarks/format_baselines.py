"""The readers that a user would pick instead. As a program, it is given a reader and a path, and prints their Cost.

It imports nothing of gridfuse, so that it can run in an environment of its own.
"""

import sys
from collections import deque
from pathlib import Path

import numpy as np

from .timing import least

ROOT = Path(__file__).parents[2]


def velodyne_decoder(path):
    from velodyne_decoder import read_pcap

    return (points for _, points in read_pcap(path))


def ouster_sdk(path):
    from ouster.sdk import core, open_source

    source = open_source(str(path))
    to_points = core.XYZLutFloat(source.sensor_info[0])
    return (to_points(scans[0].field("RANGE")) for scans in source)


def pypcd4(path):
    from pypcd4 import PointCloud

    return (PointCloud.from_path(file).numpy(("x", "y", "z", "intensity")) for file in sorted(path.iterdir()))


def meshio(path):
    from meshio import read

    return (read(file).points for file in sorted(path.iterdir()))


def numpy(path):
    return (np.load(file) if file.suffix == ".npy" else np.fromfile(file, "<f4") for file in sorted(path.iterdir()))


def rosbags(path):
    from rosbags.highlevel import AnyReader

    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            if connection.msgtype.endswith("LaserScan"):
                yield message.ranges
            elif connection.msgtype.endswith("Image"):
                yield message.data.reshape(message.height, message.width, 3)
            elif connection.msgtype.endswith("PointCloud2"):
                shape, steps = (message.width * message.height,), (message.point_step,)
                yield np.column_stack(
                    [np.ndarray(shape, "<f4", message.data, f.offset, steps) for f in message.fields[:4]]
                )


def job(reader, path):
    return lambda: deque(globals()[reader](path), 0)


if __name__ == "__main__":
    print(*least(job(sys.argv[1], Path(sys.argv[2])))[0])
