"""The road from above, and the search for the shape that straightens it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ...lanes.localisation.top_view import COLUMN_STEP, COLUMNS, NEAREST, ROW_STEP, ROWS, TopView
from ...readings import Pixels
from . import kernels
from .kernels import Floats, Values

LANE_WIDTH = 3.6
LANE = LANE_WIDTH / (2 * COLUMN_STEP)
"""A lane's width in cells. Everything scales with the lane, so a model car's track looks like a highway."""
_ROWS = 40
_TIGHTEST, _MOST_HEADING = 1 / 30, 0.3


def _grid(slants: Iterable[float], bows: Iterable[float]) -> Floats:
    return np.array(sorted(itertools.product([0.0], slants, bows), key=np.linalg.norm))


_AROUND = _grid(np.arange(-3, 4) * 1.5, np.arange(-2, 3) * 1.5)
ROUNDS = [
    (_AROUND, np.exp(-(_AROUND**2).sum(axis=1) / 150)),
    *((_grid((-step, 0, step), (-step, 0, step)), np.ones(9)) for step in (0.8, 0.4, 0.2)),
]
"""The changes to a shape that are tried, ever finer, and their weights: a road bends little between two pictures."""


class Shape(NamedTuple):
    """A line on the road, `middle + slant * along + bow * along²` cells to the left; `along` is -1 to 1 in the view."""

    middle: float
    slant: float
    bow: float

    def at(self, along: float) -> float:
        return self.middle + (self.slant + self.bow * along) * along

    def moved(self, left: float) -> Shape:
        return Shape(self.middle + left, self.slant, self.bow)


def check_width(name: str, metres: float) -> None:
    if not 0.02 <= metres <= 20:
        raise GridfuseError(f"the {name} is {metres:g} m; it must be from 0.02 to 20 m")


class RoadView:
    """A few rows and every other column of the lane detector's view, in pictures of one size."""

    def __init__(self, camera: Camera, size: tuple[int, int], lane_width: float) -> None:
        if misfit := camera.misfit(*size):
            raise GridfuseError(misfit)
        self.size, self.scale, self.cell = size, lane_width / LANE_WIDTH, lane_width / LANE
        unseen = GridfuseError(
            f"camera {camera.name!r} does not see a lane {lane_width:g} m wide, {NEAREST * self.scale:.2g} to "
            f"{(NEAREST + ROWS * ROW_STEP) * self.scale:.2g} m ahead; check the lane's width, the camera's position, "
            "whose z is the height above the road, and its rpy_deg"
        )
        enlarged = camera.model_copy(update={"position": tuple(np.divide(camera.position, self.scale).tolist())})
        try:
            self._top = TopView(enlarged, size)
        except GridfuseError:
            raise unseen from None
        offsets, shares = self._top.offsets.reshape(ROWS, COLUMNS), self._top.shares.reshape(ROWS, COLUMNS)
        seen = np.flatnonzero(shares[:, COLUMNS // 2] >= 0)
        if len(seen) < _ROWS:
            raise unseen
        # Closer together nearby, where the picture has more to tell.
        spare = (seen[-1] - seen[0] - _ROWS + 1) * np.linspace(0, 1, _ROWS) ** 1.5
        rows = seen[0] + np.arange(_ROWS) + np.rint(spare).astype(int)
        self.offsets, self.shares = offsets[rows, ::2].copy(), shares[rows, ::2].copy()
        places = self.scale * self._top.places(rows, np.array(COLUMNS / 2 - 1))
        self._axis = float(places[0].imag)
        self._middle, self._half = float(places.real[[0, -1]].mean()), float(np.ptp(places.real) / 2)
        self.along: Floats = (places.real - self._middle) / self._half
        self.vehicle = -self._middle / self._half
        self.camera = (camera.position[0] - self._middle) / self._half
        """The `along` of the vehicle's origin, and of the camera."""
        self.far = slice(int(np.searchsorted(self.along, 0)), None)
        self._every_shape = self._shapes_through_the_vehicle()

    def _shapes_through_the_vehicle(self) -> Floats:
        bow = round(_TIGHTEST / self.scale * self._half**2 / 2 / self.cell)
        slant = round(_MOST_HEADING * self._half / self.cell)
        shapes = _grid(np.arange(-slant, slant + 1.0, 2), np.arange(-bow, bow + 1.0, 2))
        shapes[:, 1] -= 2 * shapes[:, 2] * self.vehicle
        shapes[:, 0] = -(shapes[:, 1] + shapes[:, 2] * self.vehicle) * self.vehicle - self._axis / self.cell
        return shapes

    def sample(self, pixels: Pixels) -> Values:
        return kernels.sample_edges(np.ascontiguousarray(pixels).ravel(), 3 * self.size[0], self.offsets, self.shares)

    def straighten(self, edges: Values, last: Shape | None) -> Shape:
        """The road's shape, near the last one. Without one, every shape is tried, and it passes through the vehicle."""
        if last is None:
            shapes = self._every_shape
            last = shapes[kernels.sharpest(edges, self.along, shapes, np.ones(len(shapes)))]
        shape = np.array(last)
        for steps, weights in ROUNDS:
            shape += steps[kernels.sharpest(edges, self.along, shape + steps, weights)]
        return Shape(*shape.tolist())

    def unbend(self, edges: Values, shape: Shape) -> Values:
        return kernels.unbend(edges, self.along, *shape)

    def ahead(self, along: float) -> float:
        return self._middle + self._half * along

    def place(self, shape: Shape, along: float) -> complex:
        """x + iy in metres, in the vehicle's frame."""
        return complex(self.ahead(along), self._axis + self.cell * shape.at(along))

    def slope(self, shape: Shape, along: float) -> float:
        return (shape.slant + 2 * shape.bow * along) * self.cell / self._half

    def curvature(self, shape: Shape) -> float:
        return float(2 * shape.bow * self.cell / self._half**2 / (1 + self.slope(shape, 0) ** 2) ** 1.5)

    def pixels(self, places: NDArray[np.complex128]) -> NDArray[np.float32]:
        return self._top.pixels(places / self.scale)
