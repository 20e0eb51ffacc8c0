"""A conditional random field on a grid: what each labelling of its pixels, or of a map's cells, costs."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridfuse_codegen.errors import GridfuseError

from .classes import MAX_CLASSES

Floats = NDArray[np.float32]
Labels = NDArray[np.uint8]

TRUNCATION = 0.45
"""The share of a region that can be charged for. Below a half, an expansion move is solved exactly."""


class Field:
    """The energy of a labelling is the sum of three terms.

    - Pixels: `costs[y, x, label]`.
    - Pairs: `weights[y, x, 0]` if a pixel's label differs from the next in its row, and `weights[y, x, 1]` if from
      the next in its column. One number serves for all pairs.
    - Regions, numbered from 0 in `regions`: `region_weight` for each pixel that differs from its region's commonest
      label, up to `TRUNCATION` of the region. This is the robust Pⁿ model of Kohli, Ladický and Torr (2009).
    """

    def __init__(
        self, costs: ArrayLike, weights: ArrayLike, regions: ArrayLike | None = None, region_weight: float = 0.0
    ) -> None:
        self.costs: Floats = np.require(costs, np.float32, ("C", "W"))
        if self.costs.ndim != 3 or not self.costs.size or self.costs.shape[2] > MAX_CLASSES:
            raise GridfuseError(f"the costs are {self.costs.shape}, not height × width × 1 to {MAX_CLASSES} classes")
        shape = self.costs.shape[:2]
        try:
            self.weights: Floats = np.broadcast_to(np.asarray(weights, np.float32), (*shape, 2)).copy()
            self.regions = np.broadcast_to(0 if regions is None else regions, shape).astype(np.int32, order="C")
        except ValueError:
            raise GridfuseError(f"costs of {shape} pixels need weights of {(*shape, 2)}, regions of {shape}") from None
        self.weights[:, -1, 0] = self.weights[-1, :, 1] = 0
        self.region_weight = 0.0 if regions is None else float(region_weight)
        if not all(np.isfinite(part).all() for part in (self.costs, self.weights, self.region_weight)):
            raise GridfuseError("the costs and the weights must be finite")
        if min(self.weights.min(), self.region_weight, self.regions.min()) < 0 or self.regions.max() >= 1 << 24:
            raise GridfuseError("the weights must not be negative, and regions are numbered from 0 to 16,777,215")
        self.region_count = int(self.regions.max()) + 1

    def cheapest(self) -> Labels:
        """What the pixel costs alone would choose."""
        return np.asarray(self.costs.argmin(2), np.uint8)

    def reach(self) -> Floats:
        """The most that the pair and region terms can gain by a change of each pixel's label."""
        reach = self.weights[..., 0] + self.weights[..., 1] + np.float32(self.region_weight)
        reach[:, 1:] += self.weights[:, :-1, 0]
        reach[1:] += self.weights[:-1, :, 1]
        return reach

    def region_votes(self, labels: Labels) -> NDArray[np.int64]:
        """How many pixels of each region have each label."""
        classes = self.costs.shape[2]
        votes = np.bincount(
            (self.regions.astype(np.int64) * classes + labels).ravel(), None, self.region_count * classes
        )
        return votes.reshape(-1, classes)

    def energy(self, labels: Labels) -> float:
        pixels = np.take_along_axis(self.costs, labels[..., None], 2).sum(dtype=np.float64)
        along = self.weights[:, :-1, 0][labels[:, 1:] != labels[:, :-1]].sum(dtype=np.float64)
        down = self.weights[:-1, :, 1][labels[1:] != labels[:-1]].sum(dtype=np.float64)
        votes = self.region_votes(labels)
        dissent = np.minimum(votes.sum(1) - votes.max(1), TRUNCATION * votes.sum(1)).sum()
        return float(pixels + along + down + self.region_weight * dissent)
