"""Small valid recordings and logs of motion, each read as far as the records that go to the edge."""

import gzip
import json
import shutil
import struct
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import islice

import lzf
import numpy as np
import PIL.Image
import pynmea2
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

import gridfuse
from gridfuse import GridfuseError, Poses
from gridfuse.display.recorded_feed import RecordedFeed
from gridfuse.finished_run import FinishedRun
from gridfuse.rendering import render
from gridfuse.session import Session
from gridfuse.sources import open_source
from gridfuse.sources.cameras.opencv import opencv
from gridfuse.sources.cameras.pictures import as_shown
from gridfuse.sources.cameras.video import Video
from gridfuse.sources.motion.tracks import open_track
from host.tests import captures
from host.tests.recordings import (
    EPOCH,
    BagWriter,
    path_at,
    pose,
    rig_of,
    street_cloud,
    write_drive,
    write_rows,
    write_tum,
)

POINTS = np.ascontiguousarray(street_cloud(pose(z=1.7))[::20])
COUNT = len(POINTS)
PIXELS = np.random.default_rng(0).integers(0, 255, (16, 24, 3), np.uint8)
POSES = [path_at(number / 10) for number in range(6)]
DBC = """VERSION ""
BU_: ECU
BO_ 170 MOTION: 4 ECU
 SG_ VehicleSpeed : 0|16@1- (0.01,0) [0|0] "km/h" ECU
 SG_ YawRate : 16|16@1- (0.01,0) [0|0] "deg/s" ECU
"""


def replay(path, poses=None):
    source = open_source(path, poses=poses)
    session = Session(source.rig)
    for frame in islice(source.frames(), 20):
        session.encode(frame)
        for image in frame.images.values():
            with suppress(GridfuseError):
                image.pixels()
    return "\n".join(source.notes)


def picture_bytes(kind, pixels=PIXELS):
    PIL.Image.fromarray(pixels).save(content := BytesIO(), kind)
    return content.getvalue()


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def kitti(folder):
    drive, _ = write_drive(folder, count=2, oxts=True, times=True)
    for scan in drive.glob("velodyne_points/data/*.bin"):
        POINTS.tofile(scan)
        written(drive / f"image_02/data/{scan.stem}.png", picture_bytes("PNG"))
    camera = "S_rect_02: 24 16\nR_rect_00: 1 0 0 0 1 0 0 0 1\nP_rect_02: 20 0 12 4 0 20 8 0 0 0 1 0\n"
    written(folder / "calib_cam_to_cam.txt", camera)
    written(folder / "calib_velo_to_cam.txt", "R: 0 -1 0 0 0 -1 1 0 0\nT: 0 -0.1 -0.3\n")
    return partial(replay, drive)


def carmen(folder, pack=bytes, poses=None):
    lines, ranges = ["PARAM robot_frontlaser_offset 0.1 host 0", "PARAM robot_rear_laser_max 50 host 0"], "4.5 " * 12
    for time in (100.0, 100.1, 100.2):
        lines.append(f"ODOM 1 2 0.1 0 0 0 {time} host {time}")
        lines.append(f"ROBOTLASER1 0 -1.5 3 0.25 30 0.01 0 12 {ranges}0 1.1 2 0 1 2 0 0 0 0 0 0 {time} host {time}")
        lines.append(f"RLASER 12 {ranges}1 2 0 1 2 0 {time} host {time}")
    return partial(replay, written(folder / "robot.log", pack("\n".join(lines).encode())), poses)


def cloud(name, content):
    return lambda folder: partial(replay, written(folder / name, content), "standing")


def pcd(encoding, body, count=COUNT):
    head = f"VERSION .7\nFIELDS x y z ring\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH {count}\nHEIGHT 1\n"
    return f"{head}VIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\nDATA {encoding}\n".encode() + body


def ply(encoding, body, count=COUNT):
    fields = "".join(f"property float {name}\n" for name in ("x", "y", "z", "intensity"))
    return f"ply\nformat {encoding} 1.0\nelement camera 0\nelement vertex {count}\n{fields}end_header\n".encode() + body


def _clouds():
    rows, packed = "".join(f"{x} {y} {z} 1\n" for x, y, z, _ in POINTS).encode(), lzf.compress(POINTS.T.tobytes())
    np.save(array := BytesIO(), POINTS)
    return {
        "text.pcd": pcd("ascii", rows),
        "binary.pcd": pcd("binary", POINTS.tobytes()),
        "compressed.pcd": pcd("binary_compressed", struct.pack("<II", len(packed), POINTS.nbytes) + packed),
        "text.ply": ply("ascii", rows),
        "binary.ply": ply("binary_little_endian", POINTS.tobytes()),
        "cloud.npy": array.getvalue(),
        "cloud.bin": POINTS.tobytes(),
    }


def bag_writer(kind):
    bag = BagWriter(kind)
    bag.ANGLES = bag.ANGLES[:12]
    bag.tf(0, "base_link", "laser", pose(z=0.3), "/tf_static")
    bag.tf(0, "base_link", "roof", pose(z=1.7), "/tf_static")
    bag.tf(0, "base_link", "camera", pose(z=1, rpy=(-90, 0, -90)), "/tf_static")
    lens = np.zeros(5), np.array([20.0, 0, 8, 0, 20, 8, 0, 0, 1]), np.eye(3).ravel(), np.zeros(12)
    whole = bag.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    info = bag.header(0, "camera"), 16, 16, "plumb_bob", *lens, 0, 0, whole
    bag.add("/camera/camera_info", 0, "sensor_msgs/CameraInfo", *info)
    table = POINTS[::8].copy().view([(name, "<f4") for name in ("x", "y", "z", "intensity")]).T
    for time, place in zip((0, 0.1), POSES, strict=False):
        bag.tf(time, "odom", "base_link", place)
        bag.scan("/scan", time, place)
        bag.cloud("/points", time, table, "roof")
        image = bag.header(time, "camera"), 16, 16, "mono8", 0, 16, PIXELS.ravel()[:256]
        bag.add("/camera/image_raw", time, "sensor_msgs/Image", *image)
        bag.add("/steering", time, "std_msgs/Float32", 0.1)
    return bag


def bag(kind, compression=None):
    def write(folder):
        file = bag_writer(kind).write(folder, compression)
        file.with_name("metadata.yaml").unlink(missing_ok=True)
        return partial(replay, file)

    return write


def velodyne(folder, name):
    packets = captures.velodyne_packets("VLP-16", 0.12)
    return partial(replay, captures.write_capture(folder / name, captures.ip_packets(packets)), "standing")


def ouster(folder):
    metadata = captures.ouster_metadata("RNG15_RFL8_NIR8")
    written(folder / "os.json", json.dumps(metadata))
    packets = captures.ip_packets(captures.ouster_packets(metadata, 1)[:4], 7502, mtu=600)
    return partial(replay, captures.write_capture(folder / "os.pcap", packets), "standing")


def small_rig():
    table = rig_of({"topic": "/scan"}, {"name": "roof", "topic": "/points", "layers": 4}).to_dict()
    camera = {"name": "camera", "position": [0, 0, 1], "size": [16, 16], "focal": [20, 20]}
    return gridfuse.Rig.from_dict(table | {"grid": {"resolution": 1, "size": [16, 16]}, "camera": [camera]})


def whole_run(folder):
    """Poses decide how large the map and its picture are."""
    rows = "".join(f"{EPOCH + step / 10} {step}.5 0.5 0 0 0 0 1\n" for step in range(2))
    options = {"rig": small_rig(), "poses": written(folder / "poses.txt", rows), "classes": False, "overwrite": True}
    return partial(gridfuse.run, bag_writer("bag").write(folder), folder.with_name(f"{folder.name}-out"), **options)


def finished_run(folder):
    """Its run.mcap is written again with no compression or checksums, so that damage reaches the messages."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    gridfuse.run(recording := bag_writer("bag").write(folder), folder / "run", rig=small_rig(), classes=False)
    for file in [recording, *(folder / "run").iterdir()]:
        if file.name not in ("run.mcap", "summary.json"):
            file.unlink()
    reader = make_reader(BytesIO((folder / "run/run.mcap").read_bytes()))
    with (folder / "run/run.mcap").open("wb") as file:
        writer, channels = Writer(file, compression=CompressionType.NONE, enable_crcs=False), {}
        writer.start("ros2", reader.get_header().library)
        for schema, channel, message in reader.iter_messages(log_time_order=False):
            if channel.id not in channels:
                kind = writer.register_schema(schema.name, schema.encoding, b"")
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", kind)
            writer.add_message(channels[channel.id], message.log_time, message.data, message.publish_time)
        writer.finish()
    return folder / "run"


def rerun(folder):
    (finished_run(folder) / "summary.json").unlink()
    return partial(replay, folder / "run/run.mcap")


def view(run):
    feed = RecordedFeed(FinishedRun(run))
    json.dumps(feed.state(feed.packet(feed.number_at(1), 0)))
    render(run, run.parent / "picture.png", overwrite=True)
    (run.parent / "picture.png").unlink()


def follow(path):
    notes = []
    list(open_track(path, Poses(), notes).timed_poses())
    return "\n".join(notes)


def nmea(folder):
    lines = []
    for second in range(10, 14):
        place = f"1200{second}.00", f"4900.0{second}", "N", "00824.000", "E"
        lines.append(pynmea2.RMC("GP", "RMC", (place[0], "A", *place[1:], "9.7", "12.5", "010124", "", "")))
        lines.append(pynmea2.GGA("GP", "GGA", (*place, "1", "08", "0.9", "110", "M", "47", "M", "", "")))
        lines += ["$GPVTG,12.5,T,,M,9.7,N,18,K", "$GPHDT,12.5,T", f"$GPZDA,{place[0]},01,01,2024,00,00"]
    return partial(follow, written(folder / "gps.nmea", "\n".join(str(line).partition("*")[0] for line in lines)))


def can_log(folder, name):
    import can

    written(folder / "car.dbc", DBC)
    with can.Logger(folder / name) as log:
        for tick in range(8):
            log(can.Message(1.7e9 + tick / 50, 170, False, data=struct.pack("<hh", 3600, 150), channel=0))
    return partial(follow, folder / name)


def pose_rows(folder, poses=None):
    written(folder / "clouds/times.txt", "0.0\n0.1\n")
    for number in range(2):
        POINTS.tofile(folder / f"clouds/{number}.bin")
    return partial(replay, folder / "clouds", poses or write_rows(folder / "poses.txt", POSES[:2]))


def picture(kind):
    return lambda folder: partial(as_shown, written(folder / f"picture.{kind}", picture_bytes(kind)))


def video(folder):
    cv2 = opencv()
    film = cv2.VideoWriter(str(folder / "film.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, PIXELS.shape[1::-1])
    for _ in range(3):
        film.write(PIXELS)
    film.release()
    return lambda: [image.pixels() for image in islice(Video(folder / "film.avi").images(0), 3)]


SAMPLES = {
    "kitti": kitti,
    "carmen": carmen,
    "carmen.gz": partial(carmen, pack=partial(gzip.compress, mtime=0)),
    "carmen.zst": partial(carmen, pack=zstandard.compress),
    **{name: cloud(name, content) for name, content in _clouds().items()},
    "ros1": bag("bag"),
    "ros1-lz4": bag("bag", "LZ4"),
    "db3": bag("db3"),
    "mcap": bag("mcap"),
    "mcap-zstd": bag("mcap", "MESSAGE"),
    "pcap": partial(velodyne, name="vlp.pcap"),
    "pcapng": partial(velodyne, name="vlp.pcapng"),
    "ouster": ouster,
    "whole-run": whole_run,
    "scan-matching": partial(carmen, poses="lidar"),
    "rerun": rerun,
    "finished-run": lambda folder: partial(view, finished_run(folder)),
    "kitti-poses": pose_rows,
    "cloud-matching": partial(pose_rows, poses="lidar"),
    "tum": lambda folder: partial(follow, write_tum(folder / "poses.txt", range(len(POSES)), POSES)),
    "nmea": nmea,
    **{name: partial(can_log, name=name) for name in ("can.log", "can.asc", "can.blf")},
    **{kind: picture(kind) for kind in ("png", "jpeg", "tiff", "bmp", "ppm", "webp")},
    "video": video,
}
