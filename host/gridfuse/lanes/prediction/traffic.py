"""What is known of the road users at the moment of a prediction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...planar import Places

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

STEP = 0.1
"""Seconds between the places of a history, and of a trajectory."""
PAST_STEPS, FUTURE_STEPS = 10, 30
TIMES = STEP * np.arange(1, FUTURE_STEPS + 1)


@dataclass(frozen=True)
class Traffic:
    history: Places
    """A row of PAST_STEPS + 1 places for each road user. The last is the present one."""
    seen_steps: Indices
    """How many of those steps were seen. Earlier places go back at constant velocity."""
    length: Floats
    is_vehicle: Flags

    @classmethod
    def of(cls, history: Places, length: Floats, is_vehicle: Flags, velocity: Places | None = None) -> Traffic:
        """From histories that start with NaN where they are short. `velocity` defaults to the mean of what was seen."""
        seen = np.isfinite(history[:, ::-1]).cumprod(axis=1).sum(axis=1) - 1
        first = history[np.arange(len(history)), PAST_STEPS - seen]
        if velocity is None:
            velocity = (history[:, -1] - first) / (STEP * seen.clip(1))
        before_first = np.arange(-PAST_STEPS, 1) + seen[:, None]
        guessed = first[:, None] + velocity[:, None] * STEP * before_first
        return cls(np.where(before_first < 0, guessed, history), seen, length, is_vehicle)

    def only(self, kept: Flags) -> Traffic:
        return Traffic(self.history[kept], self.seen_steps[kept], self.length[kept], self.is_vehicle[kept])

    @property
    def place(self) -> Places:
        return self.history[:, -1]

    @cached_property
    def step_velocities(self) -> Places:
        return np.diff(self.history, axis=1) / STEP

    @cached_property
    def velocity(self) -> Places:
        return self.mean_velocity(4)

    def mean_velocity(self, steps: int, ago: int = 0) -> Places:
        return (self.history[:, -1 - ago] - self.history[:, -1 - ago - steps]) / (steps * STEP)


def unit(vectors: Places) -> Places:
    sizes = np.abs(vectors)
    return np.where(sizes > 1e-9, vectors / sizes.clip(1e-9), 1)


def as_pairs(places: Places) -> Floats:
    return np.stack([places.real, places.imag], axis=-1)
