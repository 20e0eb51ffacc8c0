"""Routes through a lane map, for simulated drives."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..graph import Lane, LaneMap
from ..polylines import Points, distances_to_segments, points_at, stations
from .lines import is_marked

_TRIES, _LEAD_IN, _CHANGE_OVER, _SMOOTHING = 40, 30, 50.0, 2.0


class Way(NamedTuple):
    points: Points
    """A metre apart."""
    lanes: list[Lane]
    """At each point."""


def heading_at(lane: Lane, place: complex) -> float:
    steps = np.diff(lane.centre, axis=0)
    dx, dy = steps[distances_to_segments(np.array([place.real, place.imag]), lane.centre[:-1], steps).argmin()]
    return math.atan2(dy, dx)


def choose_way(lanes: LaneMap, metres: int, random: np.random.Generator) -> Way:
    """Starts on a marked lane, and turns onto one wherever it can. It is shorter only in a map that has no longer."""
    starts = [lane for lane in lanes.lanes.values() if is_marked(lane) and lane.kind == "vehicle"]
    if not starts:
        raise GridfuseError("the map has no lane with a painted marking, so there is nothing to localise against")
    lengths, ways = np.array([stations(lane.centre)[-1] for lane in starts]), []
    for first in random.choice(len(starts), _TRIES, p=lengths / lengths.sum()):
        way = _walk(lanes, starts[first], metres, random)
        if len(way.lanes) > _LEAD_IN and all(map(is_marked, way.lanes[:_LEAD_IN])):
            ways.append(way)
            if len(way.lanes) == metres:
                break
    if not ways:
        raise GridfuseError(f"the map has no marked stretch of {_LEAD_IN} m to start a drive on")
    return max(ways, key=lambda way: len(way.lanes))


def _walk(lanes: LaneMap, lane: Lane, metres: int, random: np.random.Generator) -> Way:
    def leads_to_paint(lane: Lane) -> bool:
        return is_marked(lane) or (lane.junction and any(is_marked(lanes.lanes[name]) for name in lane.successors))

    parts, passed = [], list[Lane]()
    start = random.uniform(0, max(stations(lane.centre)[-1] - _LEAD_IN, 0))
    while True:
        length = stations(lane.centre)[-1]
        along = np.arange(start, length)
        points, here = points_at(lane.centre, along), [lane] * len(along)
        sides = (lane.left_neighbour, lane.may_change_left), (lane.right_neighbour, lane.may_change_right)
        beside = [lanes.lanes[name] for name, may in sides if name and may and lanes.lanes[name].kind == "vehicle"]
        if beside and len(along) > _CHANGE_OVER and random.random() < 0.5:
            lane = beside[random.integers(len(beside))]
            phase = ((along - random.uniform(start, length - _CHANGE_OVER + 1)) / _CHANGE_OVER).clip(0, 1)
            goal = points_at(lane.centre, along * stations(lane.centre)[-1] / length)
            points += (goal - points) * np.sin(phase * np.pi / 2)[:, None] ** 2
            here = [lane if share > 0.5 else old for share, old in zip(phase, here, strict=True)]
        parts.append(points)
        passed += here
        onward = [lanes.lanes[name] for name in lane.successors if lanes.lanes[name].kind == "vehicle"]
        if len(passed) >= metres or not onward or len(parts) > metres:
            return Way(_smoothed(np.concatenate(parts)[:metres]), passed[:metres])
        onward = list(filter(leads_to_paint, onward)) or onward
        lane, start = onward[random.integers(len(onward))], (start - length) % 1


def _smoothed(points: Points) -> Points:
    if len(points) <= _LEAD_IN:
        return points
    bell = np.exp(-0.5 * (np.arange(-6, 7) / _SMOOTHING) ** 2)
    padded = np.pad(points, ((6, 6), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(axis, bell / bell.sum(), "valid") for axis in padded.T])
