"""Finds the lines near a point, in a time that depends only on what is there."""

from __future__ import annotations

import math
from bisect import bisect, bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from gridfuse_codegen.errors import GridfuseError

from .polylines import Points, as_places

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
        self._margin = CELL / 2 + float(widths.max(initial=0))
        # Each piece as its middle, the turn that lays it along x, and its half length and half width.
        along = as_places(steps[order])
        sizes = abs(along) / 2 + 1j * widths[self._owners]
        self._pieces = np.column_stack([as_places(starts[order]) + along / 2, np.exp(-1j * np.angle(along)), sizes])
        firsts = np.flatnonzero(np.diff(cells[:, 1], prepend=cells[:1, 1] - 1)).tolist()
        self._columns = cells[:, 0].tolist()
        self._rows = dict(zip(cells[firsts, 1].tolist(), pairwise([*firsts, len(cells)]), strict=True))

    def _runs(self, x: float, y: float, reach: float) -> list[slice]:
        """The pieces filed in a square, which lie together for each row of cells."""
        if 2 * reach / CELL >= math.sqrt(len(self._owners)):
            return [slice(0, len(self._owners))]
        (west, east), (south, north) = ((int((at - reach) // CELL), int((at + reach) // CELL)) for at in (x, y))
        rows = (self._rows.get(row, (0, 0)) for row in range(south, north + 1))
        return [slice(bisect_left(self._columns, west, *row), bisect(self._columns, east, *row)) for row in rows]

    def near(self, x: float, y: float, radius: float) -> list[int]:
        """The numbers, rising, of the lines that come within `radius` and their half width."""
        runs = self._runs(x, y, radius + self._margin)
        pieces, owners = (np.concatenate([whole[run] for run in runs]) for whole in (self._pieces, self._owners))
        middles, turns, sizes = pieces.T
        seen = (complex(x, y) - middles) * turns
        beyond = np.maximum(abs(seen.real) - sizes.real, 0)
        close = np.sqrt(beyond * beyond + seen.imag * seen.imag) <= radius + sizes.imag
        return sorted(set(owners[close].tolist()))
