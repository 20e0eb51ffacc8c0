"""A map as localisation needs it: where the obstacles are, what they are, and where a vehicle may stand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ..planar import Places

UNLABELLED = 255
FREE_SPACING = 0.2


@dataclass(frozen=True, eq=False)
class ObstacleMap:
    """Places are x + iy in metres."""

    resolution: float
    obstacles: Places
    """The centres of the occupied cells."""
    free: Places
    """Where a search for the vehicle looks. They need not be as dense as the cells."""
    classes: Sequence[str] = ()
    labels: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    """For each obstacle, its place in `classes`, or UNLABELLED. Empty for a map with no classes."""
    movable: Sequence[int] = ()
    """The labels of what comes and goes, such as cars."""
    name: str = "the map"

    def __post_init__(self) -> None:
        if not len(self.obstacles):
            raise GridfuseError(f"{self.name}: has no obstacles, so there is nothing to match the scans with")
        if not self.classes:
            object.__setattr__(self, "labels", np.full(len(self.obstacles), UNLABELLED, np.uint8))
        labelled = self.labels[self.labels != UNLABELLED]
        if len(self.labels) != len(self.obstacles) or (labelled >= len(self.classes)).any():
            raise GridfuseError(f"{self.name}: needs a label for each obstacle, below {len(self.classes)} or 255")

    @property
    def is_movable(self) -> NDArray[np.bool_]:
        """By label, up to UNLABELLED."""
        return np.isin(np.arange(UNLABELLED + 1), self.movable)

    def without_movable(self) -> ObstacleMap:
        stays = ~self.is_movable[self.labels]
        return replace(self, obstacles=self.obstacles[stays], labels=self.labels[stays])


def centres_of(mask: NDArray[np.bool_], resolution: float, spacing: float = 0.0) -> Places:
    """Of the set cells of a [y, x] grid, from its corner. With `spacing`, only of cells about that far apart."""
    step = max(int(spacing / resolution), 1)
    rows, columns = np.nonzero(mask[::step, ::step])
    return np.asarray((columns * step + 0.5 + 1j * (rows * step + 0.5)) * resolution)
