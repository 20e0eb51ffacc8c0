"""The risk from received objects, by the edge's rule: the greatest that any one of them gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..readings import Motion, Pose
from ..results import Alert, Risk, TrackedObject
from .geodesy import facing, position_of

Footprint = tuple[float, float, float, float]

_STEPS_A_HORIZON, _FUTURES = 10, 16
_TIMES = np.linspace(0, Risk.horizons[-1], len(Risk.horizons) * _STEPS_A_HORIZON + 1)
# Equally likely draws from a normal distribution in the plane: a spiral at the golden angle, and its opposite.
_HALF = np.arange(_FUTURES // 2)
_SPIRAL = np.sqrt(-2 * np.log1p(-(_HALF + 0.5) / len(_HALF))) * np.exp(1j * math.pi * (3 - math.sqrt(5)) * _HALF)
_DRAWS = np.concatenate([_SPIRAL, -_SPIRAL])[:, None]
_WIDEST_DRAW = float(np.abs(_DRAWS).max())


def raised(risk: Risk, objects: Sequence[TrackedObject], pose: Pose, motion: Motion, footprint: Footprint) -> Risk:
    """Never lower than `risk`, and with its `seen_for`."""
    if not objects:
        return risk
    collided = _collided(objects, pose, motion, footprint)
    probability = np.maximum(risk.probability, collided[_STEPS_A_HORIZON::_STEPS_A_HORIZON])
    risk = replace(risk, probability=tuple(probability.tolist()))
    if collided[-1] <= 0.5:
        return risk
    seconds = round(float(_TIMES[np.argmax(collided > 0.5)]), 3)
    if risk.time_to_collision is not None and risk.time_to_collision <= seconds:
        return risk
    return replace(risk, time_to_collision=seconds, alert=max(risk.alert, Alert.at(seconds)))


def _collided(
    objects: Sequence[TrackedObject], pose: Pose, motion: Motion, footprint: Footprint
) -> NDArray[np.float64]:
    """The probability of a collision by each of _TIMES."""
    (back, front, right, left), (forward, leftward, yaw_rate) = footprint, motion
    turns, half = yaw_rate * _TIMES, complex(front - back, left - right) / 2
    headings = facing(pose) * np.exp(1j * turns)
    chords = complex(forward, leftward) * _TIMES * np.sinc(turns / math.tau) * np.exp(0.5j * turns) * facing(pose)
    centres = position_of(pose) + chords + complex(front + back, left + right) / 2 * headings

    columns = [(o.x, o.y, o.vx, o.vy, o.position_covariance[0][0], o.velocity_covariance[0][0]) for o in objects]
    x, y, vx, vy, position_variance, velocity_variance = np.array(columns).T[:, :, None]
    offsets = x + 1j * y + (vx + 1j * vy) * _TIMES - centres
    spreads = np.sqrt(position_variance + velocity_variance * _TIMES**2)
    radii = np.array([math.hypot(o.length, o.width) / 2 + abs(half) for o in objects])[:, None]
    collided = np.zeros(len(_TIMES))
    for n in np.flatnonzero((np.abs(offsets) <= radii + _WIDEST_DRAW * spreads).any(axis=1)).tolist():
        thing = objects[n]
        apart = (offsets[n] + _DRAWS * spreads[n] * facing(pose)) / headings
        touching = _overlap(apart, np.exp(1j * thing.yaw) / headings, half, complex(thing.length, thing.width) / 2)
        # A future that starts in contact is an error of position, unless the object goes on to come nearer.
        touching[touching[:, 0]] &= (np.abs(apart) < np.abs(apart[:, :1]) - 0.25)[touching[:, 0]]
        share = np.logical_or.accumulate(touching, axis=1).mean(axis=0)
        collided = np.maximum(collided, thing.confidence * share)
    return collided


def _overlap(
    apart: NDArray[np.complex128], turn: NDArray[np.complex128], half: complex, other_half: complex
) -> NDArray[np.bool_]:
    """Of a box along the axes and another, turned one. Boxes that are apart are so along one of their sides."""
    cos, sin = np.abs(turn.real), np.abs(turn.imag)

    def within(offset: NDArray[np.complex128], own: complex, other: complex) -> NDArray[np.bool_]:
        along = np.abs(offset.real) <= own.real + other.real * cos + other.imag * sin
        across = np.abs(offset.imag) <= own.imag + other.real * sin + other.imag * cos
        return np.logical_and(along, across)

    return within(apart, half, other_half) & within(apart / turn, other_half, half)
