"""Builds a drive from a seed, keeping bodies out of each other's way."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from . import models
from .ground import Ground
from .motion import Still, Trajectory
from .paint import Paint, Strips
from .simulation import Drive
from .world import Body, Model, World

_TIME_STEP = 0.2
_UNDERFOOT = ("pavement", "grass")
_OVERHEAD = 2.0


class Stage:
    def __init__(self, random: np.random.Generator, duration: float) -> None:
        self.random, self.duration = random, duration
        self.parameters: dict[str, float] = {}
        self.ground = Ground()
        self.paint: Paint = Strips()
        self.vehicle: Trajectory = Still()
        self.pitching = 0.0
        self.bodies: list[Body] = []
        self._times = np.arange(0, duration + _TIME_STEP, _TIME_STEP).tolist()
        self._claims = np.empty((0, 3, len(self._times)), complex)

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def draw(self, name: str, low: float, high: float) -> float:
        """A random number that is listed among the scenario's parameters."""
        self.parameters[name] = round(self.between(low, high), 3)
        return self.parameters[name]

    def side(self) -> int:
        return 1 if self.random.random() < 0.5 else -1

    def spaced(self, start: float, end: float, least: float, most: float) -> Iterator[float]:
        position = start + self.between(0, least)
        while position < end:
            yield position
            position += self.between(least, most)

    def drive_along(self, trajectory: Trajectory) -> None:
        """Set the sensors' vehicle going. Call it before adding bodies."""
        self.vehicle = trajectory
        self._claims = np.vstack([self._claims, self._claim(models.box(6.0, 2.2, 1.5), trajectory)])

    def add(self, model: Model, trajectory: Trajectory, may_collide: bool = False) -> bool:
        """Add a body, unless it would at some time overlap the vehicle or an earlier body and may not."""
        if model.kind not in _UNDERFOOT:
            claim = self._claim(model, trajectory)
            if not may_collide and (_unseparated(claim, self._claims) & _unseparated(self._claims, claim)).any():
                return False
            self._claims = np.vstack([self._claims, claim])
        self.bodies.append(Body(model, trajectory))
        return True

    def drive(self, heading: float = 0.0) -> Drive:
        return Drive(World(self.bodies, self.ground, self.paint), self.vehicle, self.duration, self.pitching, heading)

    def car(self) -> Model:
        return models.car(self.between(3.6, 4.9), self.between(1.6, 1.9), self.between(1.35, 1.7))

    def van(self) -> Model:
        return models.van(self.between(4.6, 6.2), self.between(1.85, 2.05), self.between(1.9, 2.6))

    def car_or_van(self) -> Model:
        return self.van() if self.random.random() < 0.2 else self.car()

    def cyclist(self) -> Model:
        return models.cyclist(self.between(1.55, 1.85))

    def pedestrian(self) -> Model:
        return models.pedestrian(self.between(1.5, 1.9))

    def tree(self) -> Model:
        return models.tree(self.between(2.5, 6), self.between(_OVERHEAD, 3.5))

    def _claim(self, model: Model, trajectory: Trajectory) -> NDArray[np.complex128]:
        """Over time, as complex numbers: the footprint's centre, its heading, and its half length and width."""
        length, width, _ = Model("", [shape for shape in model.shapes if shape.base[2] < _OVERHEAD]).size
        states = [trajectory.at(time) for time in ([0.0] if isinstance(trajectory, Still) else self._times)]
        claim = np.empty((1, 3, len(self._times)), complex)
        claim[0, 0] = [complex(state.x, state.y) for state in states]
        claim[0, 1] = [complex(math.cos(state.yaw), math.sin(state.yaw)) for state in states]
        claim[0, 2] = complex(length, width) / 2 - (1e-6 + 1e-6j)  # strips that only touch do not overlap
        return claim


def _unseparated(one: NDArray[np.complex128], other: NDArray[np.complex128]) -> NDArray[np.bool_]:
    """Whether the rectangles overlap along both of `one`'s axes."""
    offset, turn = (other[:, 0] - one[:, 0]) * one[:, 1].conj(), other[:, 1] * one[:, 1].conj()
    cos, sin, own, theirs = np.abs(turn.real), np.abs(turn.imag), one[:, 2], other[:, 2]
    along = np.abs(offset.real) < own.real + theirs.real * cos + theirs.imag * sin
    across = np.abs(offset.imag) < own.imag + theirs.real * sin + theirs.imag * cos
    return np.asarray(along & across)
