"""The distance to the nearest obstacles of each place, built for the part of the map that is in reach."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..planar import Places
from . import kernels
from .maps import ObstacleMap

REACH_SIGMAS = 400
"""Returns from further away are left out."""
WINDOWS = 16
_WHOLE_MAP_CELLS = 1 << 24
_STRIDE_SIGMAS = 200


@dataclass(frozen=True, eq=False)
class Window:
    corner: complex
    cell: float
    cells: kernels.Cells

    def inside(self, places: Places) -> Places:
        return (places - self.corner) / self.cell


class Field:
    def __init__(self, world: ObstacleMap, sigma: float) -> None:
        self.world, self.sigma, self.reach = world, sigma, REACH_SIGMAS * sigma
        self._cell = sigma / kernels.CELLS_PER_SIGMA
        self._x, self._y = world.obstacles.real, world.obstacles.imag
        self._whole = np.ptp(self._x) * np.ptp(self._y) < _WHOLE_MAP_CELLS * self._cell**2
        self._windows: dict[tuple[int, int], Window] = {}  # the last used is last

    def around(self, place: complex) -> Window:
        steps = 0j if self._whole else place / (_STRIDE_SIGMAS * self.sigma)
        key = round(steps.real), round(steps.imag)
        self._windows[key] = window = self._windows.pop(key, None) or self._built(*key)
        if len(self._windows) > WINDOWS:
            del self._windows[next(iter(self._windows))]
        return window

    def _built(self, east: int, north: int) -> Window:
        stride = _STRIDE_SIGMAS * self.sigma
        half = np.inf if self._whole else self.reach + 0.6 * stride
        near = (np.abs(self._x - east * stride) < half) & (np.abs(self._y - north * stride) < half)
        obstacles, labels = self.world.obstacles[near], self.world.labels[near]
        if not len(obstacles):
            return Window(complex(east, north) * stride, self._cell, np.full((1, 1), kernels.EMPTY, np.uint32))
        if self.world.resolution >= self.sigma:
            obstacles, labels = smoothed(obstacles, labels, self.world.resolution)
        margin = 5 * self.sigma * (1 + 1j)
        corner = complex(obstacles.real.min(), obstacles.imag.min()) - margin
        size = (complex(obstacles.real.max(), obstacles.imag.max()) + margin - corner) / self._cell
        window = Window(corner, self._cell, np.full((int(size.imag), int(size.real)), kernels.EMPTY, np.uint32))
        kernels.stamp(window.cells, window.inside(obstacles), labels)
        return window


def smoothed(cells: Places, labels: NDArray[np.uint8], resolution: float) -> tuple[Places, NDArray[np.uint8]]:
    """Points along the walls that the cells stand for. A staircase of cells would seem to fix a pose along its wall."""
    from scipy.spatial import cKDTree

    tree = cKDTree(np.column_stack([cells.real, cells.imag]), balanced_tree=False)
    one, other = tree.query_pairs(1.5 * resolution, output_type="ndarray").T
    own, neighbours, sums = np.concatenate([one, other]), np.concatenate([other, one]), cells.copy()
    np.add.at(sums, own, cells[neighbours])
    counts = np.bincount(own, minlength=len(cells))
    points, thin = sums / (counts + 1), np.minimum(counts[one], counts[other]) < 6
    one, other = one[thin], other[thin]
    return np.concatenate([points, (points[one] + points[other]) / 2]), np.concatenate([labels, labels[one]])
