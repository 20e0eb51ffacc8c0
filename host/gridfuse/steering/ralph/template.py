"""What the road looks like from the middle of the lane, and how that knowledge keeps up with the road."""

from __future__ import annotations

import math

import numpy as np

from . import kernels
from .kernels import PROFILE, Values
from .road_view import LANE, RoadView, Shape

MATCHES = 0.6
"""The least correlation with a template that counts."""
_SLOW_S, _RAPID_S, _CENTRING_S, _SETTLING_S = 2.0, 0.1, 1.0, 1.0
_BETTER, _MOST_CENTRING = 0.15, 0.25 * LANE
_NARROWEST, _WIDEST = 0.6 * LANE, 1.7 * LANE
_CELLS = np.arange(PROFILE) - (PROFILE - 1) / 2
_FOCUS = np.clip((1.3 * LANE - abs(_CELLS)) / (0.5 * LANE), 0, 1).repeat(2).astype(np.float32)


def shifted(profile: Values, left: float) -> Values:
    """As seen from so many cells further left."""
    return kernels.unbend(profile[None], np.zeros(1), left, 0.0, 0.0)


def lane_around(profile: Values, inside: float) -> tuple[float, float] | None:
    """The middle and the width, in cells."""
    middle, width = kernels.clear_stretch(profile, inside, _NARROWEST, _WIDEST)
    return (middle, width) if width else None


class Template:
    def __init__(self, profile: Values, width: float) -> None:
        self.profile, self.width, self.age = profile, width, 0.0
        self._ahead = profile.copy()
        """The far half of the view, which shows a new surface before the vehicle is on it."""

    def find(self, profile: Values, reach: int) -> tuple[float, float]:
        """How many cells to the left the lane's middle is, and the correlation. Changes over to a new look."""
        left, fit = kernels.match(profile, self.profile, _FOCUS, reach)
        if fit < 1 - _BETTER:
            new_left, new_fit = kernels.match(profile, self._ahead, _FOCUS, reach)
            if new_fit > max(fit + _BETTER, MATCHES):
                self.profile, self.age = shifted(profile, new_left), 0.0
                return new_left, new_fit
        return left, fit

    def adapt(self, view: RoadView, edges: Values, lane: Shape, elapsed: float) -> None:
        self.age += elapsed
        self.profile += _share(elapsed, min(self.age, _SLOW_S)) * (view.profile(edges, lane) - self.profile)
        self._ahead += _share(elapsed, _RAPID_S) * (view.profile(edges, lane, view.far) - self._ahead)
        # A template that learns only from its own matches would wander. The lane's two edges hold it.
        if (found := lane_around(self.profile, 0.0)) and abs(found[0]) < _MOST_CENTRING:
            share = _share(elapsed, _CENTRING_S if self.age > _SETTLING_S else _CENTRING_S / 4)
            self.width += share * (found[1] - self.width)
            if abs(found[0]) > 0.5:
                self.profile, self._ahead = (shifted(each, share * found[0]) for each in (self.profile, self._ahead))


def _share(elapsed: float, memory: float) -> float:
    return -math.expm1(-elapsed / memory)
