"""The lane graph that every kind of map is read into. Lines are N×2 arrays of metres, N ≥ 2."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from .georeference import Georeference
from .index import LineIndex
from .polylines import Points

MarkingType = Literal["solid", "dashed", "double", "edge", "none"]
"""`edge` is where the road ends, at a kerb or a verge: not paint. `none` is a boundary with nothing known to see."""
LaneKind = Literal["vehicle", "bus", "bicycle"]


@dataclass(frozen=True, eq=False)
class Lane:
    """Its lines run the way of its traffic. Its neighbours are lanes beside it that run the same way."""

    id: str
    centre: Points
    left: Points
    right: Points
    successors: tuple[str, ...] = ()
    predecessors: tuple[str, ...] = ()
    left_neighbour: str | None = None
    right_neighbour: str | None = None
    may_change_left: bool = False
    may_change_right: bool = False
    left_marking: MarkingType = "none"
    right_marking: MarkingType = "none"
    kind: LaneKind = "vehicle"
    junction: bool = False
    """Leads through a junction. Only OpenStreetMap and Argoverse 2 tell."""
    speed_limit: float | None = None
    """m/s"""

    @property
    def width(self) -> float:
        """At its wider end."""
        return max(math.dist(self.left[end], self.right[end]) for end in (0, -1))


@dataclass(frozen=True, eq=False)
class Marking:
    """A line that two lanes share is listed once."""

    points: Points
    type: MarkingType


class LaneMap:
    name = "the lane map"
    """For messages."""

    def __init__(
        self, lanes: Iterable[Lane], markings: Iterable[Marking] = (), georeference: Georeference | None = None
    ) -> None:
        self._lanes, self._markings = {lane.id: lane for lane in lanes}, tuple(markings)
        self.georeference = georeference

    @property
    def lanes(self) -> Mapping[str, Lane]:
        return self._lanes

    @property
    def markings(self) -> Sequence[Marking]:
        return self._markings

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        """The least x and y, then the greatest. Zeros for an empty map."""
        lines = [line for lane in self.lanes.values() for line in (lane.left, lane.right)]
        points = np.concatenate(lines + [marking.points for marking in self.markings] or [np.zeros((1, 2))])
        (west, south), (east, north) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return west, south, east, north

    def near(self, x: float, y: float, radius: float) -> LaneMap:
        """The lanes and markings that come within `radius` of the point, each whole.

        A lane counts from half its width off its centre. It may name successors and neighbours that are left out.
        """
        check_circle(x, y, radius)
        lanes, of_lanes, of_markings = self._indices
        return LaneMap(
            [lanes[number] for number in of_lanes.near(x, y, radius)],
            [self.markings[number] for number in of_markings.near(x, y, radius)],
            self.georeference,
        )

    @cached_property
    def _indices(self) -> tuple[list[Lane], LineIndex, LineIndex]:
        lanes = list(self.lanes.values())
        try:
            of_lanes = LineIndex([lane.centre for lane in lanes], [lane.width / 2 for lane in lanes])
            return lanes, of_lanes, LineIndex([marking.points for marking in self.markings])
        except GridfuseError as error:
            raise GridfuseError(f"{self.name}: {error}") from None


def check_circle(x: float, y: float, radius: float) -> None:
    if not (math.isfinite(x + y) and radius >= 0):
        raise GridfuseError(f"a map query needs a finite place and a radius from 0, not ({x}, {y}) and {radius}")


def linked(lanes: Iterable[Lane]) -> list[Lane]:
    """Files state a link at either end or at both, and name lanes that they lack. This makes the graph whole."""
    known = {lane.id: lane for lane in lanes if len(lane.centre) > 1}
    links = [(lane.id, after) for lane in known.values() for after in lane.successors]
    links += [(before, lane.id) for lane in known.values() for before in lane.predecessors]
    following, preceding = defaultdict(list), defaultdict(list)
    for before, after in dict.fromkeys(links):
        if before in known and after in known:
            following[before].append(after)
            preceding[after].append(before)
    return [
        replace(
            lane,
            successors=tuple(following[lane.id]),
            predecessors=tuple(preceding[lane.id]),
            left_neighbour=lane.left_neighbour if lane.left_neighbour in known else None,
            right_neighbour=lane.right_neighbour if lane.right_neighbour in known else None,
            may_change_left=lane.may_change_left and lane.left_neighbour in known,
            may_change_right=lane.may_change_right and lane.right_neighbour in known,
        )
        for lane in known.values()
    ]


def markings_of(lanes: Iterable[Lane]) -> list[Marking]:
    """The lanes' visible boundaries, each once."""
    found: dict[frozenset[tuple[float, ...]], Marking] = {}
    for lane in lanes:
        for points, kind in ((lane.left, lane.left_marking), (lane.right, lane.right_marking)):
            if kind != "none":
                found.setdefault(frozenset(map(tuple, points.round(2).tolist())), Marking(points, kind))
    return list(found.values())
