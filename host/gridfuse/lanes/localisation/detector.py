"""From a picture to points of paint on the ground."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ...planar import Places
from ...readings import Pixels
from .ridges import Cells, find_ridges, trace
from .top_view import COLUMN_STEP, COLUMNS, ROW_STEP, Floats, TopView

_SHORTEST, _FEWEST_PIXELS, _MOST_WOBBLE = 0.8, 4.0, 0.05
_BESIDE = np.array([[7, 9, 11, 13], [-7, -9, -11, -13]])
_DIMMEST, _LEAST_CLARITY = 0.9, 4.0
_UPRIGHT = 0.6
"""Seen from above, whatever stands upright points at the camera's foot, to within so many metres."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """The paint in one picture, in the vehicle's frame: a point in each row of the view that a stroke crosses."""

    view: TopView
    top: Cells
    """The view's brightness; 0 is out of sight."""
    points: Places
    directions: Places
    """Of each point's stroke, as a unit."""
    lengths: Floats
    """Of each point's stroke."""


class MarkingDetector:
    def __init__(self, camera: Camera, ridges: Callable[[TopView, Pixels], tuple[Cells, Cells]] = find_ridges) -> None:
        self.camera, self._ridges = camera, ridges
        self._view = TopView(camera, camera.size)

    def detect(self, pixels: Pixels) -> Sighting:
        """`pixels` are red, green and blue, at the camera's size or a plain scale of it."""
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise GridfuseError(f"a picture is height × width × 3 bytes, not {pixels.shape} of {pixels.dtype}")
        if (size := (pixels.shape[1], pixels.shape[0])) != self._view.size:
            if misfit := self.camera.misfit(*size):
                raise GridfuseError(misfit)
            self._view = TopView(self.camera, size)
        top, ridges = self._ridges(self._view, np.ascontiguousarray(pixels))
        return _strokes(self._view, top, trace(ridges))


def _strokes(view: TopView, top: Cells, crests: Floats) -> Sighting:
    """Keeps the chains of crests that are long, smooth and flat on the ground."""
    stroke = crests[:, 3].astype(np.intp)
    counts = np.bincount(stroke)[stroke]
    long = counts * ROW_STEP >= _SHORTEST
    stroke, counts, points = stroke[long], counts[long], view.places(crests[long, 0], crests[long, 1])

    def mean(values: Floats) -> Floats:
        return np.asarray(np.bincount(stroke, values)[stroke] / counts)

    x, y = (points - view.foot).real, (points - view.foot).imag
    middle, side = mean(x), mean(y)
    along, aside = x - middle, y - side
    slope = mean(along * aside) / (spread := mean(along**2))
    bow = along**2 - spread
    bend = mean(bow * aside) / mean(bow**2)
    wobble = np.sqrt(mean((aside - slope * along - bend * bow) ** 2))
    lengths = counts * ROW_STEP
    # Far off, one row of pixels is smeared over many rows of the view, and any speck looks long.
    focal = view.camera.focal[1] * view.size[1] / view.camera.size[1]
    pixels = focal * np.hypot(view.camera.position[2], side - slope * middle) * lengths / middle**2
    kept = (wobble < _MOST_WOBBLE + COLUMN_STEP * lengths / 20) & (pixels >= _FEWEST_PIXELS)
    kept &= np.abs(side - slope * middle) > _UPRIGHT
    kept &= _like_paint(top, view.cells(points), mean)
    angles = np.arctan(slope + 2 * bend * along * (lengths > 6))[kept]
    return Sighting(view, top, points[kept], np.exp(1j * angles).astype(complex), lengths[kept].astype(float))


def _like_paint(top: Cells, cells: NDArray[np.intp], mean: Callable[[Floats], Floats]) -> NDArray[np.bool_]:
    """Paint, even in shade, is about as bright as the road ahead, and stands out from the grain beside it.

    Ridges on vehicles and in plants do not.
    """
    ahead = top.reshape(-1, COLUMNS)[:48:2, COLUMNS // 2 - 32 : COLUMNS // 2 + 32 : 4]
    road = np.median(ahead[ahead > 0]) if ahead.any() else 0
    own, beside = mean(top[cells].astype(float)), top.take(cells[:, None, None] + _BESIDE, mode="clip")
    rise, grain = own - mean(beside.mean(axis=(1, 2))), mean(np.abs(np.diff(beside)).mean(axis=(1, 2)))
    return np.asarray((own >= _DIMMEST * road) & (rise >= _LEAST_CLARITY * grain))
