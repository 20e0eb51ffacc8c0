"""Rigid transforms, as 4×4 float64 matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from gridfuse_codegen.mount import TO_OPTICAL
from gridfuse_codegen.mount import to_rpy as to_rpy

from ..readings import Pose

SENSOR_TO_OPTICAL: Pose = np.array(TO_OPTICAL)


def inverse(pose: Pose) -> Pose:
    result = np.eye(4)
    result[:3, :3] = pose[:3, :3].T
    result[:3, 3] = -pose[:3, :3].T @ pose[:3, 3]
    return result


def from_quaternion(position: Sequence[float], xyzw: Sequence[float]) -> Pose:
    x, y, z, w = xyzw
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position[0]],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position[1]],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def to_quaternion(pose: Pose) -> list[float]:
    """(x, y, z, w). Each row below is the quaternion times one of its parts; the longest is the most exact."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.asarray(pose)[:3, :3].tolist()
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    longest = max(rows, key=lambda row: math.hypot(*row))
    length = math.copysign(math.hypot(*longest), longest[3])
    return [part / length for part in longest]


def from_rpy(position: Sequence[float], roll: float = 0.0, pitch: float = 0.0, yaw: float = 0.0) -> Pose:
    """Roll about x, then pitch about y, then yaw about z, in radians."""
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(angle / 2), math.sin(angle / 2)) for angle in (roll, pitch, yaw))
    x, y = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
    z, w = cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
    return from_quaternion(position, (x, y, z, w))


def between(start: Pose, end: Pose, share: float) -> Pose:
    """The pose `share` of the way, at a steady speed and rate of turn. Outside 0 to 1 it extrapolates."""
    turn = start[:3, :3].T @ end[:3, :3]
    axis = np.array([turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1]]) / 2
    sine = math.hypot(*axis)
    half = math.atan2(sine, (turn.trace() - 1) / 2) * share / 2
    result = start.copy()
    if sine > 1e-12:
        result = start @ from_quaternion((0, 0, 0), (*(axis * (math.sin(half) / sine)), math.cos(half)))
    result[:3, 3] = start[:3, 3] + share * (end[:3, 3] - start[:3, 3])
    return result
