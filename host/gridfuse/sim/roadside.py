"""What lines a winding road: a wall, a kerb or a row of parked cars."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from . import models
from .motion import Still
from .roads import Road
from .world import Body, Model

_PIECE = 3.0
Piece = tuple[Model, float, float]
"""A model, the length of road that it takes, and how far it stands back."""


def _wall(random: np.random.Generator) -> Piece:
    return models.wall(1.1 * _PIECE, random.uniform(0.9, 1.5)), _PIECE, random.uniform(-0.03, 0.03)


def _kerb(random: np.random.Generator) -> Piece:
    return models.pavement(1.15 * _PIECE, 2.0, random.uniform(0.12, 0.16)), _PIECE, 0.0


def _parked(random: np.random.Generator) -> Piece:
    model = models.van() if random.random() < 0.2 else models.car(*random.uniform((3.7, 1.65), (4.8, 1.9)))
    gap = random.uniform(4, 7) if random.random() < 0.1 else random.uniform(0.7, 2)
    return model, model.size[0] + gap, random.uniform(-0.2, 0.2)


CONTOURS: dict[str, Callable[[np.random.Generator], Piece]] = {"wall": _wall, "kerb": _kerb, "cars": _parked}


def roadside(road: Road, contour: str, offset: float, start: float, end: float, seed: int = 0) -> Iterator[Body]:
    """Bodies between two stations, whose faces toward lane 0 lie at `offset`."""
    if contour not in CONTOURS:
        raise GridfuseError(f"there is no contour called {contour!r}; the contours are {', '.join(CONTOURS)}")
    random = np.random.default_rng([seed, 4])
    while start < end:
        model, length, back = CONTOURS[contour](random)
        middle = offset + np.sign(offset) * (model.size[1] / 2 + back)
        yield Body(model, Still(*road.pose(start + length / 2, middle)))
        start += length
