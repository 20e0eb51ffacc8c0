"""A map's markings as arrays of segments, and as evenly spaced samples."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...planar import Places
from ..graph import Lane, LaneMap, Marking
from ..polylines import Points, as_places, distances_to_segments, points_at, side_of, stations, without_repeats
from .top_view import Floats

SOLID, DASHED, EDGE = range(3)
SPACING = 1.0
_PAINT = ("solid", "dashed", "double")
_KINDS = {"solid": SOLID, "double": SOLID, "dashed": DASHED, "edge": EDGE}


def is_marked(lane: Lane) -> bool:
    return not lane.junction and (lane.left_marking in _PAINT or lane.right_marking in _PAINT)


def lanes_beside(lanes: LaneMap, place: complex, turn: complex, reach: float) -> list[tuple[float, Lane]]:
    """Those that run along the unit `turn`, nearest first, each with how far `place` is left of its centre."""
    point, found = np.array([place.real, place.imag]), []
    for lane in lanes.near(place.real, place.imag, reach).lanes.values():
        steps = np.diff(lane.centre, axis=0)
        distances = distances_to_segments(point, lane.centre[:-1], steps)
        if (complex(*steps[distances.argmin()]) / turn).real > 0:
            found.append((math.copysign(distances.min(), side_of(lane.centre, complex(*point))), lane))
    return sorted(found, key=lambda each: abs(each[0]))


class Pieces(NamedTuple):
    middles: Places
    units: Places
    halves: Floats
    """Of their lengths."""
    kinds: NDArray[np.intp]

    @staticmethod
    def of(lines: Iterable[tuple[Points, int]]) -> Pieces:
        parts = [(np.zeros(0, complex), np.zeros(0, complex), np.zeros(0), np.zeros(0, np.intp))]
        for points, kind in lines:
            corners = as_places(without_repeats(points))
            steps = np.diff(corners)
            parts.append((corners[1:] - steps / 2, steps / abs(steps), abs(steps) / 2, np.full(len(steps), kind)))
        return Pieces(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> Pieces:
        return Pieces(self.middles[chosen], self.units[chosen], self.halves[chosen], self.kinds[chosen])

    def around(self, place: complex, radius: float) -> Pieces:
        return self.where(np.abs(self.middles - place) < radius + self.halves)

    def seen_from(self, place: complex, turn: complex) -> Pieces:
        """In the frame of a vehicle that faces along the unit `turn`."""
        return Pieces((self.middles - place) / turn, self.units / turn, self.halves, self.kinds)


class Lines(NamedTuple):
    paint: Pieces
    samples: Pieces
    """Of paint and of road edges."""

    @staticmethod
    def of(markings: Iterable[Marking]) -> Lines:
        lines = [(marking.points, _KINDS[marking.type]) for marking in markings if marking.type in _KINDS]
        even = ((points_at(line, np.arange(0, stations(line)[-1] + SPACING / 2, SPACING)), k) for line, k in lines)
        return Lines(Pieces.of(line for line in lines if line[1] != EDGE), Pieces.of(even))
