"""What the ground looks like, what class each thing is, and the light that they are seen in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .raycast import Floats

Bytes = NDArray[np.uint8]


class Label(IntEnum):
    """CamVid's class ids."""

    SKY = 0
    BUILDING = 1
    POLE = 2
    ROAD = 3
    PAVEMENT = 4
    TREE = 5
    """Any plant."""
    SIGN = 6
    FENCE = 7
    CAR = 8
    PEDESTRIAN = 9
    CYCLIST = 10
    NOTHING = 255
    """Of a beam with no return."""


class Surface(NamedTuple):
    label: int
    colour: tuple[int, int, int]
    reflectance: float = 0.3
    """The share of a laser's near infrared that comes back."""


ASPHALT = Surface(Label.ROAD, (92, 92, 96), 0.15)
MARKING = Surface(Label.ROAD, (225, 225, 220), 0.9)
PAVING = Surface(Label.PAVEMENT, (160, 154, 146))
LAWN = Surface(Label.TREE, (84, 122, 58), 0.5)

_SURFACES = {
    kind: surface
    for kinds, surface in {
        "building": Surface(Label.BUILDING, (168, 132, 110)),
        "pole": Surface(Label.POLE, (70, 72, 76)),
        "pavement": PAVING,
        "grass": LAWN,
        "tree bush hedge": Surface(Label.TREE, (56, 96, 46)),
        "sign": Surface(Label.SIGN, (210, 50, 45)),
        "wall rail fence": Surface(Label.FENCE, (134, 118, 100)),
        "car van lorry bus": Surface(Label.CAR, (120, 120, 135)),
        "pedestrian mannequin": Surface(Label.PEDESTRIAN, (96, 76, 90)),
        "cyclist": Surface(Label.CYCLIST, (70, 96, 130)),
    }.items()
    for kind in kinds.split()
}


def surface_of(kind: str) -> Surface:
    """Of a model. One of an unknown kind, such as a plain box, counts as a building."""
    return _SURFACES.get(kind, _SURFACES["building"])


class Paint(Protocol):
    @property
    def surfaces(self) -> Sequence[Surface]: ...

    def at(self, x: Floats, y: Floats) -> NDArray[np.integer]:
        """For flat arrays of places in the world: which of `surfaces` lies at each."""


@dataclass(frozen=True)
class Strips:
    """Bands along x. `surfaces` go from right to left, and `edges` are the rising y between them."""

    surfaces: Sequence[Surface] = (ASPHALT,)
    edges: Sequence[float] = ()

    def at(self, x: Floats, y: Floats) -> NDArray[np.integer]:
        return np.searchsorted(self.edges, y)


@dataclass(frozen=True)
class Crossed:
    """Another paint, with a band of `surface` along y from x = `start` to `end`."""

    under: Paint
    surface: Surface
    start: float
    end: float

    @property
    def surfaces(self) -> Sequence[Surface]:
        return (*self.under.surfaces, self.surface)

    def at(self, x: Floats, y: Floats) -> NDArray[np.integer]:
        return np.where((x >= self.start) & (x < self.end), len(self.under.surfaces), self.under.at(x, y))


@dataclass(frozen=True)
class Light:
    brightness: float = 1.0
    sun: tuple[float, float] = (2.2, 0.9)
    """Its bearing and elevation, in radians."""
    shade: float = 0.6
    """The share of light that is left in a shadow. With 1 there are none."""
    dapple: float = 0.0
    """About what share of the ground lies in patchy shadow, as under trees that are not in the scene."""
    texture: float = 0.1
    """How much a surface's brightness varies from place to place."""
    noise: float = 2.0
    """The camera's, as a standard deviation in grey levels."""

    @property
    def to_sun(self) -> tuple[float, float, float]:
        bearing, elevation = self.sun
        return math.cos(elevation) * math.cos(bearing), math.cos(elevation) * math.sin(bearing), math.sin(elevation)


NIGHT = Light(brightness=0.01, shade=1.0, noise=3.0)
