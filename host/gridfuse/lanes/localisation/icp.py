"""Point-to-segment ICP. Everything is in the frame of the pose that is being corrected."""

from __future__ import annotations

import cmath
from typing import NamedTuple

import numpy as np

from ...planar import Places
from .detector import Sighting
from .lines import Pieces
from .top_view import ROW_STEP, Floats

THINNING = 3
POINT_LENGTH = THINNING * ROW_STEP
PITCH = np.radians(0.5)
"""How much the body nods. It stretches the view from above, so it is fitted too."""
_ROUNDS, _SETTLED, _WIDEST_ANGLE = 6, 0.004, 0.3
_NOISE, _NOISE_PER_METRE, _TOLERANCE = 0.1, 0.008, 0.12
_BIN, _LEAST_PAINT, _MOST_SEEDS = 0.2, 2.0, 6


class Alignment(NamedTuple):
    shift: Floats
    """Forward, left, and anticlockwise."""
    information: Floats
    pull: Floats
    """With `information`, the normal equations of `shift`, from the points alone."""
    matches: Floats
    """For each point, from 0 to 1."""
    pieces: Pieces
    """Each point's nearest."""


class Icp:
    def __init__(self, sighting: Sighting) -> None:
        every = np.argsort(sighting.lengths + sighting.directions.imag * 1e-6, kind="stable")[::THINNING]
        self.lengths, self._directions = sighting.lengths[every], sighting.directions[every]
        self._foot, self._rays = sighting.view.foot, sighting.points[every] - sighting.view.foot
        self._leverage = self._rays.real / sighting.view.camera.position[2]
        self._precision = (_NOISE + _NOISE_PER_METRE * self._rays.real) ** -2

    def seeds(self, paint: Pieces, prior: Floats) -> list[Floats]:
        """The sideways shifts and turns that lay many points on lines: one for each lane that could be ours."""
        reach, swing = min(3.5 * prior[1, 1] ** 0.5 + 0.5, 16), min(2.5 * prior[2, 2] ** 0.5, 0.3)
        turns = np.linspace(-swing, swing, 2 * int(swing / 0.015) + 1) if swing > 0.015 else np.zeros(1)
        bins = np.arange(-reach, reach + _BIN, _BIN)
        paint = paint.where(np.abs(paint.units.real) > 0.6)
        votes = np.zeros((len(turns), len(bins) - 1))
        for row, turn in zip(votes, np.exp(1j * turns), strict=True):
            offsets = ((self._foot + self._rays) * turn)[:, None] - paint.middles
            along = offsets.real / paint.units.real
            parallel = np.abs(((self._directions * turn)[:, None] / paint.units).imag) < _WIDEST_ANGLE / 2
            shifts = (along * paint.units.imag - offsets.imag)[parallel & (np.abs(along) <= paint.halves)]
            row[:] = np.convolve(np.histogram(shifts, bins)[0], [0.6, 1, 0.6], "same") * POINT_LENGTH
        best, found = votes.max(axis=0), list[Floats]()
        least = max(_LEAST_PAINT, best.max() / 4)
        while best.max() >= least and len(found) < _MOST_SEEDS:
            peak = best.argmax()
            found.append(np.array([0, bins[peak] + _BIN / 2, turns[votes[:, peak].argmax()]]))
            best[np.abs(bins[:-1] - bins[peak]) < 1.2] = 0
        return found

    def align(self, paint: Pieces, prior: Floats, seed: Floats | None = None) -> Alignment:
        """`prior` is the covariance of the shift. `paint` is not empty."""
        doubt = np.diag([0, 0, 0, PITCH**2])
        doubt[:3, :3] = prior + 1e-9 * np.eye(3)
        stiffness, fit = np.linalg.inv(doubt), np.zeros(4)
        if seed is not None:
            fit[:3], doubt = seed, np.diag([prior[0, 0], 0.15**2, 0.01**2, PITCH**2])
        for _ in range(_ROUNDS):
            turn, stretch = cmath.exp(1j * fit[2]), 1 / np.maximum(1 + fit[3] * self._leverage, 0.5)
            arms = (self._foot + self._rays * stretch) * turn
            pieces, misses, astray = _nearest(paint, arms + complex(*fit[:2]), self._directions * turn)
            back = pieces.units.conj()
            nod = -self._rays * stretch**2 * self._leverage * turn
            slopes = np.column_stack([back.imag, back.real, (arms * back).real, (nod * back).imag])
            # The gate is as wide as the present doubt makes each miss, so it closes as the fit settles.
            gates = _TOLERANCE**2 + 2 * ((slopes @ doubt) * slopes).sum(axis=1)
            matches = np.exp(-0.5 * (misses**2 / gates + astray))
            weighted = slopes.T * (matches * self._precision)
            information, pull = weighted @ slopes, weighted @ (slopes @ fit - misses)
            posterior = np.linalg.inv(information + stiffness)
            fit, before, doubt = posterior @ pull, fit, 0.75 * posterior + 0.25 * doubt
            if np.abs((fit - before) * (0.05, 1, 10, 10)).max() < _SETTLED:
                break
        share = information[:3, 3] / (information[3, 3] + stiffness[3, 3])
        information, pull = information[:3, :3] - np.outer(share, information[3, :3]), pull[:3] - share * pull[3]
        matches = np.exp(-0.5 * (misses**2 * self._precision + astray))
        return Alignment(fit[:3], information, pull, matches, pieces)


def _nearest(paint: Pieces, points: Places, directions: Places) -> tuple[Pieces, Floats, Floats]:
    """Each point's segment, its distance to the left of it, and a cost for lying past its ends or across it."""
    back = paint.units.conj()
    offsets = (points[:, None] - paint.middles) * back
    beyond = np.maximum(np.abs(offsets.real) - paint.halves, 0) ** 2
    across = ((directions[:, None] * back).imag / _WIDEST_ANGLE) ** 2
    chosen = np.arange(len(points)), (offsets.imag**2 + beyond + across).argmin(axis=1)
    return paint.where(chosen[1]), offsets.imag[chosen], beyond[chosen] / 4 + 4 * across[chosen]
