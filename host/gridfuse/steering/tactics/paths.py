"""Where the vehicle will go, and how much of that has been seen free. Places are x + iy in the world frame."""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import planar
from ...compiled import compiled
from ...object_risk import Footprint
from ...planar import Places
from ...readings import Pose
from ...results import Scene

_EMPTY_MASS = 128  # of 255. The tracker's belief fades below this in about half a second unseen


class Spot(NamedTuple):
    """A place, and a unit vector that points ahead there."""

    place: complex
    facing: complex

    @classmethod
    def of(cls, pose: Pose) -> Spot:
        return cls(planar.position_of(pose), planar.facing(pose))

    def moved(self, ahead: float, left: float = 0.0) -> Spot:
        return Spot(self.place + complex(ahead, left) * self.facing, self.facing)

    def sees(self, place: complex) -> complex:
        """The place as ahead + i·left."""
        return (place - self.place) / self.facing


class Path(NamedTuple):
    """The vehicle's origin every `step` metres, from where it is now."""

    places: Places
    facings: Places
    step: float
    curvature: float
    """At its start."""

    @property
    def length(self) -> float:
        return (len(self.places) - 1) * self.step


def pursue(guide: Places, start: Spot, look_ahead: float, lock: float, length: float, step: float) -> Path:
    """The path of a vehicle that always steers for the point of `guide` that is `look_ahead` away."""
    places, facings = np.empty((2, int(length / step) + 2), complex)
    places[0], facings[0] = start
    return Path(places, facings, step, _pursue(guide, look_ahead, lock, step, places, facings))


def seen_free(scene: Scene, path: Path, footprint: Footprint, margin: float) -> float:
    """Metres of the path over which the footprint, widened by `margin`, stays on cells that were seen free.

    A cell counts if a beam crossed it in this frame, or so lately that the tracker still holds it empty.
    The cells under the vehicle are not asked about.
    """
    grid, here = scene.grid, Spot.of(scene.pose)
    empty = np.zeros(grid.index.shape, np.uint8) if scene.filtered is None else scene.filtered.empty_mass
    corner, scale = complex(*grid.origin), 1 / grid.resolution
    steps = _free_steps(
        grid.index,
        empty,
        (path.places - corner) * scale,
        path.facings,
        (here.place - corner) * scale,
        here.facing,
        np.multiply(footprint, scale),
        margin * scale,
    )
    return max(steps - 1, 0) * path.step


@compiled
def _pursue(guide: Places, look_ahead: float, lock: float, step: float, places: Places, facings: Places) -> float:
    knot, first = max(np.abs(guide - places[0]).argmin(), 1), 0.0
    for n in range(len(places) - 1):
        while knot < len(guide) - 1 and abs(guide[knot] - places[n]) < look_ahead:
            knot += 1
        near, far = abs(guide[knot - 1] - places[n]), abs(guide[knot] - places[n])
        share = max((look_ahead - near) / (far - near), 0.0) if far > near else 1.0
        goal = (guide[knot - 1] + share * (guide[knot] - guide[knot - 1]) - places[n]) / facings[n]
        curvature = min(max(2 * goal.imag / abs(goal) ** 2, -lock), lock)
        first = first if n else curvature
        half_turn = cmath.exp(0.5j * curvature * step)
        places[n + 1] = places[n] + step * facings[n] * half_turn
        facings[n + 1] = facings[n] * half_turn**2
    return first


@compiled
def _free_steps(
    index: NDArray[np.int8],
    empty: NDArray[np.uint8],
    places: Places,
    facings: Places,
    here: complex,
    facing: complex,
    footprint: NDArray[np.float64],
    margin: float,
) -> int:
    """In cells. Only the front and the sides can meet anything, and points 0.7 apart miss no whole cell."""
    back, front, right, left = footprint[0], footprint[1], footprint[2], footprint[3]
    corners = (
        complex(back, right - margin),
        complex(front, right - margin),
        complex(front, left + margin),
        complex(back, left + margin),
    )
    for n in range(len(places)):
        for side in range(3):
            start, span = corners[side], corners[side + 1] - corners[side]
            count = math.ceil(abs(span) / 0.7)
            for point in range(count + 1):
                place = places[n] + (start + span * point / count) * facings[n]
                column, row = math.floor(place.real), math.floor(place.imag)
                if not (0 <= row < index.shape[0] and 0 <= column < index.shape[1]):
                    return n
                if index[row, column] < 0 or (index[row, column] == 0 and empty[row, column] >= _EMPTY_MASS):
                    continue
                own = (place - here) / facing
                if not (back - 1 <= own.real <= front + 1 and right - 1 <= own.imag <= left + 1):
                    return n
                # Beside the vehicle, within a cell of it, only a return stops it.
                if index[row, column] > 0 and not (back <= own.real <= front and right <= own.imag <= left):
                    return n
    return len(places)
