"""A frame's returns in the vehicle's frame, as LIDAR odometry needs them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.plan import Plan
from gridfuse_codegen.rig import Sensor

from ...planar import Places
from ...readings import Frame, Motion, Reading, Scan
from ...scan_encoding import as_points, checked_ranges, straightened
from ..cloud_shape import Points
from .outline import thinned

MAX_POINTS = 12_000
"""Of one cloud."""
MAX_PLACES = 700
MAX_HEIGHT = 3.5
MIN_RISE = 0.15
"""Metres above the lowest point of its patch, from which a cloud's point belongs to something upright."""
PATCHES = 512
Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class View:
    cloud: Points
    """From the multi-layer sensors."""
    obstacles: Places
    """From all sensors, one to a cell."""

    @property
    def sample(self) -> Places:
        return np.ascontiguousarray(self.obstacles[:: len(self.obstacles) // MAX_PLACES + 1])


def view_of(frame: Frame, plan: Plan, motion: Motion, cell: float) -> View:
    """`motion` carries the readings of other moments to the frame's time."""
    clouds, flat = [np.empty((0, 3))], [np.empty((0, 3))]
    for sensor, points, _ in returns_of(frame, plan, motion):
        if not sensor.planar:
            clouds.append(points)
            points = points[(rise_of(points, 2 * cell) > MIN_RISE) & (points[:, 2] < MAX_HEIGHT)]
        flat.append(points)
    x, y, _ = np.concatenate(flat).T
    places = x + 1j * y
    return View(np.concatenate(clouds), places[thinned(places, cell)])


def returns_of(frame: Frame, plan: Plan, motion: Motion) -> Iterator[tuple[Sensor, Points, Rows]]:
    """Each sensor's points in the vehicle's frame at the frame's time, and their places in its reading."""
    for sensor in plan.rig.sensors:
        if (reading := frame.readings.get(sensor.name)) is None:
            continue
        points, rows = _returns(reading, sensor, plan, motion)
        if delay := frame.reading_times.get(sensor.name, frame.time) - frame.time:
            places = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * motion[2] * delay) + complex(*motion[:2]) * delay
            points[:, 0], points[:, 1] = places.real, places.imag
        yield sensor, points, rows


def rise_of(points: Points, patch: float) -> Points:
    """Each point's height above the lowest of its patch: it tells the ground from what stands on it, on any slope."""
    x, y, z = points.T
    patches = (x / patch + PATCHES / 2).astype(np.intp) * PATCHES + (y / patch + PATCHES / 2).astype(np.intp)
    patches %= PATCHES**2
    lowest = np.empty(PATCHES**2)
    lowest[patches] = z
    np.minimum.at(lowest, patches, z)
    return np.asarray(z - lowest[patches])


def _returns(reading: Reading, sensor: Sensor, plan: Plan, motion: Motion) -> tuple[Points, Rows]:
    """Without what is out of range, and without the vehicle itself, which would always seem to stand."""
    if isinstance(reading, Scan):
        ranges = checked_ranges(reading, sensor, plan)
        if sensor.spin:
            reading, ranges = straightened(reading, ranges, sensor, motion)
        reading = as_points(reading, ranges, sensor)
    # A step that shares a factor with the number of layers would keep only some of them.
    step = len(reading) // MAX_POINTS + 1
    while math.gcd(step, sensor.layers) > 1:
        step += 1
    points = reading[::step, :3].astype(np.float64)
    squares = np.einsum("ij,ij->i", points, points)
    rows = np.flatnonzero((squares > max(sensor.range[0], 0.01) ** 2) & (squares < sensor.range[1] ** 2))
    mount = np.array(sensor.mount)
    points = points.take(rows, 0) @ mount[:3, :3].T + mount[:3, 3]
    for x_min, x_max, y_min, y_max in sensor.mask:
        x, y, _ = points.T
        outside = (x < x_min) | (x > x_max) | (y < y_min) | (y > y_max)
        points, rows = points[outside], rows[outside]
    return points, rows * step
