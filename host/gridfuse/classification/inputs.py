"""The network's inputs, cut by the edge's own C, so that training, host and edge see the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import MAX_IMAGE_SIDE
from gridfuse_codegen.errors import GridfuseError

from .. import vision_library
from ..camera_model import object_records
from ..results import Grid, TrackedObject

PATCH_SHAPE = (2, 40, 40)
MAX_CROP_SIDE = 512


def checked_picture(rgb: NDArray[Any]) -> NDArray[np.uint8]:
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or max(rgb.shape) > MAX_IMAGE_SIDE:
        raise GridfuseError(
            f"a picture is H×W×3 bytes, at most {MAX_IMAGE_SIDE} a side, not {rgb.dtype} of shape {rgb.shape}"
        )
    return rgb


def crop_input(rgb: NDArray[np.uint8], side: int, box: Sequence[float] | None = None) -> NDArray[np.float32]:
    """The `box` (left, top, right, bottom) of an H×W×3 picture, or all of it, as 3 × side × side."""
    height, width = checked_picture(rgb).shape[:2]
    left, top, right, bottom = (0, 0, width, height) if box is None else box
    inside = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    if not (inside[2] - inside[0] >= 0.01 and inside[3] - inside[1] >= 0.01 and 1 <= side <= MAX_CROP_SIDE):
        raise GridfuseError(f"cannot cut {side}×{side} from the box {box} of a {width}×{height} picture")
    ffi, library = vision_library.load()
    crop = np.empty((3, side, side), np.float32)
    library.gf_crop(ffi.from_buffer(np.ascontiguousarray(rgb)), width, height, inside, side, ffi.from_buffer(crop))
    return crop


def patch_input(grid: Grid, x: float, y: float, yaw: float) -> NDArray[np.float32]:
    """The grid about the world's (x, y), with columns along `yaw`: what is occupied, and the share that is free."""
    ffi, library = vision_library.load()
    patch, sight = np.empty(PATCH_SHAPE, np.float32), Sight(grid)
    library.gf_cut_patch(sight.pointer, x - grid.origin[0], y - grid.origin[1], yaw, ffi.from_buffer(patch))
    return patch


class Sight:
    """A `gf_sight`, and the memory that it points to."""

    def __init__(
        self,
        grid: Grid,
        objects: Sequence[TrackedObject] = (),
        views: Sequence[bytes] = (),
        time: float = 0.0,
        with_cells: bool = True,
    ) -> None:
        ffi, _ = vision_library.load()
        cells = np.ascontiguousarray(grid.index if grid.index.itemsize <= 2 else np.sign(grid.index).astype(np.int8))
        parts: list[Any] = [cells, object_records(objects, grid.origin), b"".join(views)]
        self._memory = [ffi.from_buffer(part) for part in parts]
        sizes = cells.itemsize, *cells.shape[::-1], len(objects), len(views)
        self.pointer = ffi.new("gf_sight *", [*self._memory, *sizes, round(time * 1e6) % 2**32, grid.resolution])
        if not with_cells:
            self.pointer.cells = ffi.NULL
