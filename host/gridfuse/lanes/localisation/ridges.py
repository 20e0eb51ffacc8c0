"""Ridge detection on the processor. The arithmetic is in ports/ridges."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import library

from ...readings import Pixels
from .top_view import COLUMNS, ROWS, Floats, TopView

Cells = NDArray[np.int16]
FOLDER = "ports/ridges"
_SLANT, _MOST_CRESTS = 3.5, ROWS * COLUMNS // 8
_DECLARATIONS = """
void gf_ridges(void *rgb, int32_t stride, void *offsets, void *shares, int32_t cells, void *top, void *ridges);
int32_t gf_trace(void *ridges, int32_t rows, int32_t columns, float slant, void *crests, int32_t room);
"""


def _load() -> tuple[Any, Any]:
    return library.load_helper("ridges", _DECLARATIONS, (FOLDER,), ("gf_ridges.c",), tuned=True)


def find_ridges(view: TopView, pixels: Pixels) -> tuple[Cells, Cells]:
    """The flat view from above, and each cell's ridge strength. `pixels` are contiguous, and of the view's size."""
    ffi, functions = _load()
    top, ridges, raw = np.empty(ROWS * COLUMNS, np.int16), np.zeros(ROWS * COLUMNS, np.int16), ffi.from_buffer
    functions.gf_ridges(
        raw(pixels), 3 * view.size[0], raw(view.offsets), raw(view.shares), len(top), raw(top), raw(ridges)
    )
    return top, ridges


def trace(ridges: Cells) -> Floats:
    """The row, column, strength and stroke of each ridge's middle in each row, nearest first."""
    ffi, functions = _load()
    crests = np.empty((_MOST_CRESTS, 4), np.float32)
    count = functions.gf_trace(ffi.from_buffer(ridges), ROWS, COLUMNS, _SLANT, ffi.from_buffer(crests), len(crests))
    return crests[:count].astype(float)
