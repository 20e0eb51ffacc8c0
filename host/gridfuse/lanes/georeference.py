"""Ties a map's metres to WGS 84."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gridfuse_codegen.errors import GridfuseError, missing_extra

from .polylines import Points


def extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise missing_extra(f"this map needs {name} ({error})", "lanes") from None


@dataclass(frozen=True)
class Georeference:
    """A transverse Mercator projection: x is east and y north at the origin, whose degrees these are."""

    latitude: float
    longitude: float

    @cached_property
    def _projection(self) -> Any:
        return extra("pyproj").Proj(proj="tmerc", ellps="WGS84", lat_0=self.latitude, lon_0=self.longitude)

    def to_local(self, latitude: ArrayLike, longitude: ArrayLike) -> Points:
        """x and y along a new last axis."""
        return np.stack(self._projection(longitude, latitude), axis=-1)

    def place(self, latitude: float, longitude: float) -> Points:
        """`to_local` for what a user typed."""
        points = self.to_local(latitude, longitude)
        if not np.isfinite(points).all():
            raise GridfuseError(
                f"latitude {latitude} and longitude {longitude} are far from this map, "
                f"which is at latitude {self.latitude} and longitude {self.longitude}"
            )
        return points

    def to_wgs84(self, x: ArrayLike, y: ArrayLike) -> Points:
        """Latitude and longitude along a new last axis."""
        return np.stack(self._projection(x, y, inverse=True)[::-1], axis=-1)
