"""A Paint made of strokes along lines: roads, verges and worn markings."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled
from .paint import Surface
from .raycast import Floats

_CELL = 2.0


class Strokes:
    """Each stroke is a row of x, y, x, y, half its width, and its surface. Later surfaces cover earlier ones.

    The first surface lies everywhere else. Strokes are a few metres long at most, with round ends.
    """

    def __init__(self, surfaces: Sequence[Surface], strokes: Floats) -> None:
        self.surfaces, self._strokes = surfaces, strokes[np.argsort(-strokes[:, 5], kind="stable")]
        ends, halves = self._strokes[:, :4].reshape(-1, 2, 2), self._strokes[:, 4:5]
        low, high = ends.min(axis=1) - halves, ends.max(axis=1) + halves
        self._corner = low.min(axis=0)
        first, last = (((bound - self._corner) // _CELL).astype(np.int64) for bound in (low, high))
        self._shape = last.max(axis=0) + 1
        offsets = np.indices((last - first).max(axis=0) + 1).reshape(2, -1).T
        members, chosen = np.nonzero((first[:, None] + offsets <= last[:, None]).all(axis=2))
        cells = np.ravel_multi_index(tuple((first[members] + offsets[chosen]).T), self._shape)
        order = np.argsort(cells, kind="stable")
        self._members, self._starts = members[order], np.searchsorted(cells[order], np.arange(self._shape.prod() + 1))

    def at(self, x: Floats, y: Floats) -> NDArray[np.integer]:
        return _topmost(x, y, self._strokes, self._corner, self._shape, self._starts, self._members)


@compiled
def _topmost(
    x: Floats,
    y: Floats,
    strokes: Floats,
    corner: Floats,
    shape: NDArray[np.int64],
    starts: NDArray[np.int64],
    members: NDArray[np.int64],
) -> NDArray[np.int64]:
    found = np.zeros(len(x), np.int64)
    for n in range(len(x)):
        column, row = math.floor((x[n] - corner[0]) / _CELL), math.floor((y[n] - corner[1]) / _CELL)
        if 0 <= column < shape[0] and 0 <= row < shape[1]:
            for member in range(starts[column * shape[1] + row], starts[column * shape[1] + row + 1]):
                k = members[member]
                dx, dy = strokes[k, 2] - strokes[k, 0], strokes[k, 3] - strokes[k, 1]
                u, v = x[n] - strokes[k, 0], y[n] - strokes[k, 1]
                share = min(max((u * dx + v * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
                if (u - share * dx) ** 2 + (v - share * dy) ** 2 <= strokes[k, 4] ** 2:
                    found[n] = int(strokes[k, 5])
                    break
    return found
