"""The ROS 2 messages that describe a camera and carry its pictures, packed as ros_messages packs the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.mount import TO_OPTICAL

from ..sources.transforms import to_quaternion
from . import ros_messages
from .ros_messages import VEHICLE_FRAME, Cdr, Stamp

CAMERA_FRAME = "camera_"
CAMERA_INFO = "sensor_msgs/CameraInfo"
_INFO_FIELDS = (
    "std_msgs/Header header; uint32 height; uint32 width; string distortion_model; float64[] d; float64[9] k; "
    "float64[9] r; float64[12] p; uint32 binning_x; uint32 binning_y; sensor_msgs/RegionOfInterest roi; "
    f"{'=' * 80}; MSG: sensor_msgs/RegionOfInterest; "
    "uint32 x_offset; uint32 y_offset; uint32 height; uint32 width; bool do_rectify; "
    f"{'=' * 80}; MSG: std_msgs/Header; "
)


def definition(message_type: str) -> str:
    if message_type == CAMERA_INFO:
        return _INFO_FIELDS.replace("; ", "\n") + ros_messages.definition("std_msgs/Header")
    return ros_messages.definition(message_type)


def optical_frames(stamp: Stamp, cameras: Sequence[Camera]) -> bytes:
    message = Cdr()
    message.words("I", len(cameras))
    for number, camera in enumerate(cameras):
        transform = camera.mount @ np.transpose(TO_OPTICAL)
        message.header(stamp, VEHICLE_FRAME)
        message.string(f"{CAMERA_FRAME}{number}")
        message.doubles(*camera.position, *to_quaternion(transform))
    return bytes(message)


def camera_info(stamp: Stamp, number: int, camera: Camera) -> bytes:
    (fx, fy), (cx, cy) = camera.focal, camera.centre
    pinhole = ("rational_polynomial", 8) if any(camera.coefficients[5:]) else ("plumb_bob", 5)
    model, count = ("equidistant", 4) if camera.lens == "fisheye" else pinhole
    message = Cdr()
    message.header(stamp, f"{CAMERA_FRAME}{number}")
    message.words("II", camera.size[1], camera.size[0])
    message.string(model)
    message.words("I", count)
    message.doubles(*camera.coefficients[:count], fx, 0, cx, 0, fy, cy, 0, 0, 1, *np.eye(3).flat)
    message.doubles(fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0)
    message.words("25x")  # no binning and no region of interest
    return bytes(message)


def compressed_image(stamp: Stamp, number: int, kind: str, content: bytes) -> bytes:
    message = Cdr()
    message.header(stamp, f"{CAMERA_FRAME}{number}")
    message.string(kind)
    message.words("I", len(content))
    return bytes(message) + content
