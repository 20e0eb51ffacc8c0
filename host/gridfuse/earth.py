"""Between metres and WGS 84: a plane that touches the Earth, for GPS fixes, and the Mercator of KITTI and map tiles.

Lane maps are too wide for either, and have a transverse Mercator from pyproj.
"""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

Degrees = tuple[float, float]
"""Latitude and longitude."""
EQUATOR, ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3
WEB_MERCATOR_EPSG = 3857


def _earth_centred(degrees: Degrees, meridian: float) -> tuple[float, float, float]:
    latitude, longitude = math.radians(degrees[0]), math.radians(degrees[1] - meridian)
    radius = EQUATOR / math.sqrt(1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2)
    across = cmath.rect(radius * math.cos(latitude), longitude)
    return across.real, across.imag, radius * (1 - ECCENTRICITY_SQUARED) * math.sin(latitude)


def metres_between(first: Degrees, second: Degrees) -> float:
    """In a straight line."""
    return math.dist(_earth_centred(first, 0), _earth_centred(second, 0))


def east_north(degrees: Degrees, origin: Degrees) -> complex:
    """Metres on the plane that touches the WGS 84 ellipsoid at `origin`."""
    (x, east, z), (x0, _, z0) = _earth_centred(degrees, origin[1]), _earth_centred(origin, origin[1])
    latitude = math.radians(origin[0])
    return complex(east, (z - z0) * math.cos(latitude) - (x - x0) * math.sin(latitude))


def moved_by(origin: Degrees, offset: complex) -> Degrees:
    """The inverse of `east_north`."""
    x, _, z = _earth_centred(origin, origin[1])
    cos, sin = math.cos(math.radians(origin[0])), math.sin(math.radians(origin[0]))
    drop = abs(offset) ** 2 / (2 * EQUATOR)  # from the plane to the ellipsoid
    x, z = x - offset.imag * sin - drop * cos, z + offset.imag * cos - drop * sin
    latitude = math.atan2(z, (1 - ECCENTRICITY_SQUARED) * math.hypot(x, offset.real))
    return math.degrees(latitude), math.remainder(origin[1] + math.degrees(math.atan2(offset.real, x)), 360)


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
        return EQUATOR * east + x * self.stretch, EQUATOR * north + y * self.stretch

    def to_degrees(self, x: float, y: float) -> Degrees:
        east, north = self.to_mercator(x, y)
        return math.degrees(math.atan(math.sinh(north / EQUATOR))), math.degrees(east / EQUATOR)

    def to_world(self, latitude: float, longitude: float) -> tuple[float, float]:
        east, north = Georeference(latitude, longitude).to_mercator(0, 0)
        own_east, own_north = self.to_mercator(0, 0)
        return math.remainder(east - own_east, math.tau * EQUATOR) / self.stretch, (north - own_north) / self.stretch
