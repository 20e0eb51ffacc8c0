"""Ties a map's metres to the Earth."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...sources.kitti import EARTH_RADIUS

EPSG = 3857


class Georeference(NamedTuple):
    """Where the world's origin is, in degrees.

    The world is Web Mercator, scaled to be true at that latitude, with x east and y north. KITTI's poses are in it.
    """

    latitude: float
    longitude: float

    @property
    def stretch(self) -> float:
        """Web Mercator's units in a metre."""
        return 1 / math.cos(math.radians(self.latitude))

    def to_mercator(self, x: float, y: float) -> tuple[float, float]:
        east, north = math.radians(self.longitude), math.asinh(math.tan(math.radians(self.latitude)))
        return EARTH_RADIUS * east + x * self.stretch, EARTH_RADIUS * north + y * self.stretch

    def to_degrees(self, x: float, y: float) -> tuple[float, float]:
        east, north = self.to_mercator(x, y)
        return math.degrees(math.atan(math.sinh(north / EARTH_RADIUS))), math.degrees(east / EARTH_RADIUS)

    def to_world(self, latitude: float, longitude: float) -> tuple[float, float]:
        (east, north), (own_east, own_north) = (
            Georeference(latitude, longitude).to_mercator(0, 0),
            self.to_mercator(0, 0),
        )
        return math.remainder(east - own_east, math.tau * EARTH_RADIUS) / self.stretch, (
            north - own_north
        ) / self.stretch
