"""A particle filter over position and heading. It knows nothing of maps: an observation is a function that weighs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..sources.motion.outline import Placement
from . import kernels
from .likelihood import Weigh

_WILD_EVERY, _WILD_FACTOR = 8, 4.0
"""Every eighth particle moves with four times the noise, in case a wheel slipped."""
_SETTLE_ROUNDS, _SETTLE_SHRINK = 6, 0.6


@dataclass(frozen=True)
class MotionNoise:
    """Standard deviations for one frame's step."""

    metres: float = 0.005
    metres_per_metre: float = 0.05
    radians: float = 0.001
    radians_per_radian: float = 0.08
    radians_per_metre: float = 0.004


class Estimate(NamedTuple):
    pose: Placement
    spread: float
    """The particles' root mean square distance from it, in metres."""
    heading_spread: float


class ParticleFilter:
    def __init__(self, pose: Placement, count: int, random: np.random.Generator, noise: MotionNoise) -> None:
        self.places, self.headings = np.full(count, pose.shift, complex), np.full(count, pose.yaw, float)
        self._weights, self._random, self._noise = np.full(count, 1 / count), random, noise

    def move(self, step: Placement) -> None:
        """`step` is in the vehicle's frame before it."""
        noise, distance = self._noise, abs(step.shift)
        self.places += step.shift * np.exp(1j * self.headings)
        self.headings += step.yaw
        turn = noise.radians + noise.radians_per_radian * abs(step.yaw) + noise.radians_per_metre * distance
        self.scatter(noise.metres + noise.metres_per_metre * distance, turn, _WILD_FACTOR)

    def scatter(self, metres: float, radians: float, wild: float = 1.0) -> None:
        draws = self._random.standard_normal((3, len(self.places)))
        draws[:, ::_WILD_EVERY] *= wild
        self.places += metres * (draws[0] + 1j * draws[1])
        self.headings += radians * draws[2]

    def observe(self, weigh: Weigh) -> Estimate:
        """The estimate is taken before resampling, which only adds noise."""
        logs = weigh(self.places, self.headings)
        weights = self._weights * np.exp(logs - logs.max()) + 1e-300
        self._weights = weights / weights.sum()
        estimate = self.estimate()
        if self._weights @ self._weights > 2 / len(weights):
            self.resample(len(weights))
        return estimate

    def settle(self, weigh: Weigh, metres: float, radians: float) -> Estimate:
        """Closes in on the best pose nearby, which one draw of so wide a spread would miss."""
        for scale in _SETTLE_SHRINK ** np.arange(_SETTLE_ROUNDS):
            self.scatter(metres * scale, radians * scale)
            estimate = self.observe(weigh)
        return estimate

    def resample(self, count: int) -> None:
        picks = kernels.resampled(self._weights, count, self._random.random())
        self.places, self.headings, self._weights = self.places[picks], self.headings[picks], np.full(count, 1 / count)

    def estimate(self) -> Estimate:
        # Headings are never wrapped, and all descend from one, so they average as plain numbers.
        place, heading = complex(self.places @ self._weights), float(self.headings @ self._weights)
        spread, heading_spread = (
            math.sqrt(np.abs(offsets) ** 2 @ self._weights)
            for offsets in (self.places - place, self.headings - heading)
        )
        return Estimate(Placement(place, math.remainder(heading, math.tau)), spread, heading_spread)
