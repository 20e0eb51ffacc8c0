"""A particle filter over position and heading. It knows nothing of maps: an observation is a function that weighs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..planar import Places
from ..sources.motion.outline import Placement
from . import kernels
from .kernels import Floats
from .likelihood import Weigh

_WILD_EVERY, _WILD_FACTOR = 8, 3.0
"""Every eighth particle moves with three times the noise, in case a wheel slipped."""
_SCALE_DRIFT = 0.1
_SETTLING = tuple(zip(np.geomspace(0.03, 1, 8), np.geomspace(1, 0.15, 8), strict=True))
"""For each round, the likelihood's exponent and the size of a move."""


@dataclass(frozen=True)
class MotionNoise:
    """Standard deviations for one frame's step."""

    metres: float = 0.006
    metres_per_metre: float = 0.04
    radians: float = 0.004
    radians_per_radian: float = 0.2
    radians_per_metre: float = 0.004
    scale: float = 0.02
    """Of the odometry's scale, which each particle has a guess at."""


class Estimate(NamedTuple):
    pose: Placement
    spread: float
    """The particles' root mean square distance from it, in metres."""
    heading_spread: float


class ParticleFilter:
    def __init__(self, pose: Placement, count: int, random: np.random.Generator, noise: MotionNoise) -> None:
        self.places, self.headings = np.full(count, pose.shift, complex), np.full(count, pose.yaw, float)
        self._scales = 1 + noise.scale * random.standard_normal(count)
        self._weights, self._random, self._noise = np.full(count, 1 / count), random, noise

    def move(self, step: Placement) -> None:
        """`step` is in the vehicle's frame before it."""
        noise, distance = self._noise, abs(step.shift)
        draws = self._random.standard_normal((4, len(self.places)))
        self._scales += _SCALE_DRIFT * noise.scale * math.sqrt(distance) * draws[3]
        self.places += step.shift * self._scales * np.exp(1j * self.headings)
        self.headings += step.yaw
        turn = noise.radians + noise.radians_per_radian * abs(step.yaw) + noise.radians_per_metre * distance
        draws[:3, ::_WILD_EVERY] *= _WILD_FACTOR
        self.places += (noise.metres + noise.metres_per_metre * distance) * (draws[0] + 1j * draws[1])
        self.headings += turn * draws[2]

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
        """The first observation, of a pose with these standard deviations.

        One draw of so wide a spread would miss a sharp peak. So the likelihood is brought in by degrees, with
        Metropolis moves between, which leave the particles spread wherever the frame leaves the pose open.
        """
        random, count = self._random, len(self.places)

        def placed(offsets: Floats) -> tuple[Places, Floats]:
            return self.places + metres * (offsets[0] + 1j * offsets[1]), self.headings + radians * offsets[2]

        offsets = random.standard_normal((3, count))
        logs, power = weigh(*placed(offsets)), 0.0
        for higher, stride in _SETTLING:
            weights, power = np.exp((higher - power) * (logs - logs.max())), higher
            picks = kernels.resampled(weights / weights.sum(), count, random.random())
            offsets, logs = offsets[:, picks], logs[picks]
            tried = offsets + stride * random.standard_normal((3, count)) * random.random((3, count))
            tried_logs = weigh(*placed(tried))
            gain = power * (tried_logs - logs) + (offsets**2 - tried**2).sum(axis=0) / 2
            taken = gain > -random.standard_exponential(count)
            offsets, logs = np.where(taken, tried, offsets), np.where(taken, tried_logs, logs)
        self.places, self.headings = placed(offsets)
        return self.estimate()

    def resample(self, count: int) -> None:
        picks = kernels.resampled(self._weights, count, self._random.random())
        self.places, self.headings, self._scales = self.places[picks], self.headings[picks], self._scales[picks]
        self._weights = np.full(count, 1 / count)

    def estimate(self) -> Estimate:
        # Headings are never wrapped, and all descend from one, so they average as plain numbers.
        place, heading = complex(self.places @ self._weights), float(self.headings @ self._weights)
        spread, heading_spread = (
            math.sqrt(np.abs(offsets) ** 2 @ self._weights)
            for offsets in (self.places - place, self.headings - heading)
        )
        return Estimate(Placement(place, math.remainder(heading, math.tau)), spread, heading_spread)
