"""Geometry of lines given as N×2 arrays of metres."""

from __future__ import annotations

import math
from itertools import pairwise, starmap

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
    return _at(line, stations(line), np.asarray(distances, float))


def _at(line: Points, along: Points, wanted: Points) -> Points:
    points = np.empty((*wanted.shape, 2))
    points[..., 0], points[..., 1] = np.interp(wanted, along, line[:, 0]), np.interp(wanted, along, line[:, 1])
    return points


def stretch(line: Points, start: float, end: float) -> Points:
    """The part between two distances along it."""
    along = stations(line)
    first, last = points_at(line, [start, end])
    return np.vstack([first, line[(along > start) & (along < end)], last])


def without_repeats(line: Points) -> Points:
    steps, kept = line[1:] - line[:-1], np.ones(len(line), bool)
    kept[1:] = np.hypot(steps[:, 0], steps[:, 1]) > _SAME_PLACE
    return line[kept]


def between(left: Points, right: Points) -> Points:
    """The centre line. Lines of as many points pair them in order; others pair equal shares of their lengths."""
    if len(left) != len(right):
        on_left, on_right = stations(left), stations(right)
        shares = np.concatenate([along / (along[-1] or 1) for along in (on_left, on_right)]).round(3)
        shares = np.array(sorted(set(shares.tolist())))
        left, right = _at(left, on_left, shares * on_left[-1]), _at(right, on_right, shares * on_right[-1])
    return without_repeats((left + right) / 2)


def distances_to_segments(point: Points, starts: Points, steps: Points) -> Points:
    offsets = point - starts
    shares = (offsets * steps).sum(-1) / np.maximum((steps * steps).sum(-1), 1e-12)
    gaps = offsets - shares.clip(0, 1)[..., None] * steps
    return np.asarray(np.hypot(gaps[..., 0], gaps[..., 1]))


def _segments(line: Points) -> list[tuple[complex, complex]]:
    """Starts and steps, as x + iy. Most lines have so few points that arrays take several times as long."""
    return [(start, end - start) for start, end in pairwise(starmap(complex, line.tolist())) if end != start]


def middle_of(line: Points) -> complex:
    """Halfway along it."""
    segments = _segments(line)
    rest = sum(abs(step) for _, step in segments) / 2
    for start, step in segments:
        if rest < abs(step):
            return start + step * (rest / abs(step))
        rest -= abs(step)
    return complex(*line[-1])


def side_of(line: Points, place: complex) -> float:
    """Above 0 for a place on the left of the line."""
    least, side = math.inf, 0.0
    for start, step in _segments(line):
        seen = (place - start) / step
        if (gap := abs((seen - min(max(seen.real, 0.0), 1.0)) * step)) < least:
            least, side = gap, seen.imag
    return side


def as_places(points: Points) -> NDArray[np.complex128]:
    """x + iy, from pairs along the last axis."""
    return np.asarray(points[..., 0] + 1j * points[..., 1])
