"""The lane beside the vehicle, which the camera does not see.

Where a bend begins, one arc through the whole view misses it by half a metre. So each side of each row is matched
alone, and a lane that may change its bend and its width is laid through them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from . import kernels
from .kernels import PROFILE, Floats, Values
from .road_view import RoadView, Shape

_MIDDLE_DOUBT, _WIDTH_DOUBT = (30, 30, 30, 2, 0.3), (3, 3, 1.5)
"""How many cells each power of `along` is likely to add."""
_LEAST_NOISE, _ALIKE_ROWS = 0.02, 10.0  # a ragged edge strays for several rows on end
_NEAREST_ROWS = 10
_SIDES = np.repeat(np.eye(2, dtype=np.float32), PROFILE // 2, axis=1)


class Nearby(NamedTuple):
    shape: Shape
    variance: float
    """Of its place abreast of the camera, in cells."""
    support: float
    """How much of the fainter edge shows in the nearest rows, from 0 to 1."""


class NearFit:
    def __init__(self, view: RoadView) -> None:
        middle, width = (polynomial.polyvander(view.along, len(each) - 1) for each in (_MIDDLE_DOUBT, _WIDTH_DOUBT))
        self._terms = np.block([[middle, -width], [middle, width]])
        self._stiffness = np.diag(1 / np.array([*_MIDDLE_DOUBT, *_WIDTH_DOUBT]) ** 2)
        # From the powers to the parabola that touches their sum at the camera, and to its place there.
        at, powers = view.camera, np.eye(len(_MIDDLE_DOUBT), len(self._stiffness))
        place, slope, bend = (polynomial.polyval(at, polynomial.polyder(powers, n)) for n in range(3))
        self._read = np.array([place - (slope - bend * at / 2) * at, slope - bend * at, bend / 2, place])

    def fit(self, rows: Values, lane: Shape, template: Values) -> Nearby:
        """The rows are centred on `lane`."""
        right, left = (kernels.row_offsets(rows, side) for side in template * _SIDES)
        lefts, weights = np.hstack([right, left])
        terms, spread = _robust_fit(self._terms, self._stiffness, lefts, weights**2, _ALIKE_ROWS)
        support = min(right[1, :_NEAREST_ROWS].sum(), left[1, :_NEAREST_ROWS].sum()) / _NEAREST_ROWS
        place = self._read[3]
        return Nearby(Shape(*(self._read[:3] @ terms + lane).tolist()), float(place @ spread @ place), support)


def _robust_fit(
    terms: Floats, stiffness: Floats, values: Floats, weights: Floats, alike: float
) -> tuple[Floats, Floats]:
    """Least squares and their covariance. The second round knows the noise, and discounts what missed in the first."""
    noise = 1.0
    for _ in range(2):
        weighted = terms.T * (weights / noise)
        spread = np.linalg.inv(weighted @ terms + stiffness)
        found = spread @ (weighted @ values)
        misses = (values - terms @ found) ** 2
        scatter = (weights @ misses) / (weights.sum() + 1e-9)
        noise, weights = _LEAST_NOISE + alike * scatter, weights / (1 + misses / (4 * scatter + _LEAST_NOISE))
    return found, np.asarray(spread, float)
