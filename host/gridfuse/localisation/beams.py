"""The beams of a frame that the filter weighs, and their class probabilities."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.plan import Plan

from ..planar import Places
from ..readings import Frame, Motion, Reading, Scan
from ..sources.cloud_shape import Points
from ..sources.motion.outline import thinned
from ..sources.motion.view import MIN_RISE, Rows, returns_of, rise_of
from .field import Field
from .likelihood import Beams

MAX_BEAMS = 360
_SECTORS = 180
_PATCH = 0.3
Probabilities = NDArray[np.float64]
Recognise = Callable[[Frame, Points], Probabilities | None]
"""Gives the class probabilities of points in the vehicle's frame."""


class BadProbabilities(GridfuseError):
    def __init__(self, sensor: str, rule: str) -> None:
        super().__init__(f"the class probabilities of {sensor} must be {rule}")
        self.sensor = sensor


def beams_of(
    frame: Frame,
    plan: Plan,
    field: Field,
    motion: Motion,
    given: Mapping[str, ArrayLike],
    recognise: Recognise | None = None,
) -> Beams:
    """`given` holds the user's own classes, by sensor. They take the place of `recognise`."""
    classes, (bottom, top) = len(field.world.classes), plan.rig.grid.height_band
    parts, layered, own = [np.empty((0, 3))], [np.empty(0, bool)], [np.empty((0, classes))]
    for sensor, points, rows in returns_of(frame, plan, motion):
        keep = np.hypot(points[:, 0], points[:, 1]) < field.reach
        if not sensor.planar:
            rise = rise_of(points, _PATCH)
            keep &= (rise > MIN_RISE) & (points[:, 2] < top + bottom)
        parts.append(points[keep])
        layered.append(np.full(len(parts[-1]), not sensor.planar))
        if sensor.name in given:
            own.append(_own(given[sensor.name], frame.readings[sensor.name], rows[keep], classes, sensor.name))
        elif given:
            own.append(np.full((len(parts[-1]), classes), 1 / classes))
    points = np.concatenate(parts)
    ends = points[:, 0] + 1j * points[:, 1]

    chosen = spread_out(ends, field.sigma)
    in_front = ~np.concatenate(layered)[chosen]
    if not in_front.all():
        sectors, ranges = (np.angle(ends) * (_SECTORS / math.tau) % _SECTORS).astype(int) % _SECTORS, np.abs(ends)
        nearest = np.full(_SECTORS, np.inf)
        np.minimum.at(nearest, sectors, ranges)
        in_front |= ranges[chosen] < nearest[sectors[chosen]] + 3 * field.sigma
    if given:
        return Beams(ends[chosen], in_front, np.concatenate(own)[chosen])
    return Beams(ends[chosen], in_front, recognise(frame, points[chosen]) if recognise else None)


def spread_out(ends: Places, cell: float, most: int = MAX_BEAMS) -> Rows:
    """Chooses one beam to a cell, so that a wall at arm's length does not outvote the rest."""
    chosen = thinned(ends, cell)
    return np.asarray(chosen[np.linspace(0, len(chosen) - 1, min(most, len(chosen))).astype(int)])


def _own(given: ArrayLike, reading: Reading, rows: Rows, classes: int, sensor: str) -> Probabilities:
    count = np.size(reading.ranges) if isinstance(reading, Scan) else len(reading)
    table = np.asarray(given)
    if table.shape != (count, classes) or table.dtype.kind not in "fiub":
        raise BadProbabilities(
            sensor,
            f"{count} × {classes} numbers, a row for each beam or point "
            f"and a column for each of the map's classes, not {' × '.join(map(str, table.shape))} of {table.dtype}",
        )
    table = table[rows].astype(np.float64)
    if not (np.isfinite(table) & (table >= 0)).all():
        raise BadProbabilities(sensor, "finite and not negative; are they logits?")
    table[~table.any(axis=1)] = 1
    return np.asarray(table / table.sum(axis=1, keepdims=True))
