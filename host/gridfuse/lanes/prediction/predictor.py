"""Scores each vehicle's lane sequences and fits their trajectories. Everything else moves freely."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ...onnx_runtime import open_session
from ...planar import Places
from .features import FORMAT, features, start_speed
from .polynomials import ACROSS, ALONG
from .roads import Roads
from .sequences import Sequences, list_sequences
from .traffic import TIMES, Floats, Indices, Traffic

DEFAULT_MODEL = Path(__file__).with_name("default.onnx")
_HARDEST_BRAKING, _LANE_HALF_WIDTH, _CLEARANCE, _STEEPEST_CHANGE = 6.0, 1.5, 0.5, 0.6


@dataclass(frozen=True)
class Forecast:
    """A row for each way that a road user may go: first those of `sequences`, then one for each free mover."""

    owner: Indices
    probability: Floats
    paths: Places
    """At TIMES."""
    sequences: Sequences | None

    def ranked(self) -> tuple[Indices, Indices]:
        """The rows by owner, likeliest first, and where each owner's start among them."""
        rows = np.lexsort((-self.probability, self.owner))
        return rows, np.flatnonzero(np.diff(self.owner[rows], prepend=-1))


class Predictor:
    def __init__(self, model: Path | None = None) -> None:
        model = model or DEFAULT_MODEL
        if not model.is_file():
            raise GridfuseError(f"{model}: no such model file")
        self._session: Any = open_session(model)
        if self._session.get_modelmeta().custom_metadata_map.get("format") != FORMAT:
            raise GridfuseError(f"{model}: is not a predictor of this version; `gridfuse train predictor` makes one")

    def predict(self, roads: Roads, traffic: Traffic, free_velocity: Places | None = None) -> Forecast:
        """`free_velocity` is a tracker's, which is steadier than what its places give."""
        free = np.arange(len(traffic.place))
        velocity = traffic.velocity if free_velocity is None else free_velocity
        straight_on = traffic.place[:, None] + velocity[:, None] * TIMES
        if not (sequences := list_sequences(roads, traffic)):
            return Forecast(free, np.ones(len(free)), straight_on, None)
        logit, along, across = self._session.run(None, features(traffic, sequences))
        odds = np.exp(logit.astype(float).clip(-30, 30))
        probability = odds / np.bincount(sequences.owner, odds)[sequences.owner]
        along = start_speed(traffic, sequences)[:, None] * TIMES + along @ ALONG
        along = np.maximum.accumulate(along.clip(0), axis=1)  # a vehicle that stops does not roll back
        offset = sequences.offset.imag[:, None]
        across = np.hstack([offset, across]) @ ACROSS
        along = _behind_leader(traffic, sequences, probability, along, across)
        across = offset + (across - offset).clip(-_STEEPEST_CHANGE * along, _STEEPEST_CHANGE * along)
        free = np.delete(free, sequences.owner)
        return Forecast(
            np.concatenate([sequences.owner, free]),
            np.concatenate([probability, np.ones(len(free))]),
            np.concatenate([sequences.to_map(along, across), straight_on[free]]),
            sequences,
        )


def _behind_leader(traffic: Traffic, sequences: Sequences, chance: Floats, along: Floats, across: Floats) -> Floats:
    """The networks see the vehicle ahead. This keeps a follower out of it, as far as brakes can."""
    leader, owner = sequences.leader[:, 0], sequences.owner
    expected = np.zeros((len(traffic.place), len(TIMES)))
    expected[owner[sequences.starts]] = np.add.reduceat(along * chance[:, None], sequences.starts)
    gap = sequences.leader_distance[:, 0] - (traffic.length[leader] + traffic.length[owner]) / 2
    beside = ((traffic.place[leader] - traffic.place[owner]) * sequences.heading[owner].conj()).imag
    in_line = (np.abs(beside + across[:, 0] - across[:, -1]) < _LANE_HALF_WIDTH) & (leader >= 0) & (gap > 0)
    speed = start_speed(traffic, sequences)[:, None]
    braking = np.minimum(TIMES, speed / _HARDEST_BRAKING)
    limit = np.maximum(gap[:, None] - _CLEARANCE + expected[leader], (speed - _HARDEST_BRAKING * braking / 2) * braking)
    return np.where(in_line[:, None], np.minimum(along, limit), along)
