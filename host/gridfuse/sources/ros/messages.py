"""ROS messages to readings and transforms. The standard types never change, so a bag's definitions are not needed."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ...readings import Pose, Reading, Scan
from ..clouds.fields import checked_count, cloud_of
from ..transforms import from_quaternion
from ..unpacking import ZSTD_MAGIC, decompressed
from .storage import MAX_RECORD_BYTES

Decoder = Callable[[str, bytes], Any]
"""From a type's short name and a serialised message to the message."""
UNDECODABLE = (ValueError, SerdeError, struct.error, AssertionError, IndexError, TypeError)
TF_TYPES = ("TFMessage", "tfMessage")
_FULL_NAMES = {
    "LaserScan": "sensor_msgs/msg/LaserScan",
    "PointCloud2": "sensor_msgs/msg/PointCloud2",
    "VelodyneScan": "velodyne_msgs/msg/VelodyneScan",
    "Image": "sensor_msgs/msg/Image",
    "CompressedImage": "sensor_msgs/msg/CompressedImage",
    "CameraInfo": "sensor_msgs/msg/CameraInfo",
    "Odometry": "nav_msgs/msg/Odometry",
    "Twist": "geometry_msgs/msg/Twist",
    "TwistStamped": "geometry_msgs/msg/TwistStamped",
    "AckermannDrive": "ackermann_msgs/msg/AckermannDrive",
    "AckermannDriveStamped": "ackermann_msgs/msg/AckermannDriveStamped",
    "Float32": "std_msgs/msg/Float32",
    "Float64": "std_msgs/msg/Float64",
} | dict.fromkeys(TF_TYPES, "tf2_msgs/msg/TFMessage")
_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))
VELODYNE_TYPE = "VelodyneScan"


class Measured(NamedTuple):
    reading: Reading
    layers: int | None = None
    time: float | None = None
    """Where the message has a better one than its header's."""


def _with_other_packages(store: Any, stamp: str) -> Any:
    packet = get_types_from_msg(f"{stamp} stamp\nuint8[1206] data", "velodyne_msgs/msg/VelodynePacket")
    scan = get_types_from_msg("std_msgs/Header header\nVelodynePacket[] packets", _FULL_NAMES[VELODYNE_TYPE])
    fields = ("steering_angle", "steering_angle_velocity", "speed", "acceleration", "jerk")
    drive = get_types_from_msg("".join(f"float32 {field}\n" for field in fields), _FULL_NAMES["AckermannDrive"])
    stamped = get_types_from_msg("std_msgs/Header header\nAckermannDrive drive", _FULL_NAMES["AckermannDriveStamped"])
    store.register(packet | scan | drive | stamped)
    return store


@cache
def ros1_decoder() -> Decoder:
    store = _with_other_packages(get_typestore(Stores.ROS1_NOETIC), "time")
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", _FULL_NAMES["TFMessage"]))
    return lambda kind, data: store.deserialize_ros1(data, _FULL_NAMES[kind])


@cache
def ros2_decoder() -> Decoder:
    store = _with_other_packages(get_typestore(Stores.ROS2_HUMBLE), "builtin_interfaces/Time")
    return lambda kind, data: store.deserialize_cdr(
        decompressed("zstd", data, MAX_RECORD_BYTES) if data[: len(ZSTD_MAGIC)] == ZSTD_MAGIC else data,
        _FULL_NAMES[kind],
    )


def stamp_of(header: Any) -> float:
    return float(header.stamp.sec + header.stamp.nanosec / 1e9)


def frame_name(frame_id: str) -> str:
    return frame_id.strip("/")


def pose_of(position: Any, orientation: Any) -> Pose:
    xyz, xyzw = (position.x, position.y, position.z), (orientation.x, orientation.y, orientation.z, orientation.w)
    if not (math.hypot(*xyz) < 1e12 and 0.5 < math.hypot(*xyzw) < 2):
        raise ValueError("its pose is not finite, or its quaternion is not of length 1")
    return from_quaternion(xyz, xyzw)


def _scan(message: Any) -> Measured:
    if not (abs(message.angle_min) < 100 and 0 < abs(message.angle_increment) < 100):
        raise ValueError(f"angle_min is {message.angle_min} and angle_increment {message.angle_increment}")
    nearest = message.range_min if 0 < message.range_min < math.inf else 0.0
    farthest = message.range_max if message.range_max > nearest else math.inf
    return Measured(Scan(message.ranges, message.angle_min, message.angle_increment, nearest, farthest), 1)


def _cloud(message: Any) -> Measured:
    height, width, step = message.height, message.width, message.point_step
    if checked_count(height * width) == 0:
        return Measured(np.empty((0, 3), np.float32))
    fields = {field.name.lower(): field for field in message.fields}
    # Drivers leave row_step at 0, or at the size of the whole cloud.
    rows_fit = width * step <= message.row_step <= (len(message.data) - width * step) / max(height - 1, 1)
    row_step = message.row_step if rows_fit else width * step
    if step == 0 or len(message.data) < (height - 1) * row_step + width * step:
        raise ValueError(f"it has {len(message.data)} bytes for {height} × {width} points of {step} bytes")

    def column(name: str) -> Any:
        field = fields[name]
        if field.datatype not in _FIELD_TYPES or field.offset + int(_FIELD_TYPES[field.datatype][1]) > step:
            raise ValueError(f"its field {name} has an unknown type, or lies outside point_step")
        kind = "<>"[bool(message.is_bigendian)] + _FIELD_TYPES[field.datatype]
        return np.ndarray((height, width), kind, message.data, field.offset, (row_step, step))

    return Measured(*cloud_of(fields, column, (height, width))[:2])


LIDAR_TYPES: dict[str, Callable[[Any], Measured]] = {"LaserScan": _scan, "PointCloud2": _cloud}
"""By type: from a message to its reading, and its number of layers where it says."""
