"""Geometry of lines given as N×2 arrays of metres."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

Points = NDArray[np.float64]
_SAME_PLACE = 1e-4


def stations(line: Points) -> Points:
    """How far along the line each of its points is."""
    steps = line[1:] - line[:-1]
    along = np.zeros(len(line))
    np.hypot(steps[:, 0], steps[:, 1]).cumsum(out=along[1:])
    return along


def points_at(line: Points, distances: ArrayLike) -> Points:
    """Past its ends, the ends."""
    along, wanted = stations(line), np.asarray(distances, float)
    return np.stack([np.interp(wanted, along, line[:, 0]), np.interp(wanted, along, line[:, 1])], axis=-1)


def stretch(line: Points, start: float, end: float) -> Points:
    """The part between two distances along it."""
    along = stations(line)
    first, last = points_at(line, [start, end])
    return np.vstack([first, line[(along > start) & (along < end)], last])


def without_repeats(line: Points) -> Points:
    return line[np.diff(stations(line), prepend=-1.0) > _SAME_PLACE]


def between(left: Points, right: Points) -> Points:
    """The centre line. Lines of as many points pair them in order; others pair equal shares of their lengths."""
    if len(left) != len(right):
        on_left, on_right = stations(left), stations(right)
        shares = np.unique(np.concatenate([along / (along[-1] or 1) for along in (on_left, on_right)]).round(3))
        left, right = points_at(left, shares * on_left[-1]), points_at(right, shares * on_right[-1])
    return without_repeats((left + right) / 2)


def distances_to_segments(point: Points, starts: Points, steps: Points) -> Points:
    offsets = point - starts
    shares = (offsets * steps).sum(-1) / np.maximum((steps * steps).sum(-1), 1e-12)
    gaps = offsets - shares.clip(0, 1)[..., None] * steps
    return np.asarray(np.hypot(gaps[..., 0], gaps[..., 1]))


def side_of(line: Points, point: Points) -> float:
    """Above 0 for a point on the left of the line."""
    steps = np.diff(line, axis=0)
    nearest = distances_to_segments(point, line[:-1], steps).argmin()
    (dx, dy), (x, y) = steps[nearest], point - line[nearest]
    return float(dx * y - dy * x)


def as_places(points: Points) -> NDArray[np.complex128]:
    """x + iy, from pairs along the last axis."""
    return np.asarray(points[..., 0] + 1j * points[..., 1])
