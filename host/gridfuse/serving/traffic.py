"""A simulated street that goes on for ever, for trying a box without its sensor."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..readings import Frame
from ..sim import Body, Drive, Simulation, State, Still, World, models
from ..sim.world import Model

PREFIX = "sim:"
LAP_S, MOST_FRAMES = 12.0, 150
"""One lap is simulated beforehand and then repeated, so that the simulator's time is not taken for the box's."""
_SECONDS_BUSY_AND_EMPTY = {"busy": (1, 0), "empty": (0, 1), "traffic": (5 * LAP_S, 2 * LAP_S)}


class _Passing:
    """Goes by once a lap. With a speed too low for that, it walks a circle."""

    def __init__(self, y: float, speed: float, phase: float, lap_s: float) -> None:
        self._y, self._speed, self._phase, self._lap_s = y, speed, phase, lap_s

    def at(self, time: float) -> State:
        share, speed, length = (time / self._lap_s + self._phase) % 1, self._speed, self._speed * self._lap_s
        if abs(speed) > 3:
            return State((share - 0.5) * length, self._y, math.pi * (speed < 0), speed, 0.0, abs(speed) * time)
        yaw, radius = math.tau * share, length / math.tau
        x, y = 30 * self._phase - 15 + radius * math.sin(yaw), self._y - radius * math.cos(yaw)
        return State(x, y, yaw, speed * math.cos(yaw), speed * math.sin(yaw), speed * time)


def street() -> list[Body]:
    """What stands still. The box is at the origin, beside a road that runs along x."""
    places: list[tuple[Model, float, float]] = [
        *((models.building(18, 10, 9), x, y) for x in (-33, -11, 11, 33) for y in (-14, 26)),
        *((models.tree(), x, -3) for x in (-17, 9, 25)),
        *((models.car(), x, 12.5) for x in (-21, 4, 16)),
    ]
    return [Body(model, Still(x, y)) for model, x, y in places]


def _road_users(lap_s: float) -> list[Body]:
    ways: list[tuple[Model, float, float, tuple[float, ...]]] = [
        (models.car(), 5.5, 9.0, (0.0, 0.3, 0.55)),
        (models.van(), 9.0, -8.0, (0.2, 0.7)),
        (models.cyclist(), 3.0, 6.5, (0.1, 0.8)),
        (models.pedestrian(), 17.0, 1.3, (0.15, 0.5)),
        (models.pedestrian(), -5.0, 1.3, (0.3, 0.6)),
    ]
    return [Body(model, _Passing(y, speed, phase, lap_s)) for model, y, speed, phases in ways for phase in phases]


class Traffic:
    """A Source. `sim:traffic` is busy and empty by turns."""

    frame_count = None

    def __init__(self, name: str, rig: Rig) -> None:
        if (seconds := _SECONDS_BUSY_AND_EMPTY.get(name.lower().removeprefix(PREFIX))) is None:
            known = ", ".join(PREFIX + kind for kind in _SECONDS_BUSY_AND_EMPTY)
            raise GridfuseError(f"{name}: the simulated streets are {known}")
        self.rig, self._rate, self._seconds = rig, max(sensor.rate_hz for sensor in rig.sensors), seconds
        self.notes: list[str] = []
        lap_s = min(LAP_S, MOST_FRAMES / self._rate)
        self._busy = self._lap([*street(), *_road_users(lap_s)], lap_s) if seconds[0] else []
        self._empty = self._lap(street(), lap_s / 2) if seconds[1] else []

    def frames(self) -> Iterator[Frame]:
        start = time.time()
        for number in count():
            elapsed = number / self._rate
            lap = self._busy if elapsed % sum(self._seconds) < self._seconds[0] else self._empty
            yield replace(lap[number % len(lap)], time=start + elapsed)

    def _lap(self, bodies: list[Body], seconds: float) -> list[Frame]:
        return list(Simulation(self.rig, Drive(World(bodies), duration=seconds)).frames())
