"""The height of the ground, and how a thing rests on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..readings import Pose
from ..sources.transforms import from_rpy
from .motion import State

_WAVES = 6


@dataclass(frozen=True)
class Ground:
    """The sum of a plane, a profile along x and gentle waves. Rays see it sampled at every whole metre."""

    slope: tuple[float, float] = (0.0, 0.0)
    """Rise over run along x and y."""
    profile: Sequence[tuple[float, float]] = ((0.0, 0.0),)
    """(x, height) pairs joined by ramps; level beyond the ends."""
    unevenness: float = 0.0
    """The standard deviation of the waves, in metres. They are 8 to 40 m long."""
    seed: int = 0

    @cached_property
    def _waves(self) -> NDArray[np.float64]:
        random = np.random.default_rng(self.seed)
        lengths = random.uniform(8, 40, _WAVES)
        directions, phases = random.uniform(0, math.tau, (2, _WAVES))
        amplitudes = lengths * self.unevenness / np.sqrt(np.sum(lengths**2) / 2)
        numbers = math.tau / lengths
        return np.array([numbers * np.cos(directions), numbers * np.sin(directions), phases, amplitudes])

    @cached_property
    def level(self) -> bool:
        """Whether the height is 0 everywhere."""
        return not (any(self.slope) or self.unevenness or any(height for _, height in self.profile))

    def height(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        x, y = np.asarray(x, float), np.asarray(y, float)
        along_x, along_y, phases, amplitudes = self._waves
        waves = np.sin(x[..., None] * along_x + y[..., None] * along_y + phases) @ amplitudes if self.unevenness else 0
        knots, levels = zip(*self.profile, strict=True)
        return np.asarray(self.slope[0] * x + self.slope[1] * y + np.interp(x, knots, levels) + waves)

    def resting_pose(self, state: State, length: float, width: float, upright: bool = False) -> Pose:
        """The pose of a thing that touches the ground at its front, back and sides."""
        cos, sin = math.cos(state.yaw), math.sin(state.yaw)
        if upright or self.level:
            return from_rpy((state.x, state.y, float(self.height(state.x, state.y))), yaw=state.yaw)
        along, across = np.array([[length, -length, 0, 0], [0, 0, width, -width]]) / 2
        x, y = state.x + along * cos - across * sin, state.y + along * sin + across * cos
        front, back, left, right = self.height(x, y).tolist()
        pitch = math.atan2(back - front, length)
        roll = math.atan2((left - right) * math.cos(pitch), width)
        return from_rpy((state.x, state.y, (front + back) / 2), roll, pitch, state.yaw)
