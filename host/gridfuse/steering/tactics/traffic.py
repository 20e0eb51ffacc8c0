"""Tracked objects against a path, or against a lane that the vehicle means to enter."""

from __future__ import annotations

import cmath
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...object_risk import Footprint
from ...results import TrackedObject
from .lane import Lane
from .paths import Path

_KEEPS_LANE = 0.25  # an object that goes sideways by less than this share of its speed is taken to keep its lane
_FORESIGHT_S, _EARLY_S, _LATE_S = 6.0, 1.0, 3.0


class Mover(NamedTuple):
    """In a lane's coordinates, as along + i·left."""

    id: int
    place: complex
    velocity: complex
    half: complex


def movers_on(lane: Lane, objects: Iterable[TrackedObject]) -> list[Mover]:
    movers = []
    for thing in objects:
        place, facing = lane.beside(complex(thing.x, thing.y))
        velocity, turn = complex(thing.vx, thing.vy) / facing, cmath.rect(0.5, thing.yaw) / facing
        if abs(velocity.imag) < _KEEPS_LANE * abs(velocity):
            velocity, turn = complex(velocity.real), 0.5
        cos, sin = abs(turn.real), abs(turn.imag)
        half = complex(thing.length * cos + thing.width * sin, thing.length * sin + thing.width * cos)
        movers.append(Mover(thing.id, place, velocity, half))
    return movers


def first_crossing(
    lane: Lane, path: Path, speed: float, footprint: Footprint, movers: Iterable[Mover]
) -> tuple[float, int] | None:
    """How far the vehicle can go before it enters the way of something that it would meet, and that thing's id."""
    back, front, right, left = footprint
    distances = np.arange(0, min(path.length, speed * _FORESIGHT_S), path.step)
    along, aside = lane.locate((path.places + (back + front) / 2 * path.facings)[: len(distances)])
    turns = (path.facings[: len(distances)] / lane.origin.facing * np.exp(-1j * along * lane.curvature)) / 2
    cos, sin = np.abs(turns.real), np.abs(turns.imag)
    half_along, half_aside = (front - back) * cos + (left - right) * sin, (front - back) * sin + (left - right) * cos
    places, halves = along + 1j * aside, half_along + 1j * half_aside
    nearly_now = np.maximum(distances / speed + np.linspace(-_EARLY_S, _LATE_S, 16)[:, None], 0)
    any_time = np.linspace(0, _FORESIGHT_S + _LATE_S, 40)[:, None]

    def meets(mover: Mover, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        apart, reach = mover.place + mover.velocity * times - places, halves + mover.half
        return np.asarray(((abs(apart.real) < reach.real) & (abs(apart.imag) < reach.imag)).any(axis=0))

    entries = []
    for mover in movers:
        if (mover.velocity.imag or mover.velocity.real < 0) and (met := meets(mover, nearly_now)).any():
            entry = int((met | meets(mover, any_time)).argmax())
            # Already in the way of something that is not ahead, it had better get on.
            if entry or ((mover.place - places[0]) / turns[0]).real > 0:
                entries.append((float(distances[entry]), mover.id))
    return min(entries, default=None)


def in_the_way(
    movers: Iterable[Mover], left: float, width: float, footprint: Footprint, speed: float, seconds: float
) -> int | None:
    """The id of something in the lane at `left` that comes within a second's travel of the vehicle in `seconds`.

    The vehicle is at the origin of the coordinates, and keeps its speed.
    """
    back, front = footprint[:2]
    for mover in movers:
        now, later = mover.place, mover.place + (mover.velocity - speed) * seconds
        reach = width / 4 + mover.half.imag
        if min(now.imag, later.imag) < left + reach and max(now.imag, later.imag) > left - reach:
            behind = back - mover.half.real - max(mover.velocity.real, 0)
            if max(now.real, later.real) > behind and min(now.real, later.real) < front + mover.half.real + speed:
                return mover.id
    return None
