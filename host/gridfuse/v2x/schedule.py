"""When a CAM is due (EN 302 637-2, 6.1.3), and which objects go into a CPM (TS 103 324, 6.1.2). Times are in ms."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..results import TrackedObject

SHORTEST, LONGEST = 100, 1000
_HISTORY_EVERY, _PEOPLE_EVERY, _QUICK_CAMS = 500, 500, 3
_MOVED_M, _SPED_M_S, _TURNED = 4.0, 0.5, math.radians(4)
_TYPE_A, _PERSON_M = ("pedestrian", "crowd", "two_wheeler", "misc"), 2.5


class State(NamedTuple):
    time: int
    position: complex
    speed: float
    direction: complex

    def differs_from(self, other: State) -> bool:
        turn = cmath.phase(self.direction * other.direction.conjugate()) if self.direction and other.direction else 0
        moved = abs(self.position - other.position)
        return moved > _MOVED_M or abs(self.speed - other.speed) > _SPED_M_S or abs(turn) > _TURNED


def _is_due(last: float, now: int, gap: int, period: int) -> bool:
    """Scenes come `gap` apart, so a message goes with the last one that is not too late."""
    return now + max(gap, 1) - last > period


class CamSchedule:
    def __init__(self, roadside: bool) -> None:
        self._roadside = roadside
        self._last: State | None = None
        self._history_at = -math.inf
        self._period, self._quick_left = LONGEST, 0

    def is_due(self, state: State, gap: int) -> bool:
        """If it is, it counts as sent."""
        if self._last:
            elapsed = state.time - self._last.time
            if elapsed < (LONGEST if self._roadside else SHORTEST):
                return False
            if state.differs_from(self._last):
                self._period, self._quick_left = min(elapsed, LONGEST), _QUICK_CAMS
            elif _is_due(self._last.time, state.time, gap, self._period if self._quick_left else LONGEST):
                self._quick_left = max(self._quick_left - 1, 0)
            else:
                return False
        self._last = state
        return True

    def takes_history(self, now: int) -> bool:
        due = now - self._history_at >= _HISTORY_EVERY
        self._history_at = now if due else self._history_at
        return due


class CpmSchedule:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._included: dict[int, State] = {}
        self._sent_at = self._sensors_at = -math.inf

    def due(self, objects: Sequence[TrackedObject], now: int, gap: int) -> tuple[list[TrackedObject], bool] | None:
        """The objects to send now, and whether to list the sensors; None if no CPM is due. They count as sent."""
        if now - self._sent_at < SHORTEST:
            return None
        last = self._included = {o.id: self._included[o.id] for o in objects if o.id in self._included}
        people = {thing.id for thing in objects if _is_type_a(thing)}
        all_people = any(_is_due(last[n].time, now, gap, _PEOPLE_EVERY) for n in people if n in last)

        def is_wanted(thing: TrackedObject) -> bool:
            if thing.id not in last:
                return True
            if thing.id in people:
                return all_people
            return _state(thing, now).differs_from(last[thing.id]) or _is_due(last[thing.id].time, now, gap, LONGEST)

        longest_unsent = sorted(filter(is_wanted, objects), key=lambda o: last[o.id].time if o.id in last else 0)
        chosen, sensors = longest_unsent[: self._capacity], _is_due(self._sensors_at, now, gap, LONGEST)
        if not (chosen or sensors):
            return None
        last.update({thing.id: _state(thing, now) for thing in chosen})
        self._sent_at, self._sensors_at = now, now if sensors else self._sensors_at
        return chosen, sensors


def _is_type_a(thing: TrackedObject) -> bool:
    """The standard's Type-A: all but motor vehicles. Until it has a class, whatever is small enough to be a person."""
    return thing.class_name in _TYPE_A if thing.class_name else max(thing.length, thing.width) < _PERSON_M


def _state(thing: TrackedObject, now: int) -> State:
    velocity = complex(thing.vx, thing.vy)
    return State(now, complex(thing.x, thing.y), abs(velocity), velocity if abs(velocity) > _SPED_M_S else 0j)
