"""What a recording says of predictions: which sequences were driven, and how a tracker might have seen it."""

from __future__ import annotations

import numpy as np

from ...planar import Places
from .sequences import Sequences
from .traffic import PAST_STEPS, Flags, Traffic

CHECKED_STEPS = np.array([4, 9, 14, 19, 24, 29])
_AS_GOOD = 0.15


def driven(sequences: Sequences, future: Places) -> tuple[Places, Flags]:
    """The future at CHECKED_STEPS along and across each sequence, and the sequences that it ends nearest to.

    Several are right where they part only after the vehicle's last place.
    """
    on_lane = sequences.to_lane(np.nan_to_num(future[sequences.owner][:, CHECKED_STEPS]))
    miss = np.abs(on_lane.imag[:, -1]) + 0.2 * np.abs(on_lane.imag).mean(axis=1)
    least = np.minimum.reduceat(miss, sequences.starts).repeat(np.diff(sequences.starts, append=len(miss)))
    return on_lane, miss <= least + _AS_GOOD


def roughened(traffic: Traffic, noise: float, short_share: float, random: np.random.Generator) -> Traffic:
    """Places jitter by about `noise` metres and wander as much; some tracks are new, with a velocity that is off."""
    count = len(traffic.place)
    jitter, wander = random.normal(size=(2, count, PAST_STEPS + 1, 2)) @ np.array([1, 1j])
    history = traffic.history + noise * random.uniform(0.5, 1.5, (count, 1)) * (
        jitter + 0.3 * wander[:, ::-1].cumsum(axis=1)[:, ::-1]
    )
    seen = np.where(random.random(count) < short_share, random.integers(0, PAST_STEPS, count), PAST_STEPS)
    history[np.arange(PAST_STEPS, -1, -1) > seen[:, None]] = np.nan
    velocity = traffic.velocity + 3 * noise * (random.normal(size=(count, 2)) @ np.array([1, 1j]))
    return Traffic.of(history, traffic.length, traffic.is_vehicle, velocity)
