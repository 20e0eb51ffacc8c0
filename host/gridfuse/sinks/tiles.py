"""An unbounded plane of small integers, of which only the written parts take memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

TILE = 128
Key = tuple[int, int]
"""A tile's (column, row), in tiles."""
_Part = tuple[slice, slice]


class TiledPlane:
    """Cells are addressed by their world (column, row), and start as 0."""

    def __init__(self) -> None:
        self.tiles: dict[Key, NDArray[np.int8]] = {}

    def read(self, corner: tuple[int, int], shape: tuple[int, ...]) -> NDArray[np.int8]:
        window = np.zeros(shape, np.int8)
        for key, in_tile, in_window in overlaps(corner, shape):
            if key in self.tiles:
                window[in_window] = self.tiles[key][in_tile]
        return window

    def write(self, corner: tuple[int, int], window: NDArray[np.int8]) -> None:
        for key, in_tile, in_window in overlaps(corner, window.shape):
            if key not in self.tiles:
                if not window[in_window].any():
                    continue
                self.tiles[key] = np.zeros((TILE, TILE), np.int8)
            self.tiles[key][in_tile] = window[in_window]


def overlaps(corner: tuple[int, int], shape: tuple[int, ...], side: int = TILE) -> Iterator[tuple[Key, _Part, _Part]]:
    """Each tile under a window, with their shared cells as the tile and as the window number them."""
    columns = list(_spans(corner[0], shape[1], side))
    for row, tile_rows, window_rows in _spans(corner[1], shape[0], side):
        for column, tile_columns, window_columns in columns:
            yield (column, row), (tile_rows, tile_columns), (window_rows, window_columns)


def _spans(start: int, length: int, side: int) -> Iterator[tuple[int, slice, slice]]:
    for tile in range(start // side, (start + length - 1) // side + 1):
        first, end = max(start, tile * side), min(start + length, (tile + 1) * side)
        yield tile, slice(first - tile * side, end - tile * side), slice(first - start, end - start)
