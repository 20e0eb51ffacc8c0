"""Spreads the error that a revisit shows over the way that led to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .outline import Fit, Floats, Outline, Placement

ROUNDS = 4
OUTLIER = 3.0
"""Standard deviations, at which a revisit counts half."""


@dataclass(eq=False)
class Key:
    """A view that later ones are laid over."""

    outline: Outline
    placement: Placement
    own: Placement
    """Where the recording puts it."""
    seen_before: bool = False


class Link(NamedTuple):
    start: Key
    end: Key
    step: Placement
    weights: Floats
    """The step's inverse covariance."""
    revisit: bool


def link_of(start: Key, end: Key, fit: Fit, error: float, loose_error: float, revisit: bool) -> Link:
    """`fit` places `end`. It is good to `error` metres, and along its loose directions to `loose_error`."""
    loose = sum((np.outer(direction, direction) for direction in fit.loose), np.zeros((3, 3)))
    cosine, sine = math.cos(start.placement.yaw), math.sin(start.placement.yaw)
    to_fit = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, fit.lever]])
    weights = to_fit.T @ ((np.eye(3) - loose) / error**2 + loose / loose_error**2) @ to_fit
    return Link(start, end, start.placement.to(fit.placement), weights, revisit)


def relax(free: Sequence[Key], links: Sequence[Link]) -> None:
    """Moves the free keys to where the links agree best, by Gauss-Newton. Each must be chained to one that is not."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.linalg import spsolve

    numbers = {key: number for number, key in enumerate(free)}
    ends = np.array([[numbers.setdefault(key, len(numbers)) for key in link[:2]] for link in links])
    poses = np.array([(k.placement.shift.real, k.placement.shift.imag, k.placement.yaw) for k in numbers])
    shifts, turns = np.array([link.step.shift for link in links]), np.array([link.step.yaw for link in links])
    weights, revisits = np.array([link.weights for link in links]), np.array([link.revisit for link in links])
    unknowns, size = (3 * ends[:, :, None] + np.arange(3)).reshape(-1, 6), 3 * len(free)
    rows, columns = np.repeat(unknowns, 6, axis=1).ravel(), np.tile(unknowns, 6).ravel()
    used = (rows < size) & (columns < size)
    for done in range(ROUNDS):
        start, end = poses[ends[:, 0]], poses[ends[:, 1]]
        back = np.exp(-1j * start[:, 2])
        way = ((end - start)[:, :2] @ (1, 1j)) * back
        turn = (end[:, 2] - start[:, 2] - turns + math.pi) % math.tau - math.pi
        errors = np.column_stack([(way - shifts).real, (way - shifts).imag, turn])[:, :, None]
        moves = np.column_stack([-back, -1j * back, -1j * way, back, 1j * back, 0 * back])
        slopes = np.stack([moves.real, moves.imag, np.broadcast_to([0, 0, -1, 0, 0, 1], moves.shape)], axis=1)
        squares = (errors * (weights @ errors)).sum(axis=(1, 2))
        # A new revisit is far off at first, and is doubted only if it stays so.
        belief = 1 / (1 + squares * revisits * bool(done) / OUTLIER**2)
        pulls = slopes.transpose(0, 2, 1) @ (weights * belief[:, None, None])
        stiffness = coo_matrix(((pulls @ slopes).ravel()[used], (rows[used], columns[used])), (size, size))
        step = spsolve(stiffness.tocsc(), -np.bincount(unknowns.ravel(), (pulls @ errors).ravel())[:size])
        poses[: len(free)] += step.reshape(-1, 3)
        if done and np.abs(step).max() < 0.02:
            break
    for key, (x, y, yaw) in zip(free, poses.tolist(), strict=False):
        key.placement = Placement(complex(x, y), yaw)
