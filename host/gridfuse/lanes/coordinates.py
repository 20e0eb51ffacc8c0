"""Checks the lines that a map file gives."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from .polylines import Points, stations

MAX_COORDINATE, MAX_LINE_LENGTH = 2e7, 1e5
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


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Reports what is missing or malformed there."""
    try:
        yield
    except GridfuseError:
        raise
    except KeyError as error:
        raise GridfuseError(f"{place}: {error.args[0]} is missing") from None
    except (AttributeError, IndexError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise GridfuseError(f"{place}: {error}") from None
