"""The ground ahead of a camera as a grid: a row for each distance, and columns from right to left."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ...camera_model import project
from ...planar import Places

Floats = NDArray[np.float64]

ROWS, COLUMNS = 128, 512
ROW_STEP, COLUMN_STEP, NEAREST = 0.2, 0.04, 3.0
_LEAST_SEEN = 0.02


class TopView:
    """Which pixels each cell is sampled from, in images of one size. Places are in the vehicle's frame."""

    def __init__(self, camera: Camera, size: tuple[int, int]) -> None:
        self.camera, self.size = camera, size
        self.foot = complex(*camera.position[:2])
        """The ground under the camera."""
        rows, columns = np.indices((ROWS, COLUMNS)).reshape(2, -1)
        pixels = self.pixels(self.places(rows, columns))
        seen = ((pixels >= 0) & (pixels < np.subtract(size, (2, 1)))).all(axis=1)
        seen &= (columns > 0) & (columns < COLUMNS - 1)
        if seen.mean() < _LEAST_SEEN or camera.position[2] <= 0:
            raise GridfuseError(
                f"camera {camera.name!r} does not see the road {NEAREST:g} to {NEAREST + ROWS * ROW_STEP:.0f} m ahead; "
                "check its position, whose z is the height above the road, and its rpy_deg"
            )
        whole, shares = np.divmod((np.where(seen[:, None], pixels, 0) * 256).astype(np.int32), 256)
        self.offsets = (3 * (whole[:, 1] * size[0] + whole[:, 0])).astype(np.int32)
        self.shares = np.where(seen, shares[:, 0] | shares[:, 1] << 8, -1).astype(np.int32)

    def places(self, rows: NDArray[np.number], columns: NDArray[np.number]) -> Places:
        ahead, left = NEAREST + ROW_STEP * rows, COLUMN_STEP * (columns - (COLUMNS - 1) / 2)
        return np.asarray(self.foot + ahead + 1j * left, complex)

    def pixels(self, places: Places) -> NDArray[np.float32]:
        return project(self.camera, np.column_stack([places.real, places.imag, np.zeros(len(places))]), size=self.size)

    def cells(self, places: Places) -> NDArray[np.intp]:
        """Flat indices. A place beyond the grid gets a cell that is out of sight."""
        rows = np.rint((places.real - self.foot.real - NEAREST) / ROW_STEP).astype(np.intp)
        columns = np.rint((places.imag - self.foot.imag) / COLUMN_STEP + (COLUMNS - 1) / 2).astype(np.intp)
        return np.where((rows >= 0) & (rows < ROWS) & (columns >= 0) & (columns < COLUMNS), rows * COLUMNS + columns, 0)
