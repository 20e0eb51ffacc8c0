"""How a pilot drives, and the distances that follow from that and from the vehicle's size."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from gridfuse_codegen.errors import GridfuseError

from ...object_risk import Footprint

Side = Literal["left", "right"]
_REACTION_S = 0.3
_ROOM_TO_PULL_OUT = 1.6  # vehicle lengths


def sign_of(side: str) -> int:
    if side not in ("left", "right"):
        raise GridfuseError(f'a side is "left" or "right", not {side!r}')
    return 1 if side == "left" else -1


@dataclass(frozen=True)
class Style:
    speed: float
    """On a clear road, in m/s."""
    lane_width: float | None = None
    """Roughly, in metres. None is twice the vehicle's width."""
    turning_radius: float | None = None
    """The vehicle's tightest, in metres. None is its length."""
    braking: float = 3.0
    """What it plans on, in m/s², also sideways in a bend. The vehicle has to be able to do more."""
    passes: tuple[Side, ...] = ("left", "right")
    """The sides on which it may pass an obstacle, the preferred one first. With none it stops instead."""
    keeps: Side = "right"
    """Which lane it turns into, where a branch has several."""

    def __post_init__(self) -> None:
        for name in ("speed", "lane_width", "turning_radius", "braking"):
            if (value := getattr(self, name)) is not None and not 0 < value <= 100:
                raise GridfuseError(f"a style's {name} must be above 0 and at most 100, not {value}")
        for side in (*self.passes, self.keeps):
            sign_of(side)


class Vehicle:
    """A style for one footprint. Distances scale with its length, so a model car behaves like a real one."""

    def __init__(self, style: Style, footprint: Footprint) -> None:
        self.style, self.footprint = style, footprint
        self.length, self.width = footprint[1] - footprint[0], footprint[3] - footprint[2]
        self.lane_width = style.lane_width or 2 * self.width
        self.turning_radius = style.turning_radius or self.length
        self.margin, self.gap = self.width / 5, _ROOM_TO_PULL_OUT * self.length
        self.crawl = self.speed_in_bend(1 / self.turning_radius)
        self.horizon = self.stopping_distance(style.speed) + self.gap + self.length / 2
        """How much of its path must be free for it to keep its speed, and a little more."""

    def stopping_distance(self, speed: float) -> float:
        return speed * (_REACTION_S + speed / (2 * self.style.braking))

    def speed_to_stop_in(self, distance: float) -> float:
        """It is 0 for the last tenth of a length, so that the vehicle does not creep."""
        lag = self.style.braking * _REACTION_S
        return math.sqrt(lag * lag + 2 * self.style.braking * distance) - lag if distance > self.length / 10 else 0.0

    def speed_in_bend(self, curvature: float) -> float:
        return math.sqrt(self.style.braking / abs(curvature)) if curvature else math.inf

    def look_ahead(self, speed: float) -> float:
        """Of pure pursuit."""
        return max(self.length, 0.8 * speed)
