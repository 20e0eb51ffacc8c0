"""What the road looks like from the middle of the lane, and how that knowledge keeps up with the road."""

from __future__ import annotations

import math

import numpy as np

from . import kernels
from .kernels import Values
from .road_view import LANE

MATCHES = 0.6
"""The least correlation with a template that counts."""
_SLOW_S, _RAPID_S, _MEASURED_S = 2.0, 0.1, 0.5
_SAME_LOOK, _CENTRING = 0.8, 0.25  # a correlation; a share of the template's memory
_BETTER, _ASTRAY, _MOST_CENTRING, _WIDTH_DOUBT = 0.15, 0.04 * LANE, 0.25 * LANE, 0.16


class Template:
    """Rows are those of an unbent view. A look is their `kernels.summary`."""

    def __init__(self, look: Values, width: float) -> None:
        self._look, self.width, self.age = look, width, 0.0
        self._unmeasured = 0.0
        """Seconds since both of the lane's edges showed in it."""
        self._ahead = look.copy()
        """Of the far half of the view, which shows a new surface before the vehicle is on it."""

    @staticmethod
    def of_lane(rows: Values, inside: float) -> tuple[Template, float] | None:
        """That of the lane which holds the cell `inside`, and how far to the left its middle is."""
        look = kernels.summary(rows)
        middle, width = kernels.clear_stretch(look[1], inside, LANE, _WIDTH_DOUBT)
        return (Template(_shifted(look, middle), width), middle) if width else None

    @property
    def profile(self) -> Values:
        return np.asarray(self._look[0])

    @property
    def like_a_lane(self) -> bool:
        """Whether it has lately shown two edges, about a lane apart."""
        return self._unmeasured < _MEASURED_S and abs(math.log(self.width / LANE)) < 1.5 * _WIDTH_DOUBT

    def find(self, rows: Values, reach: int) -> tuple[float, float]:
        """How many cells to the left the lane's middle is, and the correlation. Changes over to a new look."""
        look = kernels.summary(rows)
        left, fit = kernels.match(look[0], self._look[0], reach)
        if fit < 1 - _BETTER:
            new_left, new_fit = kernels.match(look[0], self._ahead[0], reach)
            if new_fit > max(fit + _BETTER, MATCHES):
                self._look, self.age = _shifted(look, new_left), 0.0
                return new_left, new_fit
        return left, fit

    def adapt(self, rows: Values, far: slice, elapsed: float) -> None:
        """The rows are centred on the lane."""
        self.age += elapsed
        self._unmeasured += elapsed
        look = kernels.summary(rows)
        # Its memory is as long as its age, and it is young again when the road looks different.
        astray = abs(kernels.clear_stretch(look[1], 0.0, LANE, _WIDTH_DOUBT)[0]) > _ASTRAY
        if astray or kernels.match(self._ahead[0], self._look[0], 2)[1] < _SAME_LOOK:
            self.age = min(self.age, _RAPID_S)
        self._look += _share(elapsed, min(self.age, _SLOW_S)) * (look - self._look)
        self._ahead += _share(elapsed, _RAPID_S) * (kernels.summary(rows[far]) - self._ahead)
        # A template that learns only from its own matches would wander. The lane's two edges hold it.
        middle, width = kernels.clear_stretch(self._look[1], 0.0, LANE, _WIDTH_DOUBT)
        if width and abs(middle) < _MOST_CENTRING:
            share = _share(elapsed, min(self.age, _SLOW_S) * _CENTRING)
            self._unmeasured = 0.0
            self.width += share * (width - self.width)
            if abs(middle) > 0.3:
                self._look, self._ahead = _shifted(self._look, share * middle), _shifted(self._ahead, share * middle)


def _shifted(look: Values, left: float) -> Values:
    """As seen from so many cells further left."""
    return kernels.unbend(look, np.zeros(2), left, 0.0, 0.0)


def _share(elapsed: float, memory: float) -> float:
    return -math.expm1(-elapsed / memory)
