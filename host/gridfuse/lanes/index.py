"""Finds the lines near a point, in a time that depends only on what is there."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gridfuse_codegen.errors import GridfuseError

from .polylines import Points, distances_to_segments

CELL, MAX_TOTAL_LENGTH = 32.0, 5e8
"""Metres."""


class LineIndex:
    """Lines are cut into pieces no longer than a cell, and each piece is filed under the cell of its middle."""

    def __init__(self, lines: Sequence[Points], half_widths: ArrayLike = 0.0) -> None:
        points = np.concatenate([*lines, np.empty((0, 2))])
        owners = np.repeat(np.arange(len(lines)), np.array([len(line) for line in lines], int))
        joined = owners[1:] == owners[:-1]
        starts, steps, owners = points[:-1][joined], np.diff(points, axis=0)[joined], owners[1:][joined]
        cuts = (np.hypot(*steps.T) // CELL + 1).astype(int)
        if (length := float(np.hypot(*steps.T).sum())) > MAX_TOTAL_LENGTH:
            raise GridfuseError(
                f"its lines add up to {length / 1000:,.0f} km; the limit is {MAX_TOTAL_LENGTH / 1000:,.0f} km"
            )
        segment = np.repeat(np.arange(len(cuts)), cuts)
        steps = (steps / cuts[:, None])[segment]
        starts = starts[segment] + (np.arange(len(segment)) - (cuts.cumsum() - cuts)[segment])[:, None] * steps
        cells = ((starts + steps / 2) // CELL).astype(np.int64)
        order = np.lexsort(cells.T)
        cells, self._owners = cells[order], owners[segment][order]
        widths = np.broadcast_to(np.asarray(half_widths, float), len(lines))
        self._pieces = np.column_stack([starts[order], steps[order], widths[self._owners]])
        self._margin = CELL / 2 + float(widths.max(initial=0))
        firsts = np.flatnonzero(np.diff(cells, axis=0, prepend=cells[:1] - 1).any(axis=1)).tolist()
        spans = map(range, firsts, [*firsts[1:], len(cells)])
        self._cells = {(x, y): span for (x, y), span in zip(cells[firsts].tolist(), spans, strict=True)}

    def near(self, x: float, y: float, radius: float) -> list[int]:
        """The numbers, rising, of the lines that come within `radius` and their half width."""
        reach = radius + self._margin
        chosen: list[int] | slice = slice(None)
        if 2 * reach / CELL < math.sqrt(len(self._cells)):
            columns, rows = (range(int((at - reach) // CELL), int((at + reach) // CELL) + 1) for at in (x, y))
            chosen = [piece for row in rows for column in columns for piece in self._cells.get((column, row), ())]
        pieces = self._pieces[chosen]
        close = distances_to_segments(np.array([x, y]), pieces[:, :2], pieces[:, 2:4]) <= radius + pieces[:, 4]
        return sorted(set(self._owners[chosen][close].tolist()))
