"""A lane's middle, from the points that the networks steer for."""

from __future__ import annotations

import cmath
import math
from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...planar import Places, arc_ends
from .lookout import Sighting
from .paths import Spot

_MEMORY = 90  # points
_FADING = 0.975  # of a point's weight, with each newer one
_HOLD = 0.05  # the weight that keeps the arc as it was, where the points say nothing
_TRAIL, _TRAIL_SPACING = 64, 0.2  # spots, and lookaheads between them


class Lane:
    """An arc in the world frame. Coordinates on it are metres along from `origin`, and to the left of it."""

    def __init__(self, origin: Spot, lookahead: float, curvature: float = 0.0) -> None:
        self.origin, self.curvature, self.lookahead = origin, curvature, lookahead
        self._points: deque[tuple[complex, float]] = deque(maxlen=_MEMORY)
        self._trail: deque[Spot] = deque(maxlen=_TRAIL)

    @property
    def is_known(self) -> bool:
        return len(self._points) >= _MEMORY / 3

    def places(self, along: ArrayLike, left: ArrayLike = 0.0) -> Places:
        turn = np.multiply(along, self.curvature)
        local = arc_ends(along, turn) + np.multiply(1j, left) * np.exp(1j * turn)
        return np.asarray(self.origin.place + local * self.origin.facing)

    def spot(self, along: float, left: float = 0.0) -> Spot:
        return Spot(complex(self.places(along, left)), self.origin.facing * cmath.exp(1j * along * self.curvature))

    def locate(self, places: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        local = np.subtract(places, self.origin.place) / self.origin.facing
        if abs(self.curvature) < 1e-9:
            return local.real, local.imag
        from_centre = 1 + 1j * self.curvature * local
        return np.angle(from_centre) / self.curvature, (1 - np.abs(from_centre)) / self.curvature

    def beside(self, place: complex) -> tuple[complex, complex]:
        """A place's along + i·left, and the lane's facing there. Behind the origin it goes by the way that it came."""
        nearest = min((self.origin, *self._trail), key=lambda spot: abs(spot.place - place))
        if nearest is self.origin:
            along, left = map(float, self.locate(place))
            return complex(along, left), self.spot(along).facing
        return nearest.sees(place) - abs(nearest.place - self.origin.place), nearest.facing

    def start_at(self, place: complex) -> None:
        """Count `along` from beside this place."""
        self.origin = self.spot(float(self.locate(place)[0]))
        if not self._trail or abs(self._trail[-1].place - self.origin.place) > _TRAIL_SPACING * self.lookahead:
            self._trail.append(self.origin)

    def shift(self, left: float) -> None:
        """Become the lane that lies this far to the left."""
        self._points = deque(((self.across(place, left), weight) for place, weight in self._points), _MEMORY)
        self._trail = deque((spot.moved(0, left) for spot in self._trail), _TRAIL)
        self.origin, self.curvature = self.spot(0, left), self.curvature / (1 - self.curvature * left)

    def across(self, place: complex, left: float) -> complex:
        along, aside = self.locate(place)
        return complex(self.places(along, aside + left))

    def learn(self, sightings: Iterable[Sighting], bends: bool = True) -> None:
        """Fit the arc again, with new points on its middle."""
        self._points.extend((each.place, each.weight) for each in sightings)
        places, weights = zip(*self._points, strict=True) if self._points else ((), ())
        along, left = self.locate(np.array(places, complex))
        terms = np.vander(along / self.lookahead, 3, increasing=True) * (1, 1, bends)
        weighted = terms.T * weights * _FADING ** np.arange(len(along))[::-1]
        offset, slope, bend = np.linalg.solve(weighted @ terms + _HOLD * np.eye(3), weighted @ left).tolist()
        turn = cmath.rect(1, math.atan(slope / self.lookahead))
        self.origin = Spot(self.origin.moved(0, offset).place, self.origin.facing * turn)
        self.curvature += 2 * bend / self.lookahead**2
