"""ALVINN's input: 30×32 grey levels from a camera, a laser's range or reflectance image, or the occupancy grid."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.plan import SUBCELLS
from gridfuse_codegen.steering_network import COLUMNS, INPUTS, ROWS, RetinaLayout, Source

from ..camera_model import pinhole, pixel_rays
from ..readings import Pose
from ..results import Grid
from .kernels import box_means, summed_area
from .network import Retinas
from .views import STRAIGHT, Projection, View

MODEL_CAR_CAMERA = pinhole("assumed", (0.15, 0, 0.15), (0, 10, 0), (160, 120), (80, 80))
"""Stands in for a calibration that is not known. Only virtual views depend on it."""
MODEL_CAR_LOCK = 2.0
"""A full lock in 1/m, for recordings that give only the stick's position."""
_BLUE = 0.0, 0.0, 1.0  # in plain grey, grass is as bright as asphalt
_ENOUGH_ROWS = 120
_LEVEL_GROUND, _LEVELS_PER_METRE = 64, 160
_GRID_LEVELS = np.array([128, 255, 0], np.uint8)  # by the sign of a cell's index
_HIGH_ABOVE = 50  # in widths of the picture


def ground_layout(camera: Camera, farthest: float, source: Source = "camera", width: float = 1.0) -> RetinaLayout:
    """A retina on the ground up to `farthest` metres ahead. It takes the middle `width` of the image's columns."""
    rays = pixel_rays(camera, (17, 240))[:, 8]
    near = np.flatnonzero((rays[:, 2] < 0) & (camera.position[2] * rays[:, 0] <= -rays[:, 2] * farthest))
    if len(near) < 2 or camera.position[2] <= 0:
        raise GridfuseError(
            f"camera {camera.name!r} sees no ground within {farthest:g} m; "
            "check its position, whose z is the height above the road, and its rpy_deg"
        )
    window = (1 - width) / 2, near[0] / len(rays), (1 + width) / 2, (near[-1] + 1) / len(rays)
    return RetinaLayout(source=source, camera=camera, window=window, colour=_BLUE)


def grid_layout(ahead: float, across: float) -> RetinaLayout:
    """A retina on the occupancy grid, in metres."""
    return RetinaLayout(source="grid", area=(ahead, across))


def _overhead(ahead: float, across: float) -> Camera:
    """Looks straight down on an area, and half as far again all round for the virtual views."""
    height = min(_HIGH_ABOVE * across, 1000)
    focal = 2 * COLUMNS * height / across, 2 * ROWS * height / ahead
    return pinhole("grid", (ahead / 2, 0, height), (0, 90, 0), (4 * COLUMNS, 4 * ROWS), focal)


class Retina:
    """Makes retinas from one sensor's images, which may have any size.

    A camera's is uint8, RGB or grey. A reflectance image is uint8, or floats from 0 to 1. A range image is in metres
    along each pixel's ray, with 0, NaN or infinity for no return. A grid's comes from `grid_image`.
    """

    def __init__(self, layout: RetinaLayout) -> None:
        self.layout, self.camera = layout, _overhead(*layout.area) if layout.area else layout.camera or MODEL_CAR_CAMERA
        self.projection = Projection(self.camera, (0.25, 0.25, 0.75, 0.75) if layout.area else layout.window)
        self._boxes = functools.lru_cache(maxsize=1024)(self.projection.boxes)
        self._colour = np.divide(layout.colour, np.abs(layout.colour).sum()).astype(np.float32)
        self._black = -255 * float(np.minimum(self._colour, 0).sum())

    def look(self, image: NDArray[Any], view: View = STRAIGHT) -> Retinas:
        retina: Retinas = self.look_all(image, [view])[0]
        return retina

    def look_all(self, image: NDArray[Any], views: Sequence[View]) -> Retinas:
        """[view, 30, 32]. The last thousand views are remembered, and cost far less than a new one."""
        levels = self._levels(image)
        _, top, _, bottom = self.layout.window
        stride = max(1, min(int(len(levels) * (bottom - top)), levels.shape[1]) // _ENOUGH_ROWS)
        sums, retinas = summed_area(levels, self._colour, stride), np.empty((len(views), INPUTS), np.uint8)
        for view, retina in zip(views, retinas, strict=True):
            box_means(sums, self._boxes(view)[0], self._black, retina)
        return retinas.reshape(-1, ROWS, COLUMNS)

    def seen_share(self, view: View) -> float:
        """How much of a view is in the image. The rest is extrapolated."""
        return self._boxes(view)[1]

    def grid_image(self, grid: Grid, pose: Pose) -> NDArray[np.uint8]:
        """The grid around a vehicle at `pose`, heading up: free is dark, occupied bright, and unknown between."""
        rows, columns = np.ogrid[: self.camera.size[1], : self.camera.size[0]]
        (middle, _, height), centre, focal = self.camera.position, self.camera.centre, self.camera.focal
        ahead, left = middle + (centre[1] - rows) * height / focal[1], (centre[0] - columns) * height / focal[0]
        step = grid.resolution / SUBCELLS
        place = np.rint(pose[:2, 3] / step) * step  # where the grid was fused from, and a board looks from
        x, y = (
            np.floor((pose[axis, 0] * ahead + pose[axis, 1] * left + place[axis] - origin) / grid.resolution)
            for axis, origin in enumerate(grid.origin)
        )
        inside = (x >= 0) & (x < grid.index.shape[1]) & (y >= 0) & (y < grid.index.shape[0])
        image = np.full(inside.shape, _GRID_LEVELS[0])
        image[inside] = _GRID_LEVELS[np.sign(grid.index[y[inside].astype(np.intp), x[inside].astype(np.intp)])]
        return image

    def _levels(self, image: NDArray[Any]) -> NDArray[np.uint8]:
        """[row, column, channel]"""
        source, shape = self.layout.source, image.shape
        if (
            shape[2:] not in ((), (1,), *([(3,), (4,)] if source == "camera" else []))
            or image.ndim < 2
            or not image.size
        ):
            raise GridfuseError(f"a {source} image cannot have the shape {list(shape)}")
        if self.layout.camera and (misfit := self.camera.misfit(shape[1], shape[0])):
            raise GridfuseError(misfit)
        image = image.reshape(*shape[:2], -1)
        if source == "range":  # as heights, which stay the same in a virtual view while ranges do not
            ranges = np.where(np.isfinite(image) & (image > 0), image, np.nan)
            heights = self.camera.position[2] + ranges * pixel_rays(self.camera, (shape[1], shape[0]))[..., 2:]
            image = _bytes(_LEVEL_GROUND + _LEVELS_PER_METRE * np.nan_to_num(heights))
        elif source == "reflectance" and image.dtype.kind == "f":
            image = _bytes(255 * np.nan_to_num(image, posinf=0, neginf=0))
        if image.dtype != np.uint8:
            raise GridfuseError(f"a {source} image is uint8, not {image.dtype}")
        return np.ascontiguousarray(image)


def _bytes(levels: NDArray[np.floating[Any]]) -> NDArray[np.uint8]:
    return np.asarray(np.rint(np.clip(levels, 0, 255)), np.uint8)
