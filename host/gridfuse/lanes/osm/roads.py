"""A road from one junction to the next, and its lanes."""

from __future__ import annotations

import cmath
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from ..graph import Lane, Marking, MarkingType
from ..polylines import Points, stations, stretch
from .sections import BACKWARD, FORWARD, SHOULDER, Section, Slot

_MAX_SETBACK, _CORNER, _JOINT, _TAPER = 15.0, 2.0, 2.0, 12.0
"""Metres by which lanes end before a node: at most, beyond a crossing road, and where one road only goes on."""


def as_points(places: NDArray[np.complex128]) -> Points:
    return np.ascontiguousarray(places).view(np.float64).reshape(*places.shape, 2)


class Road:
    """Places and directions are complex numbers, x + iy."""

    lines: NDArray[np.complex128]
    """After `lay_out`: the left edge, each boundary, the right edge."""

    def __init__(self, way: int, part: int, section: Section, places: list[complex]) -> None:
        self.way, self.name, self.section, self._places = way, f"{way}/{part}", section, places
        self._along = [0.0, *accumulate(abs(b - a) for a, b in pairwise(places))]
        self.length = self._along[-1]
        self.start, self.end = Arm(self, FORWARD), Arm(self, BACKWARD)

    def at(self, distance: float) -> complex:
        after = min(max(bisect_left(self._along, distance), 1), len(self._along) - 1)
        share = (distance - self._along[after - 1]) / (self._along[after] - self._along[after - 1])
        return self._places[after - 1] + (self._places[after] - self._places[after - 1]) * share

    def lay_out(self) -> None:
        shrink = min(1.0, 0.9 * self.length / (self.start.setback + self.end.setback or 1))
        first, last = self.start.setback * shrink, self.length - self.end.setback * shrink
        inner = self._places[bisect_right(self._along, first + 0.1) : bisect_left(self._along, last - 0.1)]
        places = [self.at(first), *inner, self.at(last)]
        offsets, markings = self.section.offsets, self.section.markings
        left, right = (SHOULDER * (markings[side] != "edge") for side in (0, -1))
        offsets = [offsets[0] + left, *offsets, offsets[-1] - right]
        while True:
            steps = [b - a for a, b in pairwise(places)]
            ways = [step / abs(step) if step else 1 for step in steps]
            sums = [a + b for a, b in pairwise([ways[0], *ways, ways[-1]])]
            mitres = [2j * both / max(abs(both) ** 2, 1) for both in sums]
            # Inside a tight bend a boundary would run backwards, so such a bend loses a point.
            shortening = [((a - b) / way).real for (a, b), way in zip(pairwise(mitres), ways, strict=True)]
            folds = [
                k for k, by in enumerate(shortening) if max(by * offsets[0], by * offsets[-1]) > 0.9 * abs(steps[k])
            ]
            if not folds or len(places) == 2:
                break
            del places[max(folds[0], 1)]
        self.lines = np.array(places) + np.outer(offsets, mitres)
        self.start.outward, self.end.outward = ways[0], -ways[-1]

    def lane_id(self, way: int, number: int) -> str:
        return f"{self.name}/{'f' if way == FORWARD else 'b'}{number + 1}"

    def markings(self) -> Iterator[Marking]:
        first, *inner, last = self.section.markings
        kinds: list[MarkingType] = ["edge", "none" if first == "edge" else first, *inner]
        kinds += ["none" if last == "edge" else last, "edge"]
        for number, (line, kind) in enumerate(zip(as_points(self.lines), kinds, strict=True)):
            if kind == "none":
                continue
            if number in self.start.hidden or number in self.end.hidden:
                start, end = self.start.hidden.get(number, 0), stations(line)[-1] - self.end.hidden.get(number, 0)
                if end - start > 0.5:
                    yield Marking(stretch(line, start, end), kind)
            else:
                yield Marking(line, kind)

    def lanes(self) -> Iterator[Lane]:
        lines = as_points(self.lines[1:-1])
        for way, slots in self.section.slots.items():
            for number, slot in enumerate(slots):
                left, right = lines[slot.left, ::way], lines[slot.right, ::way]
                yield Lane(
                    self.lane_id(way, number),
                    (left + right) / 2,
                    left,
                    right,
                    left_neighbour=self.lane_id(way, number - 1),
                    right_neighbour=self.lane_id(way, number + 1),
                    may_change_left=slot.may_change_left,
                    may_change_right=slot.may_change_right,
                    left_marking=self.section.markings[slot.left],
                    right_marking=self.section.markings[slot.right],
                    kind=slot.kind,
                    speed_limit=self.section.speed_limits[way],
                )


@dataclass(eq=False)
class Arm:
    """One end of a road, seen from the node there."""

    road: Road
    leaving_way: int
    setback: float = 0.0
    outward: complex = 1
    """Where its lanes end, the direction away from the node."""
    hidden: dict[int, float] = field(default_factory=dict)
    """For some of the road's lines, the metres at this end that lie on another road."""

    @property
    def leaving(self) -> list[Slot]:
        return self.road.section.slots[self.leaving_way]

    @property
    def arriving(self) -> list[Slot]:
        return self.road.section.slots[-self.leaving_way]

    @property
    def bearing(self) -> float:
        """Of its first metres."""
        road, reach = self.road, min(self.road.length / 2, 10.0)
        near, far = (0, reach) if self.leaving_way == FORWARD else (road.length, road.length - reach)
        return cmath.phase(road.at(far) - road.at(near))

    def boundary(self, number: int) -> complex:
        return complex(self.road.lines[number + 1, 0 if self.leaving_way == FORWARD else -1])

    def outer(self, on_left: bool) -> int:
        """The number of the outermost boundary on one side, looking outward."""
        return 0 if on_left == (self.leaving_way == FORWARD) else len(self.road.section.offsets) - 1

    def edge(self, on_left: bool) -> complex:
        outer = self.outer(on_left)
        return self.boundary(outer + 1 if outer else -1)


def set_back(arms: Sequence[Arm]) -> None:
    """Ends the lanes of each arm where they are clear of the others."""
    if len(arms) == 1:
        return
    halves = [max(map(abs, arm.road.section.offsets)) for arm in arms]
    bearings = [arm.bearing for arm in arms]
    for own, arm in enumerate(arms):
        needs = [_JOINT]
        for other in set(range(len(arms))) - {own}:
            angle = abs(math.remainder(bearings[own] - bearings[other], math.tau))
            sin, cos = max(math.sin(angle), 0.01), math.cos(angle)
            needs.append(_CORNER + ((halves[other] + halves[own] * cos) / sin if cos > 0 else halves[other] * sin))
            if cos < -0.8 and arm.road.section.rank > 2 and abs(halves[own] - halves[other]) > 0.7:
                needs.append(_TAPER if arms[other].road.section.rank > 2 else 0)
        arm.setback = min(max(needs), _MAX_SETBACK)
