"""The risk from received or predicted objects, by the edge's rule: the greatest that any one of them gives."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.rig import Rig

from .ego_motion import heading_of
from .planar import arc_ends
from .readings import Motion, Pose
from .results import Alert, Prediction, Risk, TrackedObject

Footprint = tuple[float, float, float, float]

_STEPS_A_HORIZON, _FUTURES, _TURNS_FROM_M_S = 10, 16, 1.0
_TIMES = np.linspace(0, Risk.horizons[-1], len(Risk.horizons) * _STEPS_A_HORIZON + 1)
# Equally likely draws from a normal distribution in the plane: a spiral at the golden angle, and its opposite.
_HALF = np.arange(_FUTURES // 2)
_SPIRAL = np.sqrt(-2 * np.log1p(-(_HALF + 0.5) / len(_HALF))) * np.exp(1j * math.pi * (3 - math.sqrt(5)) * _HALF)
_DRAWS = np.concatenate([_SPIRAL, -_SPIRAL])[:, None]
_WIDEST_DRAW = float(np.abs(_DRAWS).max())
_KNOTS = (0.0, *Prediction.times)
_BETWEEN_KNOTS = np.array([np.interp(_TIMES, _KNOTS, knot) for knot in np.eye(len(_KNOTS))])


def swept_footprint(rig: Rig) -> Footprint:
    """With the edge's margin."""
    (back, front, right, left), margin = rig.footprint, rig.grid.resolution / 2
    return back - margin, front + margin, right - margin, left + margin


def raised(risk: Risk, objects: Sequence[TrackedObject], pose: Pose, motion: Motion, footprint: Footprint) -> Risk:
    """Never lower than `risk`, and with its `seen_for`. An object follows its predictions, or else its velocity."""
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
    facing = cmath.rect(1, heading_of(pose))
    headings = facing * np.exp(1j * turns)
    chords = arc_ends(complex(forward, leftward) * _TIMES, turns) * facing
    centres = complex(*pose[:2, 3]) + chords + complex(front + back, left + right) / 2 * headings

    ways = [(n, *way) for n, thing in enumerate(objects) for way in _ways(thing)]
    owners, chances, knots = zip(*ways, strict=True)
    paths = np.array(knots) @ _BETWEEN_KNOTS
    columns = [
        (o.position_covariance[0][0], o.velocity_covariance[0][0], math.hypot(o.length, o.width)) for o in objects
    ]
    position_variance, velocity_variance, diagonals = np.array(columns)[list(owners)].T[:, :, None]
    offsets = paths - centres
    spreads = np.sqrt(position_variance + velocity_variance * _TIMES**2)
    near = np.abs(offsets) <= diagonals / 2 + abs(half) + _WIDEST_DRAW * spreads
    collided = np.zeros((len(objects), len(_TIMES)))
    for n in np.flatnonzero(near.any(axis=1)).tolist():
        thing = objects[owners[n]]
        apart = (offsets[n] + _DRAWS * spreads[n] * facing) / headings
        yaws = np.exp(1j * (thing.yaw + _turned(paths[n])))
        touching = _overlap(apart, yaws / headings, half, complex(thing.length, thing.width) / 2)
        # A future that starts in contact is an error of position, unless the object goes on to come nearer.
        touching[touching[:, 0]] &= (np.abs(apart) < np.abs(apart[:, :1]) - 0.25)[touching[:, 0]]
        share = np.logical_or.accumulate(touching, axis=1).mean(axis=0)
        collided[owners[n]] += thing.confidence * chances[n] * share
    return np.asarray(collided.max(axis=0).clip(0, 1))


def _ways(thing: TrackedObject) -> list[tuple[float, list[complex]]]:
    """Each one's probability, and its places at _KNOTS."""
    here, velocity = complex(thing.x, thing.y), complex(thing.vx, thing.vy)
    predicted = [(way.probability, [here, *(complex(*at) for at in way.path)]) for way in thing.predictions]
    return predicted or [(1.0, [here + velocity * time for time in _KNOTS])]


def _turned(path: NDArray[np.complex128]) -> NDArray[np.float64]:
    """Radians since its start. What barely moves does not turn."""
    steps = np.diff(path)
    moving = np.abs(steps) > _TIMES[1] * _TURNS_FROM_M_S
    turns = np.angle(steps[1:] * steps[:-1].conj()) * (moving[1:] & moving[:-1])
    return np.concatenate([[0, 0], turns.cumsum()])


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
