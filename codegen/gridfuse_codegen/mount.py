"""Where a LIDAR or a camera sits on the vehicle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

Metres = Annotated[float, Field(ge=-1000, le=1000)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
TO_OPTICAL = ((0.0, -1, 0, 0), (0, 0, -1, 0), (1, 0, 0, 0), (0, 0, 0, 1))
"""From x forward, y left, z up to a camera's x right, y down, z forward."""


def mount_of(position: Sequence[float], rpy_deg: Sequence[float]) -> list[list[float]]:
    """The 4×4 transform to the vehicle: roll about x, then pitch about y, then yaw about z."""
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(a), math.sin(a)) for a in map(math.radians, rpy_deg))
    x, y, z = position
    return [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
        [-sp, cp * sr, cp * cr, z],
        [0.0, 0.0, 0.0, 1.0],
    ]


def to_rpy(pose: Any) -> tuple[float, float, float]:
    """The roll, pitch and yaw of a matrix, in radians."""
    level = math.hypot(pose[0][0], pose[1][0])
    pitch = math.atan2(-pose[2][0], level)
    if level < 1e-6:  # pointing straight up or down, where roll and yaw are the same turn
        return 0.0, pitch, math.atan2(-pose[0][1], pose[1][1])
    return math.atan2(pose[2][1], pose[2][2]), pitch, math.atan2(pose[1][0], pose[0][0])


def mount_keys(mount: Any) -> dict[str, list[float]]:
    """A 4×4 transform as the keys of a rig."""
    return {
        "position": [round(float(row[3]), 4) + 0.0 for row in mount[:3]],
        "rpy_deg": [round(math.degrees(angle), 3) + 0.0 for angle in to_rpy(mount)],
    }
