"""Input that is past each limit of docs/limits.md: python -m host.tests.past_limits FOLDER prints what came of it."""

import bz2
import json
import sqlite3
import struct
import sys
import tarfile
import zipfile
import zlib
from contextlib import closing
from functools import cache, partial
from io import BytesIO
from pathlib import Path

import lz4.frame
import numpy as np
import zstandard

from gridfuse import Rig
from gridfuse.evaluation.kitti_labels import read_tracklets
from gridfuse.localisation.map_files import open_map
from gridfuse.onnx_runtime import open_session
from gridfuse.semantics.boosted import BoostedTrees
from gridfuse.semantics.classes import ClassSet
from gridfuse.semantics.mapping.votes import Votes
from gridfuse.sources.cameras.opencv import opencv
from gridfuse.sources.cameras.pictures import as_shown
from gridfuse.sources.cameras.video import Video
from gridfuse.sources.packets.ouster_metadata import OusterMetadata
from gridfuse.sources.ros1 import MAGIC
from gridfuse.sources.ros2 import MCAP_MAGIC
from gridfuse.steering.annotated_map import open_notes
from gridfuse_codegen.steering_network import load_network
from host.fuzz import documents, recordings
from host.fuzz.capped import attempt
from host.fuzz.documents import ARGOVERSE, MAP_YAML, RIG, TUB, calibrated, drive, lanes_near, traffic, zipped
from host.fuzz.recordings import follow, pcd, picture_bytes, ply, replay, written
from host.tests.roads import commonroad
from host.tests.street_maps import town, write_osm

DEEP, MANY, TOO_LARGE = "nested too deeply; the limit is 64", "too many values", "too large; the limit for"
SWOLLEN, SWOLLEN_FILE = "unpacks to more than the limit of", "more than the limit of 1000 times its size"
ARRAYS, OBJECTS = "[" * 30_000, '{"a":' * 100 + "1" + "}" * 100
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
ENTITIES = '<!DOCTYPE a [<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(40)) + "]>"
ENDLESS = "1 " * 2_000_000
MIB = bytes(1 << 20)


def sparse(head, size):
    """A file that takes no room on the disk."""

    def write(path):
        with written(path, head).open("r+b") as file:
            file.truncate(size)

    return write


@cache
def zstd_zeros(head=b"", mib=1100):
    packer = zstandard.ZstdCompressor(1).compressobj()
    return b"".join([packer.compress(head), *(packer.compress(MIB) for _ in range(mib)), packer.flush()])


def lz4_zeros(mib=1100):
    with lz4.frame.LZ4FrameCompressor(lz4.frame.BLOCKSIZE_MAX1MB, block_linked=False, auto_flush=True) as packer:
        return packer.begin() + packer.compress(MIB) * mib


def ros1_chunk(method, data, size=None):
    header = b"".join(struct.pack("<I", len(field)) + field for field in (b"op=\5", b"compression=" + method))
    return struct.pack("<I", len(header)) + header + struct.pack("<I", size or len(data)) + data


def mcap_chunk(method, data):
    body = struct.pack("<QQQII", 0, 0, 0, 0, len(method)) + method + struct.pack("<Q", len(data)) + data
    return struct.pack("<BQ", 6, len(body)) + body


def nested(chunk, method):
    data = b""
    for _ in range(1500):
        data = chunk(method, data)
    return data


def png_of(width, height):
    content, header = picture_bytes("PNG"), b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def npy_of(shape):
    np.lib.format.write_array_header_1_0(file := BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def overstated(files):
    """A zip file whose last member says that it holds 2 GiB."""

    def write(path):
        start, mark, entry = zipped(path, files).read_bytes().rpartition(b"PK\1\2")
        path.write_bytes(start + mark + entry[:20] + struct.pack("<I", 2 << 30) + entry[24:])

    return write


def bzip2_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("manifest.json", "{}")


def wide_video(path):
    film = opencv().VideoWriter(str(path), opencv().VideoWriter.fourcc(*"MJPG"), 10, (8208, 16))
    film.write(np.zeros((16, 8208, 3), np.uint8))
    film.release()


def half_indexed(path):
    """Only its index, which is cut short, names the topic of its first message."""
    return recordings.bag_writer("bag").write(path.parent).read_bytes().replace(b"op=\7", b"op=\11", 1)[:-9]


def tar_header(size):
    (member := tarfile.TarInfo("video.bin")).size = size
    return member.tobuf()


def endless_view(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            CREATE TABLE topics AS SELECT 1 AS id, '/scan' AS name, 'sensor_msgs/msg/LaserScan' AS type;
            CREATE VIEW messages AS WITH r(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r) SELECT id, 1 topic_id FROM r
        """)


def every_turn(path):
    roles = ("way", "from"), ("node", "via"), ("way", "to")
    members = "".join(f'<member type="{kind}" ref="{n}" role="{role}"/>' for kind, role in roles for n in range(1000))
    tags = '<tag k="type" v="restriction"/><tag k="restriction" v="no_entry"/>'
    write_osm(path, town(1), f'<relation id="7">{members}{tags}</relation>')


def long_lanes(path):
    lane = json.loads(ARGOVERSE.replace('"x": 40', '"x": 99000'))["lane_segments"]["1"]
    written(path, json.dumps({"lane_segments": {number: lane | {"id": number} for number in range(5100)}}))


def write(path, content):
    """`content` is text or bytes, or a function of the path that gives those or writes the file itself."""
    if isinstance(made := content(path) if callable(content) else content, str | bytes):
        written(path, made)


def beside(others, content):
    """The file, in a folder with others."""

    def write_all(path):
        for name, other in others.items():
            written(path.parent / name, other)
        write(path, content)

    return write_all


def in_sample(sample, old, new):
    def write(path):
        sample(path.parent)
        path.write_bytes(path.read_bytes().replace(old, new))

    return write


def of_folder(read):
    return lambda path: read(path.parent)


_SCENARIO = "<commonRoad>{}</commonRoad>"
_WIDE = pcd("binary_compressed", bytes(99), 4_000_000).replace(b"COUNT 1 1 1 1", b"COUNT 1 1 1 60000")
_SEMANTIC_MAP = partial(in_sample, documents.semantic_map)
_CANDUMP = "(1.0) can0 0AA#00000000\n"

CASES = {
    "large/rig.toml": (sparse(RIG, 1 << 30), Rig.load, TOO_LARGE),
    "arrays/rig.toml": (f"a = {ARRAYS}", Rig.load, DEEP),
    "dotted/rig.toml": ("a." * 400_000 + "a = 1", Rig.load, f"line 1: it is {DEEP}"),
    "grid/rig.toml": (RIG.replace("[128, 128]", "[100000, 128]"), Rig.load, r"grid.size\[0\].* 4096"),
    "nan/rig.toml": (RIG.replace("resolution = 0.1", "resolution = nan"), Rig.load, "grid.resolution"),
    "secrets/rig.toml": (RIG.replace("front.mp4", "a://" + "key" * 40_000), Rig.load, "at most 4096"),
    "colons/rig.toml": (RIG.replace("front.mp4", ":" * 300_000), Rig.load, "at most 4096"),
    "tables/notes.toml": ("note = " + "{a = " * 100 + "1" + "}" * 100, open_notes, DEEP),
    "empty/notes.toml": ("", open_notes, "is empty"),
    "pasted/camera.yaml": ("width:\xa0640\nheight: 480", calibrated, "line 2: .* no-break spaces"),
    "arrays/camera.json": ('{"K":' + ARRAYS, calibrated, DEEP),
    "blank/camera.json": ("{" + "\n" * 1_000_000 + "}", calibrated, "has no camera_matrix"),
    "arrays/camera.yaml": ("K: " + "[" * 100 + "]" * 100, calibrated, DEEP),
    "aliases/camera.yaml": (ALIASES, calibrated, MANY),
    "itself/camera.yaml": ("K: &a [*a]", calibrated, DEEP),
    "entities/camera.xml": (f"{ENTITIES}<a>&e40;</a>", calibrated, "line 1: its DOCTYPE defines entities"),
    "elements/camera.xml": ("<a>" * 100 + "</a>" * 100, calibrated, DEEP),
    "count/cloud.pcd": (pcd("binary", bytes(16), 10**12), replay, "limit for a scan is 4194304"),
    "missing/cloud.pcd": (pcd("ascii", b"1 2 3 4\n", 4_000_000), replay, "truncated after 1 of 4000000"),
    "wide/cloud.pcd": (_WIDE, replay, "limit for a scan is 1024 MiB"),
    "large/cloud.pcd": (sparse(pcd("ascii", b""), 2 << 30), replay, TOO_LARGE),
    "header/cloud.ply": ("ply\n" + ENDLESS * 2, replay, "header is cut short"),
    "count/cloud.ply": (ply("ascii", b"", 10**12), replay, "limit for a scan is 4194304"),
    "shape/cloud.npy": (npy_of((10**12, 4)), replay, "truncated"),
    "large/cloud.bin": (sparse(b"", 1 << 29), replay, "limit for a scan is 4194304"),
    "kitti/velodyne_points/data/0.bin": (sparse(b"", 1 << 30), of_folder(replay), "limit for a scan is 2252800"),
    "count/robot.log": ("FLASER 99999999999 1 2 3\n", replay, "no whole FLASER"),
    "swollen/robot.log": (lambda _: zstd_zeros(b"# CARMEN\n" * 99, 300), replay, SWOLLEN_FILE),
    "record/a.bag": (MAGIC + ros1_chunk(b"none", b"", 3 << 30), replay, "byte 13: .* the limit is 1024 MiB"),
    "promise/a.bag": (MAGIC + ros1_chunk(b"none", b"", 1 << 30), replay, "stopped in the record at byte 13"),
    "lz4/a.bag": (lambda _: MAGIC + ros1_chunk(b"lz4", lz4_zeros()), replay, f"byte 13: it {SWOLLEN} 1024 MiB"),
    "chunks/a.bag": (lambda _: MAGIC + nested(ros1_chunk, b"none"), replay, "stopped in the record at byte 13"),
    "swollen/a.bag": (lambda _: zstd_zeros(MAGIC, 300), replay, SWOLLEN_FILE),
    "unnamed/test.bag": (half_indexed, replay, "stopped in the record at byte 4109"),
    "zstd/a.mcap": (lambda _: MCAP_MAGIC + mcap_chunk(b"zstd", zstd_zeros()), replay, f"byte 8: it {SWOLLEN} 1024 MiB"),
    "chunks/a.mcap": (lambda _: MCAP_MAGIC + nested(mcap_chunk, b""), replay, "stopped in the record at byte 8"),
    "view/a.db3": (endless_view, replay, "reading stopped after 0 messages"),
    "record/a.pcap": (b"\xd4\xc3\xb2\xa1" + bytes(28) + b"\xff" * 8, replay, "after packet 0: .* limit is 16 MiB"),
    "objects/os.json": (OBJECTS, OusterMetadata.load, DEEP),
    "large/os.json": (sparse("{", 2 << 20), OusterMetadata.load, TOO_LARGE),
    "line/poses.txt": (ENDLESS, follow, "line 1 is too long"),
    "brackets/poses.txt": (("(" * 65_000 + "\n") * 3, follow, "holds no poses"),
    "line/gps.nmea": ("$GPRMC," + ENDLESS, follow, "no position fix"),
    "line/can.log": (beside({"car.dbc": recordings.DBC}, _CANDUMP + ENDLESS), follow, "line 2 is too long"),
    "line/can.asc": (beside({"car.dbc": recordings.DBC}, "base hex\n" + ENDLESS), follow, "line 2 is too long"),
    "large/car.dbc": (
        beside({"a.log": _CANDUMP}, sparse("", 1 << 30)),
        lambda p: follow(p.with_name("a.log")),
        TOO_LARGE,
    ),
    "sides/a.png": (png_of(9000, 9000), as_shown, "9000×9000; the limit is 8192 a side"),
    "huge/a.png": (png_of(2**31 - 1, 2**31 - 1), as_shown, "exceeds limit"),
    "large/a.png": (sparse(picture_bytes("PNG"), 1 << 30), as_shown, TOO_LARGE),
    "sides/a.avi": (wide_video, Video, "8208×16; the limit is 8192 a side"),
    "aliases/map.yaml": (ALIASES + MAP_YAML.replace("0.05", "*a40"), open_map, MANY),
    "merges/map.yaml": (MERGES + MAP_YAML, open_map, MANY),
    "nan/map.yaml": (MAP_YAML.replace("-1.0", ".nan"), open_map, "origin must be a number"),
    "pixels/map.pgm": (beside({"map.yaml": MAP_YAML}, b"P5 14000 14000 255\n"), open_map, "limit is 170,000,000"),
    "index/map.json": (_SEMANTIC_MAP(b"{}", OBJECTS.encode()), open_map, DEEP),
    "tile/map.json": (_SEMANTIC_MAP(b'"0_0"', b'"%b_0"' % (b"9" * 400)), open_map, "tiles.* should match"),
    "swollen/0_0.votes": (lambda _: zstd_zeros(), partial(Votes.load, classes=2), SWOLLEN),
    "large/lanes.json": (sparse("{", 1 << 30), lanes_near, "over 256 MiB"),
    "arrays/lanes.json": ('{"lane_segments":' + ARRAYS, lanes_near, DEEP),
    "values/lanes.json": (lambda _: '{"a":[' + "[]," * 6_000_000, lanes_near, MANY),
    "far/lanes.json": (ARGOVERSE.replace('"x": 40', '"x": 1e7'), lanes_near, "segment 1: a line is longer than 100"),
    "nan/lanes.json": (ARGOVERSE.replace('"x": 40', '"x": NaN'), lanes_near, "segment 1: a coordinate is missing"),
    "long/lanes.json": (long_lanes, lanes_near, "add up to 504,900 km; the limit is 500,000"),
    "entities/lanes.xml": (ENTITIES + _SCENARIO.format("&e40;"), lanes_near, "DOCTYPE defines entities"),
    "elements/lanes.xml": (lambda _: _SCENARIO.format("<a>" * 9_000_000), lanes_near, DEEP),
    "values/lanes.xml": (lambda _: _SCENARIO.format("<a/>" * 10_000_000), lanes_near, MANY),
    "entities/town.osm": (f'{ENTITIES}<osm version="0.6">&e40;</osm>', lanes_near, "entities are not supported"),
    "swollen/town.osm.bz2": (lambda _: bz2.compress(MIB) * 300, lanes_near, SWOLLEN_FILE),
    "turns/town.osm": (every_turn, lanes_near, "relation 7 restricts more turns than the limit of 1024"),
    "hours/scenario.xml": (commonroad([np.arange(3) + 0j], 1e300), traffic, "are too much"),
    "cell/tracks.csv": (beside({"map.json": ARGOVERSE}, "1" * 200_000), of_folder(traffic), "larger than field limit"),
    "swollen/logs.tar.zst": (lambda _: zstd_zeros(tar_header(1 << 32), 300), traffic, SWOLLEN_FILE),
    "member/logs.zip": (overstated({"map.json": "{}"}), traffic, f"map.json: is {TOO_LARGE}"),
    "entities/tracklets.xml": (f"{ENTITIES}<a>&e40;</a>", read_tracklets, "DOCTYPE defines entities"),
    "many/classes.csv": ("name\n" + "".join(f"c{n}\n" for n in range(9999)), ClassSet.load, "over 255 classes"),
    "member/tub.zip": (overstated(TUB), drive, f"0.jpg: is {TOO_LARGE}"),
    "method/tub.zip": (bzip2_zip, drive, "not packed with deflate"),
    "blank/tub.zip": (lambda p: zipped(p, TUB | {"0.catalog": "\n" * 3_000_000}), drive, "too many lines"),
    "arrays/0.catalog": (beside(TUB, ARRAYS + "\n"), of_folder(drive), "line 1: is left out"),
    "line/steering.csv": (ENDLESS, drive, "line 1 is too long"),
    "large/road.steer": (sparse("{", 1 << 30), load_network, TOO_LARGE),
    "arrays/road.steer": (ARRAYS, load_network, DEEP),
    "large/model.onnx": (sparse("", 2 << 30), open_session, TOO_LARGE),
    "member/trees.npz": (overstated({"asked.npy": ""}), BoostedTrees.load, SWOLLEN),
    "shape/trees.npz": (lambda p: zipped(p, {"asked.npy": npy_of((10**12,))}), BoostedTrees.load, "Unable to allocate"),
}
"""By the file's name: its content, its reader, and the cause that must be named."""


def outcome_of(path, content, read):
    path.parent.mkdir(parents=True, exist_ok=True)
    write(path, content)
    outcome = attempt(partial(read, path))
    path.unlink()
    return outcome


if __name__ == "__main__":
    for number, (name, (content, read, _)) in enumerate(CASES.items()):
        print(json.dumps([name, *outcome_of(Path(sys.argv[1], str(number), name), content, read)]), flush=True)
