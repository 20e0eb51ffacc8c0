"""Turns a frame in world coordinates into the small integers that the edge takes."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import records
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.plan import SUBCELLS, Plan

from . import scan_encoding
from .edge_data import EdgeCloud, EdgeFrame, EdgeScan
from .ego_motion import STANDING, advanced, heading_of
from .links.local import LocalLink
from .readings import Frame, Motion, Pose, Reading, Scan

MAX_COORDINATE = 1e9
_IDENTITY = np.eye(4)
Origin = tuple[int, int]
"""The world column and row of a grid's cell [0, 0]."""


def checked_pose(pose: Any) -> Pose:
    """A copy of a rigid 4×4 or 3×4 transform, as 4×4."""
    matrix = _IDENTITY.copy()
    if pose is None:
        return matrix
    try:
        given = np.asarray(pose, np.float64)
    except (TypeError, ValueError) as error:
        raise GridfuseError(f"a pose must be a 4×4 matrix of numbers: {error}") from None
    if given.shape not in ((4, 4), (3, 4)):
        raise GridfuseError(f"a pose must be a 4×4 matrix, not one of shape {given.shape}")
    matrix[: len(given)] = given
    (a, b, c, x), (d, e, f, y), (g, h, i, z), last = matrix.tolist()
    if not abs(x) + abs(y) + abs(z) < MAX_COORDINATE:
        raise GridfuseError(f"a pose's position must be finite and within {MAX_COORDINATE:g} m, not {[x, y, z]}")
    if not abs(last[0]) + abs(last[1]) + abs(last[2]) + abs(last[3] - 1) < 1e-6:
        raise GridfuseError(f"a pose's last row must be [0, 0, 0, 1], not {last}; is it transposed?")
    unit = abs(a * a + b * b + c * c - 1) + abs(d * d + e * e + f * f - 1) + abs(a * d + b * e + c * f)
    if not unit + abs(b * f - c * e - g) + abs(c * d - a * f - h) + abs(a * e - b * d - i) < 6e-3:
        raise GridfuseError(f"a pose must be rigid, but this is not a rotation: {matrix[:3, :3].tolist()}")
    return matrix


def _wrapped(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


class FrameEncoder:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._per_metre = SUBCELLS / plan.rig.grid.resolution
        self._max_points = plan.max_points

    def encode(self, frame: Frame, pose: Pose, time_us: int = 0, motion: Motion = STANDING) -> tuple[EdgeFrame, Origin]:
        """`pose` is the frame's, checked."""
        x, y = self._position(pose)
        origin = (x + 128) // SUBCELLS - self._plan.width // 2, (y + 128) // SUBCELLS - self._plan.height // 2
        header = records.FRAME.codec.pack(
            time_us % 2**32,
            _wrapped(origin[0]),
            _wrapped(origin[1]),
            x - origin[0] * SUBCELLS,
            y - origin[1] * SUBCELLS,
            round(heading_of(pose) / math.tau * 2**32) % 2**32,
            *[round(rate * 1000) for rate in motion],
        )
        if not hasattr(frame.readings, "items"):
            name = self._plan.rig.sensors[0].name
            raise GridfuseError(f"readings are a dict by sensor name, such as {{{name!r}: points}}")
        readings = []
        for name, reading in frame.readings.items():
            number = self._plan.rig.sensor_number(name)
            try:
                taken_at = checked_pose(frame.reading_poses[name]) if name in frame.reading_poses else pose
                readings.append(self._reading(number, reading, taken_at, origin, motion))
            except GridfuseError as error:
                raise GridfuseError(f"sensor {name!r}: {error}") from None
        return EdgeFrame(header, tuple(readings)), origin

    def _position(self, pose: Pose) -> tuple[int, int]:
        return round(pose.item(0, 3) * self._per_metre), round(pose.item(1, 3) * self._per_metre)

    def _pose_record(self, number: int, pose: Pose, origin: Origin) -> bytes:
        rows = pose[:2, :3].tolist()
        mount = self._plan.rig.sensors[number].position
        place = [world - cell * SUBCELLS for world, cell in zip(self._position(pose), origin, strict=True)]
        for row, vehicle, side in zip(rows, place, self._plan.rig.grid.size, strict=True):
            offset = (row[0] * mount[0] + row[1] * mount[1] + row[2] * mount[2]) * self._per_metre
            if not SUBCELLS / 2 <= vehicle + offset < (side - 0.5) * SUBCELLS:
                raise GridfuseError("at this pose it lies outside the frame's grid; enlarge grid.size")
        return records.POSE.codec.pack(*place, *[round(entry * 16384) for entry in rows[0] + rows[1]])

    def _reading(
        self, number: int, reading: Reading, taken_at: Pose, origin: Origin, motion: Motion
    ) -> EdgeScan | EdgeCloud:
        pose = self._pose_record(number, taken_at, origin)
        if not isinstance(reading, Scan):
            return EdgeCloud(number, pose, self._points(reading))
        sensor = self._plan.rig.sensors[number]
        ranges = scan_encoding.checked_ranges(reading, sensor, self._plan)
        if not scan_encoding.fits_beams(ranges, sensor, self._plan):
            return EdgeCloud(number, pose, scan_encoding.as_points(reading, ranges, sensor))
        if sensor.spin:
            delay = sensor.middle_delay(reading.angle_increment * ranges.shape[1] / math.tau)
            pose = self._pose_record(number, advanced(taken_at, motion, delay), origin)
            reading, ranges = scan_encoding.straightened(reading, ranges, sensor, motion)
        beams = scan_encoding.pack_beams(
            reading, ranges, sensor, self._plan, lambda points: self._local.heights(EdgeCloud(number, pose, points))
        )
        return EdgeScan(number, pose, scan_encoding.shape_record(reading, ranges), beams)

    def _points(self, reading: Any) -> NDArray[np.float32]:
        try:
            points = np.asarray(reading)
            if points.dtype != np.float32 or not (points.flags.c_contiguous and points.flags.aligned):
                with np.errstate(over="ignore"):
                    points = points.astype(np.float32, order="C")
        except (TypeError, ValueError) as error:
            raise GridfuseError(f"a reading is an N×3 or N×4 array of numbers, or a Scan: {error}") from None
        if points.size == 0:
            return points.reshape(0, 3)
        if points.ndim != 2 or points.shape[1] not in (3, 4):
            raise GridfuseError(f"a reading is an N×3 or N×4 array, or a Scan, not an array of shape {points.shape}")
        if len(points) > self._max_points:
            raise GridfuseError(
                f"the cloud has {len(points)} points, but the edge has room for {self._max_points}; "
                "raise `layers` or `beams` in the rig"
            )
        return points

    @cached_property
    def _local(self) -> LocalLink:
        """Finds the ground for layered scans, whichever link carries them."""
        return LocalLink(self._plan.rig, tracking=False)
