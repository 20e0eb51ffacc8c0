"""A lane map with notes: which network to use, how fast to go, and where to turn, change lane or stop."""

from __future__ import annotations

import cmath
import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.settings import ANY_CASE, Settings, read_table, validate

from ..lanes import Lane, LaneMap, open_lane_map
from ..lanes.polylines import as_places, distances_to_segments, points_at, stations
from .advice import Advice, Turn
from .views import View, pursue

HORIZON = 150.0
"""How many metres ahead notes are heeded."""
DECELERATION = 2.0
"""In m/s², for slowing ahead of a note."""
_EARLY, _OVERSHOT = 1.0, 10.0  # a speed is reached short of its place, and a stop still holds some way past it
_LOOKAHEAD_WIDTHS = 2.5
_OFF_LANE, _SAME_WAY = 1.0, math.radians(60)
_Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]


class Note(Settings):
    """On a lane, a stop or a turn is at its end and the rest holds along it. At a place, it holds within `radius`."""

    lane: str | None = Field(default=None, coerce_numbers_to_str=True, examples=['lane = "45"'])
    at: tuple[_Coordinate, _Coordinate] | None = Field(default=None, examples=["at = [120.0, -8.0] (metres)"])
    radius: float = Field(default=20.0, gt=0, le=1e6, examples=["radius = 20.0 (metres)"])
    heading_deg: float | None = Field(default=None, ge=-360, le=360, examples=["heading_deg = 90.0"])
    """Of a place: it holds only for a vehicle that heads within 60° of this."""
    network: str | None = Field(default=None, min_length=1, examples=['network = "dirt"'])
    speed: float | None = Field(default=None, gt=0, le=100, examples=["speed = 8.0 (m/s)"])
    stop: bool = False
    by_map: bool = False
    """Where no network is confident, steer along the map's lane instead of stopping."""
    turn_deg: float | None = Field(
        default=None, ge=-360, le=360, examples=["turn_deg = 90.0 (the heading to leave at)"]
    )
    change: Annotated[Literal["left", "right"], ANY_CASE] | None = Field(default=None, examples=['change = "left"'])

    @model_validator(mode="after")
    def _complete(self) -> Note:
        if (self.lane is None) == (self.at is None):
            raise ValueError("give either `lane` or `at`")
        if self.lane is not None and self.model_fields_set & {"radius", "heading_deg"}:
            raise ValueError("`radius` and `heading_deg` go with `at`, not with `lane`")
        if not (self.network or self.speed or self.stop or self.change or self.by_map) and self.turn_deg is None:
            raise ValueError("says nothing; give `network`, `speed`, `stop`, `turn_deg`, `change` or `by_map`")
        return self


class _Notes(Settings):
    note: tuple[Note, ...] = ()


class _Reached(NamedTuple):
    """A note, as the vehicle finds it. The distances are in metres."""

    note: Note
    to_start: float
    """0 where it already holds."""
    to_point: float
    point: complex


class AnnotatedMap:
    """Where notes disagree, the lowest speed and the nearest stop or turn count, and otherwise the later note."""

    def __init__(self, notes: Sequence[Note], lane_map: LaneMap | None = None, origin: str = "the notes") -> None:
        self.notes, self.lane_map, self._origin = tuple(notes), lane_map, origin
        self._on_lane: dict[str, list[int]] = {}
        for number, note in enumerate(notes):
            if lane_map is None and (note.lane is not None or note.by_map):
                raise self._mistake(number, f"`{'by_map' if note.by_map else 'lane'}` needs a lane map")
            if lane_map and note.lane is not None:
                self._check_lane(number, note, lane_map)
                self._on_lane.setdefault(note.lane, []).append(number)
        self._places = np.array([complex(*note.at or (math.inf,)) for note in notes])
        self._reaches = np.array([note.radius + HORIZON for note in notes])

    def check_networks(self, names: Collection[str]) -> None:
        for number, note in enumerate(self.notes):
            if note.network and note.network not in names:
                raise self._mistake(
                    number, f"there is no network called {note.network!r}; there are {', '.join(names)}"
                )

    def advice(self, x: float, y: float, yaw: float) -> Advice:
        """For a vehicle at this pose in the map's frame."""
        if not math.isfinite(x + y + yaw):
            raise GridfuseError(f"the map needs a finite pose, not ({x}, {y}) heading {yaw}")
        found, speeds = dict(self._places_near(complex(x, y), yaw)), [math.inf]
        route = list(self._route(x, y, yaw))
        for lane, to_start, to_end in reversed(route):
            end = complex(*lane.centre[-1])
            found |= {n: _Reached(self.notes[n], to_start, to_end, end) for n in self._on_lane.get(lane.id, ())}
            speeds.append(_approach(lane.speed_limit or math.inf, to_start))
        reached = [found[number] for number in sorted(found)]
        holding = [each.note for each in reversed(reached) if each.to_start == 0]
        pending = [each for each in reached if each.to_point > -_OVERSHOT]
        stop_in = min((max(each.to_point, 0.0) for each in pending if each.note.stop), default=math.inf)
        speeds += [_approach(each.note.speed, each.to_start) for each in reached if each.note.speed]
        turns = [
            Turn(point.real, point.imag, math.radians(note.turn_deg), distance)
            for note, to_start, distance, point in pending
            if note.turn_deg is not None and (note.lane or to_start == 0)
        ]
        return Advice(
            next((note.network for note in holding if note.network), None),
            min(*speeds, _approach(0.0, stop_in)),
            stop_in,
            min(turns, key=lambda turn: turn.distance, default=None),
            next((note.change for note in holding if note.change), None),
            _along(route, View(y, yaw, x)) if any(note.by_map for note in holding) else None,
        )

    def _places_near(self, here: complex, yaw: float) -> Iterator[tuple[int, _Reached]]:
        for number in np.flatnonzero(np.abs(self._places - here) < self._reaches).tolist():
            note, place = self.notes[number], complex(self._places[number])
            seen = (place - here) * cmath.rect(1, -yaw)
            coming = seen.real > 0 and abs(seen.imag) < note.radius
            same_way = note.heading_deg is None or _angle(math.radians(note.heading_deg) - yaw) < _SAME_WAY
            if same_way and (coming or abs(seen) <= note.radius):
                yield number, _Reached(note, max(abs(seen) - note.radius, 0.0), seen.real, place)

    def _route(self, x: float, y: float, yaw: float) -> Iterator[tuple[Lane, float, float]]:
        """The lanes from here on, each with the metres to its start and end. It goes straight on unless noted."""
        if self.lane_map is None:
            return
        fits = [(*_fit(lane, x, y, yaw), lane) for lane in self.lane_map.near(x, y, _OFF_LANE).lanes.values()]
        misfit, along, lane = min(fits, key=lambda fit: fit[0], default=(math.inf, 0.0, None))
        covered, passed = -along, set()
        if lane is None or misfit == math.inf:
            return
        if len(lane.predecessors) == 1 and (before := self.lane_map.lanes.get(lane.predecessors[0])):
            yield before, math.inf, covered  # for a stop or a turn that has only just been passed
        while lane and covered < HORIZON and lane.id not in passed:
            length = float(stations(lane.centre)[-1])
            yield lane, max(covered, 0.0), covered + length
            passed.add(lane.id)
            covered, lane = covered + length, self._after(lane, self.lane_map)

    def _after(self, lane: Lane, lane_map: LaneMap) -> Lane | None:
        turns = [self.notes[number].turn_deg for number in self._on_lane.get(lane.id, ())]
        heading = next((math.radians(turn) for turn in turns if turn is not None), _last_heading(lane))
        following = (lane_map.lanes[name] for name in lane.successors if name in lane_map.lanes)
        return min(following, key=lambda after: _angle(_last_heading(after) - heading), default=None)

    def _check_lane(self, number: int, note: Note, lane_map: LaneMap) -> None:
        if (lane := lane_map.lanes.get(str(note.lane))) is None:
            raise self._mistake(number, f"the map has no lane {note.lane!r}")
        if note.change and not (lane.may_change_left if note.change == "left" else lane.may_change_right):
            raise self._mistake(number, f"the map allows no change to the {note.change} from lane {note.lane!r}")

    def _mistake(self, number: int, cause: str) -> GridfuseError:
        return GridfuseError(f"{self._origin}: note[{number}]: {cause}")


def open_annotated_map(notes: str | Path, lane_map: str | Path | None = None) -> AnnotatedMap:
    """From a TOML file of [[note]] tables, and any map that `open_lane_map` reads."""
    return AnnotatedMap(open_notes(notes), open_lane_map(lane_map) if lane_map else None, str(notes))


def open_notes(file: str | Path) -> Sequence[Note]:
    return validate(_Notes, read_table(Path(file)), str(file)).note


def _along(route: Sequence[tuple[Lane, float, float]], vehicle: View) -> float | None:
    """The curvature toward the middle of the route, a little way on. None where the route ends before that."""
    for lane, _, to_end in route:
        if (spare := to_end - _LOOKAHEAD_WIDTHS * route[0][0].width) >= 0:
            return pursue(vehicle.from_vehicle(complex(*points_at(lane.centre[::-1], spare))))
    return None


def _approach(speed: float, distance: float) -> float:
    return math.sqrt(speed * speed + 2 * DECELERATION * max(distance - _EARLY, 0.0))


def _angle(difference: float) -> float:
    return abs(math.remainder(difference, math.tau))


def _last_heading(lane: Lane) -> float:
    return cmath.phase(complex(*(lane.centre[-1] - lane.centre[-2])))


def _fit(lane: Lane, x: float, y: float, yaw: float) -> tuple[float, float]:
    """How badly a pose fits the lane, inf if it heads another way; and how far along the lane it is."""
    steps = np.diff(lane.centre, axis=0)
    gaps = distances_to_segments(np.array([x, y]), lane.centre[:-1], steps)
    nearest = int(gaps.argmin())
    heading = cmath.phase(complex(as_places(steps[nearest])))
    beyond = ((complex(x, y) - complex(*lane.centre[nearest])) * cmath.rect(1, -heading)).real
    turned = _angle(heading - yaw)
    misfit = float(gaps[nearest]) + lane.width * turned if turned < _SAME_WAY else math.inf
    return misfit, float(stations(lane.centre)[nearest]) + beyond
