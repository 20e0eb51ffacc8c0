"""Seeded winding roads of any length, which know where on them a vehicle is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from .motion import State
from .paint import Surface
from .raycast import Floats
from .road_kinds import KINDS, RoadKind
from .road_layout import COS, CURVATURE, LEFT, RIGHT, SIN, STRETCH, X, Y, cover, project

MAX_LENGTH = 2e6
RUN_OUT = 150
"""A road goes on this far before station 0 and past its length, so that no camera sees it end."""
_FURTHEST_HEADING = 0.8  # a road keeps making way along its own x, so it never crosses itself
_EASING, _TAPER = 25, 15


class Place(NamedTuple):
    """Where something is on a road. Lengths are in metres, angles in radians, and left is positive."""

    station: float
    offset: float
    """From the middle of lane 0, the rightmost."""
    lane: int
    lane_offset: float
    """From the middle of `lane`."""
    heading_error: float
    curvature: float
    """The road's."""
    lane_width: float
    right_edge: float
    left_edge: float
    """The offsets at which the road's surface ends."""
    kind: RoadKind


class Road:
    """Station 0 is at `start`. Bends have a radius of `tightest` or more, and the first `straight` metres have none.

    `changes` are (station, kind) pairs. `closed` says whether it ends dead at station 0, and at `length`.
    """

    def __init__(
        self,
        kind: str | RoadKind = "lined",
        seed: int = 0,
        length: float = 1000.0,
        *,
        tightest: float = 80.0,
        straight: float = 0.0,
        changes: Sequence[tuple[float, str | RoadKind]] = (),
        start: tuple[float, float, float] = (0.0, 0.0, 0.0),
        closed: tuple[bool, bool] = (False, False),
    ) -> None:
        if not (1 <= length <= MAX_LENGTH and tightest >= 10):
            raise GridfuseError(f"a road is 1 m to {MAX_LENGTH / 1000:.0f} km long, with no radius under 10 m")
        stations, kinds = zip((-math.inf, kind), *sorted(changes, key=lambda change: change[0]), strict=True)
        self.length, self.kinds = length, [kind_named(each) for each in kinds]
        self._lead = 0 if closed[0] else RUN_OUT
        self._frame = float(start[0]), float(start[1]), math.cos(start[2]), math.sin(start[2])
        self._yaw = start[2]
        rows = self._lead + math.ceil(length) + (0 if closed[1] else RUN_OUT) + 1
        self._line = line = np.empty((rows, 8))
        line[:, CURVATURE] = _bends(np.random.default_rng([seed, 0]), rows, tightest, self._lead + min(straight, rows))
        headings = line[:, CURVATURE].cumsum() - line[:, CURVATURE] / 2
        line[:, COS], line[:, SIN] = np.cos(headings), np.sin(headings)
        points = np.append(0, np.exp(0.5j * (headings[1:] + headings[:-1])).cumsum()) - self._lead
        line[:, X], line[:, Y] = points.real, points.imag
        line[:, STRETCH] = stretches = np.searchsorted(stations, np.arange(rows) - self._lead, "right") - 1
        line[:, RIGHT], line[:, LEFT] = _edges(np.random.default_rng([seed, 1]), self.kinds, stretches)
        self._rows_by_x = np.searchsorted(line[:, X], np.arange(line[0, X], line[-1, X])).astype(np.int32)
        self._looks = np.array([(k.lanes, k.lane_width, k.wear, k.ragged, bool(k.patches)) for k in self.kinds], float)
        self.surfaces: Sequence[Surface] = [
            surface or k.surface for k in self.kinds for surface in (k.verge, k.patches, k.surface, k.tracks, k.marking)
        ]

    def at(self, x: Floats, y: Floats) -> NDArray[np.int64]:
        """A road is a `Paint`."""
        self.lay(x, y, 0, found := np.empty(len(x), np.int64))
        return found

    def lay(self, x: Floats, y: Floats, first: int, found: NDArray[np.int64]) -> None:
        cover(x, y, self._frame, self._line, self._rows_by_x, self._looks, first, found)

    def locate(self, x: float, y: float, yaw: float = 0.0) -> Place:
        east, north, cos, sin = self._frame
        x, y = (x - east) * cos + (y - north) * sin, (y - north) * cos - (x - east) * sin
        along, offset = project(self._line, self._rows_by_x, x, y)
        row, beyond = self._row(along)
        kind = self.kinds[int(row[STRETCH])]
        lane = min(max(round(offset / kind.lane_width), 0), kind.lanes - 1)
        error = math.remainder(yaw - self._heading(row, beyond), math.tau)
        width = kind.lane_width if kind.marking else row[LEFT] - row[RIGHT]
        in_lane = lane, offset - lane * kind.lane_width
        return Place(along - self._lead, offset, *in_lane, error, row[CURVATURE], width, row[RIGHT], row[LEFT], kind)

    def pose(self, station: float, offset: float = 0.0) -> tuple[float, float, float]:
        """x, y and the road's heading in the world: `Still(*road.pose(80))` stands in lane 0."""
        row, beyond = self._row(station + self._lead)
        aside = offset + (row[CURVATURE] * beyond**2 / 2 if abs(beyond) < 1 else 0.0)
        x, y = row[X] + beyond * row[COS] - aside * row[SIN], row[Y] + beyond * row[SIN] + aside * row[COS]
        east, north, cos, sin = self._frame
        return east + x * cos - y * sin, north + x * sin + y * cos, self._heading(row, beyond)

    def covers(self, place: Place, offset: float) -> bool:
        """Whether there is road at this offset, abreast of the place."""
        return place.right_edge <= offset <= place.left_edge and 0 <= place.station + self._lead <= len(self._line) - 1

    def branch(
        self, station: float, angle: float, kind: str | RoadKind | None = None, seed: int = 0, *, crossing: bool = False
    ) -> Road:
        """A side road of 400 m that leaves lane 0 at an angle, left if positive. A crossing goes on behind as well."""
        x, y, heading = self.pose(station)
        kind = kind or self.locate(x, y).kind
        return Road(kind, seed, 400.0, straight=40.0, start=(x, y, heading + angle), closed=(not crossing, False))

    def _row(self, along: float) -> tuple[list[float], float]:
        number = min(max(round(along), 0), len(self._line) - 1)
        return self._line[number].tolist(), along - number

    def _heading(self, row: list[float], beyond: float) -> float:
        return self._yaw + math.atan2(row[SIN], row[COS]) + row[CURVATURE] * min(max(beyond, -1), 1)


class Roads:
    """A `Paint` of several roads. The verges are the first one's."""

    def __init__(self, roads: Sequence[Road]) -> None:
        self.roads = roads
        self.surfaces = [surface for road in roads for surface in road.surfaces]

    def at(self, x: Floats, y: Floats) -> NDArray[np.int64]:
        found, first = np.empty(len(x), np.int64), 0
        for road in self.roads:
            road.lay(x, y, first, found)
            first += len(road.surfaces)
        return found


class Along:
    """A trajectory that keeps to one offset of a road."""

    def __init__(self, road: Road, station: float, speed: float, offset: float = 0.0) -> None:
        self._road, self._station, self._speed, self._offset = road, station, speed, offset

    def at(self, time: float) -> State:
        x, y, yaw = self._road.pose(self._station + self._speed * time, self._offset)
        vx, vy = self._speed * math.cos(yaw), self._speed * math.sin(yaw)
        return State(x, y, yaw + math.pi * (self._speed < 0), vx, vy, abs(self._speed) * time)


def kind_named(kind: str | RoadKind) -> RoadKind:
    if isinstance(kind, str) and kind not in KINDS:
        raise GridfuseError(f"there is no kind of road called {kind!r}; the kinds are {', '.join(KINDS)}")
    return KINDS[kind] if isinstance(kind, str) else kind


def _bends(random: np.random.Generator, rows: int, tightest: float, straight: float) -> Floats:
    """The curvature at each metre: arcs and straights, eased into each other."""
    curvatures, row, heading = np.zeros(rows), math.ceil(straight), 0.0
    while row < rows:
        length, curvature = int(random.integers(40, 140)), random.uniform(-1, 1) * (random.random() > 0.2) / tightest
        if abs(heading + curvature * length) > _FURTHEST_HEADING:
            curvature = -math.copysign(curvature, heading)
            length = min(length, int((_FURTHEST_HEADING + abs(heading)) / abs(curvature)))
        curvatures[row : row + length] = curvature
        row, heading = row + length, heading + curvature * length
    return np.convolve(curvatures, np.full(_EASING, 1 / _EASING))[:rows]


def _edges(
    random: np.random.Generator, kinds: Sequence[RoadKind], stretches: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    rows = len(stretches)
    sizes = np.array([(k.lane_width / 2 + k.shoulder, (k.lanes - 1) * k.lane_width, k.swell / 2) for k in kinds])
    padded = np.pad(sizes[stretches].T, ((0, 0), (_TAPER - 1, 0)), "edge")
    half, more_lanes, swell = (np.convolve(size, np.full(_TAPER, 1 / _TAPER), "valid") for size in padded)
    half += swell * np.interp(np.arange(rows) / 60, np.arange(rows // 60 + 2), random.uniform(-1, 1, rows // 60 + 2))
    return -half, half + more_lanes
