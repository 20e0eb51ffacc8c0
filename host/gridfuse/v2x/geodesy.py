"""Between a run's world and WGS 84. Points and directions are complex numbers: x + iy, or east + i north."""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

from ..earth import Degrees, east_north, moved_by


def direction_of(bearing_deg: float) -> complex:
    return cmath.rect(1, math.radians(90 - bearing_deg))


def bearing_of(direction: complex) -> float:
    """Degrees clockwise from north."""
    return (90 - math.degrees(cmath.phase(direction))) % 360


class Tie(NamedTuple):
    """A point of the world, its place on the Earth, and the world's x axis as east + i north there."""

    point: complex
    degrees: Degrees
    x_axis: complex

    def degrees_at(self, point: complex) -> Degrees:
        return moved_by(self.degrees, (point - self.point) * self.x_axis)

    def at(self, degrees: Degrees) -> Tie:
        """The same tie, made at another place. Meridians converge, so north is not quite the same there."""
        middle = math.radians(degrees[0] + self.degrees[0]) / 2
        convergence = math.radians(math.remainder(degrees[1] - self.degrees[1], 360)) * math.sin(middle)
        point = self.point + east_north(degrees, self.degrees) / self.x_axis
        return Tie(point, degrees, self.x_axis * cmath.rect(1, -convergence))
