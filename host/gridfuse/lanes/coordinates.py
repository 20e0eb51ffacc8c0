"""Checks the lines that a map file gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from .georeference import Georeference
from .polylines import Points, stations

MAX_COORDINATE, MAX_LINE_LENGTH, MAX_SIDE = 2e7, 1e5, 5e5
"""Metres."""


def line_of(pairs: Any) -> Points:
    """Raises ValueError."""
    points = np.array(pairs, float)
    if points.ndim != 2 or len(points) < 2 or points.shape[1] != 2:
        raise ValueError("a line needs at least two points")
    if not (np.abs(points) <= MAX_COORDINATE).all():
        raise ValueError(f"a coordinate is missing, or beyond {MAX_COORDINATE / 1000:,.0f} km")
    if stations(points)[-1] > MAX_LINE_LENGTH:
        raise ValueError(f"a line is longer than {MAX_LINE_LENGTH / 1000:.0f} km")
    return points


def projected(degrees: Points, name: str) -> tuple[Georeference, Points]:
    """Latitudes and longitudes as metres from the middle of their extent."""
    latitudes, longitudes = degrees.T
    unwrapped = longitudes[0] + (longitudes - longitudes[0] + 180) % 360 - 180
    latitude, longitude = (float(axis.min() + axis.max()) / 2 for axis in (latitudes, unwrapped))
    georeference = Georeference(round(latitude, 6), round((longitude + 180) % 360 - 180, 6))
    points = georeference.to_local(latitudes, longitudes)
    if not (np.abs(points) <= MAX_SIDE / 2).all():
        raise GridfuseError(
            f"{name} spans more than {MAX_SIDE / 1000:.0f} km, from latitude {latitudes.min():g} to "
            f"{latitudes.max():g} and longitude {longitudes.min():g} to {longitudes.max():g}; cut out a smaller area"
        )
    return georeference, points


@contextmanager
def reading(place: str | Callable[[], str]) -> Iterator[None]:
    """Reports what is missing or malformed there. A function tells how far a loop has come."""
    where = place if callable(place) else lambda: place
    try:
        yield
    except GridfuseError:
        raise
    except KeyError as error:
        raise GridfuseError(f"{where()}: {error.args[0]} is missing") from None
    except (AttributeError, LookupError, OverflowError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise GridfuseError(f"{where()}: {error}") from None
