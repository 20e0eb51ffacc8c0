"""A map's markings as arrays of segments, and as evenly spaced samples."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..graph import Marking
from ..polylines import Points, points_at, stations, without_repeats
from .top_view import Floats, Places

SOLID, DASHED, EDGE = range(3)
SPACING = 1.0
_KINDS = {"solid": SOLID, "double": SOLID, "dashed": DASHED, "edge": EDGE}


def as_places(points: Points) -> Places:
    return np.asarray(points[:, 0] + 1j * points[:, 1])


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
