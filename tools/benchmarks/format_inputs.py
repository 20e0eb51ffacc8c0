"""Real scans, written out in each format for the benchmark."""

import bz2
import io
import shutil
import struct
from functools import partial
from itertools import cycle
from pathlib import Path

import lzf
import numpy as np

import gridfuse
from gridfuse.sources.kitti import read_scan, scan_files
from gridfuse.sources.packets.capture import datagrams
from host.tests.captures import ip_packets, write_capture
from host.tests.recordings import BagWriter

from .inputs import DATA, DRIVE, drive, linked, street_picture, to_and_fro

DISTINCT = 10
NAMES = ("x", "y", "z", "intensity")


def _text(points):
    return "".join("{:g} {:g} {:g} {:g}\n".format(*point) for point in points.tolist()).encode()


def _pcd(points, encoding):
    header = "VERSION 0.7\nFIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\n"
    header += f"WIDTH {len(points)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(points)}\nDATA {encoding}\n"
    if encoding == "binary_compressed":
        packed = lzf.compress(points.T.tobytes(), 2 * points.nbytes)
        return header.encode() + struct.pack("<II", len(packed), points.nbytes) + packed
    return header.encode() + (_text(points) if encoding == "ascii" else points.tobytes())


def _ply(points, encoding):
    header = f"ply\nformat {encoding} 1.0\nelement vertex {len(points)}\n"
    header += "".join(f"property float {name}\n" for name in NAMES) + "end_header\n"
    return header.encode() + (_text(points) if encoding == "ascii" else points.tobytes())


def _ouster_frames(capture, count):
    """Its one frame again and again, with the frame's number and the columns' times moved on."""
    with capture.open("rb") as file:
        packets = [datagram for datagram in datagrams(file, print) if datagram.port == 7502]
    repeated = []
    for number in range(count):
        for packet in packets:
            payload = bytearray(packet.payload)
            payload[2:4] = number.to_bytes(2, "little")
            np.ndarray(16, "<u8", payload, 32, (len(payload) - 64) // 16)[:] += number * 10**8
            repeated.append((bytes(payload), packet.time + number / 10))
    shutil.copy(capture.with_suffix(".json"), "ouster.json")
    return write_capture(Path("ouster.pcap"), ip_packets(repeated, 7502))


def _velodyne_turns(capture, count):
    """Its first whole turn again and again, with the times moved on."""
    with capture.open("rb") as file:
        packets = [datagram.payload for datagram in datagrams(file, print)][:200]
    times = [round(number * 552.96) for number in range(200 * count)]
    repeated = [(p[:1200] + struct.pack("<I", t) + p[1204:], 1e9 + t / 1e6) for p, t in zip(cycle(packets), times)]
    return write_capture(Path("velodyne.pcap"), ip_packets(repeated))


def _scans():
    return [read_scan(file) for file in scan_files(DRIVE / "velodyne_points/data")[:DISTINCT]]


def _files(suffix, contents, count):
    files = [Path(f"{number}.{suffix}") for number in range(min(count, DISTINCT))]
    for file, points in zip(files, _scans(), strict=False):
        file.write_bytes(contents(points))
    return linked(to_and_fro(files, count), "clouds")


def _npy(points):
    np.save(file := io.BytesIO(), points)
    return file.getvalue()


def _bag(kind, count, pictures=False):
    bag, pixels = BagWriter(kind), street_picture(1242, 375)
    for number, points in enumerate(to_and_fro(_scans(), count)):
        table = np.zeros((1, len(points)), [*((name, "<f4") for name in NAMES), ("ring", "<u2"), ("time", "<f4")])
        table["x"], table["y"], table["z"], table["intensity"] = points.T
        bag.cloud("/points", number / 10, table)
        if pictures:
            layout = *pixels.shape[:2], "rgb8", 0, pixels[0].size, pixels.ravel()
            bag.add("/image", number / 10, "sensor_msgs/Image", bag.header(number / 10, "camera"), *layout)
    file = bag.write(Path(), "STORAGE" if pictures else None)
    return file if kind == "bag" else file.parent


def _laser_scans(count):
    bag = BagWriter("bag")
    for number in range(count):
        bag.scan("/scan", number / 10, np.eye(4))
    return bag.write(Path())


def _carmen(count):
    with bz2.open(DATA / "lidar/carmen/mit-csail.clf.bz2") as log:
        lines = log.readlines(1 << 22)
    last = [number for number, line in enumerate(lines) if line.startswith(b"FLASER")][count - 1]
    (path := Path("log.bz2")).write_bytes(bz2.compress(b"".join(lines[: last + 1])))
    return path


def _run(count):
    gridfuse.run(drive(count), "run", classes=False)
    return Path("run/run.mcap")


WRITERS = {
    "kitti": drive,
    "pcd-ascii": partial(_files, "pcd", partial(_pcd, encoding="ascii")),
    "pcd-binary": partial(_files, "pcd", partial(_pcd, encoding="binary")),
    "pcd-compressed": partial(_files, "pcd", partial(_pcd, encoding="binary_compressed")),
    "ply-ascii": partial(_files, "ply", partial(_ply, encoding="ascii")),
    "ply-binary": partial(_files, "ply", partial(_ply, encoding="binary_little_endian")),
    "bin": partial(_files, "bin", np.ndarray.tobytes),
    "npy": partial(_files, "npy", _npy),
    **{kind: partial(_bag, kind) for kind in ("bag", "db3", "mcap")},
    "images": partial(_bag, "mcap", pictures=True),
    "laserscan": _laser_scans,
    "velodyne": partial(_velodyne_turns, DATA / "lidar/velodyne-pcap/sample_velodyne_hdl32.pcap"),
    "ouster": partial(_ouster_frames, DATA / "lidar/ouster-pcap/OS-2-128-U1_v2.3.0_1024x10.pcap"),
    "carmen": _carmen,
    "run": _run,
}
