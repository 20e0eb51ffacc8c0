"""The networks' inputs. Speeds are relative to the vehicle's own and bounded, to hold beyond the training data."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from .sequences import Sequences
from .traffic import PAST_STEPS, Floats, Traffic, as_pairs

FORMAT = "gridfuse-predictor-1"
"""A model names the inputs and outputs that it was trained for."""
_LANE_SAMPLES = np.array([70, 50, 35, 25, 17, 11, 6, 2])  # the nearest last, where an RNN remembers best
_NEIGHBOURS, _FASTEST, _SIGHT = 24, 20.0, 80
_ZONES_ALONG = np.array([[-15.0, 12.0], [6.0, 9.0], [32.0, 18.0]], np.float32)  # middle and spread, metres
_ZONES_ACROSS = np.array([[5.0, 3.0], [0.0, 1.3], [-5.0, 3.0]], np.float32)


def features(traffic: Traffic, sequences: Sequences) -> dict[str, NDArray[np.generic]]:
    """`history` and `surroundings` have a row for each vehicle on a lane, the others one for each sequence."""
    motion = _motion(traffic, sequences)
    vehicles = sequences.owner[sequences.starts]
    inputs = {
        "history": _history(traffic, sequences)[vehicles],
        "surroundings": np.hstack([_own(traffic, motion), _neighbours(traffic, sequences, motion)])[vehicles],
        "lanes": _lanes(sequences),
        "ahead": np.hstack([_fit(traffic, sequences), _leaders(traffic, sequences, motion)]),
    }
    bounded = {name: values.astype(np.float32).clip(-5, 5) for name, values in inputs.items()}
    return {**bounded, "vehicle": np.searchsorted(vehicles, sequences.owner).astype(np.int64)}


def start_speed(traffic: Traffic, sequences: Sequences) -> Floats:
    """Along each sequence."""
    return _forward(traffic, sequences)[sequences.owner]


def _forward(traffic: Traffic, sequences: Sequences) -> Floats:
    return (traffic.velocity * sequences.heading.conj()).real.clip(0)


def _motion(traffic: Traffic, sequences: Sequences) -> Floats:
    """Each road user's speed: over the last 0.4 s, the last 0.1 s, and the 0.4 s at the start of its history."""
    velocities = np.column_stack([traffic.mean_velocity(1), traffic.mean_velocity(4, PAST_STEPS - 4)])
    return np.column_stack([_forward(traffic, sequences), (velocities * sequences.heading.conj()[:, None]).real])


def _history(traffic: Traffic, sequences: Sequences) -> Floats:
    velocity = traffic.step_velocities * sequences.heading.conj()[:, None]
    gain = velocity.real - _forward(traffic, sequences)[:, None]
    seen = np.arange(PAST_STEPS, 0, -1) <= traffic.seen_steps[:, None]
    return np.stack([gain, 3 * np.diff(gain, axis=1, prepend=gain[:, :1]), velocity.imag, seen], axis=-1)


def _own(traffic: Traffic, motion: Floats) -> Floats:
    speed, latest, earlier = motion.T
    roughness = np.abs(np.diff(traffic.step_velocities, 2, axis=1)).sum(axis=1) / (traffic.seen_steps - 1).clip(1, 8)
    smooth = np.exp(-2 * roughness)
    last_gain = np.diff(np.abs(traffic.step_velocities[:, -2:]))[:, 0]
    columns = [speed.clip(0, _FASTEST) / 8 - 1, 2 * np.exp(-speed), 2 * np.exp(-speed / 4), speed - earlier]
    columns += [2 * smooth * (latest - speed), 5 * smooth * last_gain, 2 * smooth, np.log1p(roughness) / 2]
    return np.column_stack([*columns, traffic.seen_steps / PAST_STEPS, traffic.length > 7])


def _neighbours(traffic: Traffic, sequences: Sequences, motion: Floats) -> Floats:
    """How full and how fast nine zones of its own traffic are, and what oncoming and crossing traffic does."""
    points, count = as_pairs(traffic.place), len(traffic.place)
    others = KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]
    real = np.append(sequences.in_traffic, False)[others]
    others, turn = others.clip(0, count - 1), sequences.heading.conj()[:, None]
    offset = ((traffic.place[others] - traffic.place[:, None]) * turn).astype(np.complex64)[:, None]
    cosine = (sequences.heading[others] * turn).real
    along = np.exp(-0.5 * np.minimum(((offset.real - _ZONES_ALONG[:, :1]) / _ZONES_ALONG[:, 1:]) ** 2, 40))
    across = np.exp(-0.5 * np.minimum(((offset.imag - _ZONES_ACROSS[:, :1]) / _ZONES_ACROSS[:, 1:]) ** 2, 40))
    zones = (along[:, :, None] * (across * (real & (cosine > 0.7))[:, None])[:, None]).reshape(count, 9, -1)
    ways = np.stack([cosine > 0.7, cosine < -0.7, np.abs(cosine) <= 0.7], axis=1) & real[:, None]
    weights = np.concatenate([zones, ways * np.exp(-np.abs(offset) / 40)], axis=1)
    speed, gain = motion[others, 0], (motion[:, 0] - motion[:, 2]).clip(-3, 3)[others]
    values = np.stack([np.ones_like(speed), (speed - motion[:, :1]).clip(-10, 10) / 3, 2 * gain, speed < 0.5], axis=-1)
    sums = weights @ values.astype(np.float32)
    sums /= sums[..., :1] + 0.5
    return np.reshape(sums, (count, -1))


def _lanes(sequences: Sequences) -> Floats:
    roads, first, cells = sequences.roads, sequences.cells[:, :1], sequences.cells[:, _LANE_SAMPLES]
    turn = roads.direction[first].conj()
    aside, bend = ((roads.place[cells] - roads.place[first]) * turn).imag, roads.direction[cells] * turn
    return np.stack([2 * aside / _LANE_SAMPLES, 2 * bend.imag, 2 - 2 * bend.real, roads.crossed[cells]], axis=-1)


def _fit(traffic: Traffic, sequences: Sequences) -> Floats:
    """How the vehicle lies and moves on the sequence, and how near a junction is."""
    roads, owner, across = sequences.roads, sequences.owner, sequences.offset.imag
    direction, speed = roads.direction[sequences.cells[:, 0]], start_speed(traffic, sequences)
    drifts = [(traffic.mean_velocity(steps)[owner] * direction.conj()).imag for steps in (2, 5, 10)]
    columns = [sequences.manoeuvre == 1, sequences.manoeuvre == 2, across / 2, np.abs(across) / 2]
    columns += [*drifts, *(2 * drift * np.tanh(across) for drift in drifts)]
    for seconds in (1.0, 3.0):
        cell = sequences.cells[np.arange(len(owner)), (speed * seconds).clip(0, _SIGHT).astype(int)]
        straight_on = traffic.place[owner] + traffic.velocity[owner] * seconds
        miss = ((straight_on - roads.place[cell]) * roads.direction[cell].conj()).imag
        bend = np.abs(np.angle(roads.direction[cell] * direction.conj()))
        columns += [np.tanh(miss / 3), np.log1p(np.abs(miss)), bend * speed / 3]
    crossed = roads.crossed[sequences.cells[:, :_SIGHT]]
    junction = np.where(crossed.any(axis=1), crossed.argmax(axis=1), np.inf)
    columns += [2 * np.exp(-junction / scale) for scale in (3, 10, 30)]
    return np.column_stack([*columns, np.tanh(speed**2 / (6 * junction + 1)) * (junction > 2)])


def _leaders(traffic: Traffic, sequences: Sequences, motion: Floats) -> Floats:
    leader, speed = sequences.leader, start_speed(traffic, sequences)[:, None]
    gap = (sequences.leader_distance - (traffic.length[leader] + traffic.length[sequences.owner, None]) / 2).clip(0)
    now, latest, earlier = motion[leader].transpose(2, 0, 1)
    faster, headway = (now - speed).clip(-12, 12), gap / (speed + 2)
    near = np.exp(-headway / 4)
    columns = [np.exp(-gap / 6) * 2, np.exp(-gap / 30) * 2, np.exp(-headway) * 2, near * 2, faster / 4]
    columns += [faster * near / 1.5, 2 * np.tanh(faster / 2) * near, 2 * (now - earlier) * near]
    columns += [2 * np.tanh(latest - now) * near, 2 * np.exp(-now) * near, faster.clip(None, 0) ** 2 / (2 * gap + 2)]
    return np.reshape(np.stack(columns, axis=-1) * (leader >= 0)[..., None], (len(leader), -1))
