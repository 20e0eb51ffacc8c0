"""What an annotated map says about where the vehicle is."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple


class Turn(NamedTuple):
    """Roughly where it is, and the heading to leave at, in the map's frame."""

    x: float
    y: float
    heading: float
    distance: float
    """Metres still to go; below 0 once past it."""


class Advice(NamedTuple):
    network: str | None = None
    speed: float = math.inf
    """The limit in m/s, which falls ahead of a slower stretch or a stop."""
    stop_in: float = math.inf
    """Metres to a noted stop."""
    turn: Turn | None = None
    lane_change: Literal["left", "right"] | None = None
    curvature: float | None = None
    """For the lane's middle, only where a note lets the map steer while no network is confident."""


NO_ADVICE = Advice()
