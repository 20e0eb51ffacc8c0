"""Reads a map folder, and writes one from arrays."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ...earth import Georeference
from ...sinks.tiles import overlaps
from ..classes import UNLABELLED, ClassSet
from .geotiff import FREE, LABELS, OBSTACLE, OCCUPANCY, PROBABILITIES, Bytes, read_layer, write_layer
from .manifest import TILE, TILES, Key, Manifest, name_of

MAX_WINDOW_CELLS = 1 << 28
Bounds = tuple[float, float, float, float]
"""Least x, least y, greatest x, greatest y."""


@dataclass(frozen=True, eq=False)
class MapWindow:
    """A rectangle of a map. Cells are [row = y, column = x]."""

    labels: Bytes
    """The obstacle's class where there is one, else the ground's. `UNLABELLED` where no camera saw it."""
    obstacles: NDArray[np.bool_]
    """What a LIDAR hit, but for what moved."""
    free: NDArray[np.bool_]
    """What a LIDAR saw free."""
    origin: tuple[float, float]
    """World (x, y) of the outer corner of cell [0, 0]."""
    resolution: float
    classes: ClassSet


class SemanticMap:
    """A folder that `gridfuse map` wrote. Tiles are read when they are asked for."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.manifest = Manifest.load(self.folder)
        self.resolution, self.classes = self.manifest.resolution, self.manifest.class_set
        self.georeference = self.manifest.georeference

    @property
    def bounds(self) -> Bounds:
        keys = list(self.manifest.tile_keys()) or [(0, 0)]
        return *self.manifest.corner(np.min(keys, 0).tolist()), *self.manifest.corner((np.max(keys, 0) + 1).tolist())

    def tiles(self) -> Iterator[MapWindow]:
        return (self._cells((column * TILE, row * TILE), (TILE, TILE)) for column, row in self.manifest.tile_keys())

    def window(self, bounds: Bounds | None = None) -> MapWindow:
        """The cells that cover `bounds`, by default the whole map."""
        return self._cells(*self._covering(bounds))

    def probabilities(self, bounds: Bounds | None = None) -> NDArray[np.float32]:
        """[class, row, column] for the same cells as `window`; all 0 where a cell is unlabelled."""
        corner, shape = self._covering(bounds)
        return np.divide(self._layer(PROBABILITIES, corner, (len(self.classes), *shape), 0), 255, dtype=np.float32)

    def _covering(self, bounds: Bounds | None) -> tuple[Key, tuple[int, int]]:
        left, bottom, right, top = (round(value / self.resolution, 4) for value in bounds or self.bounds)
        corner = math.floor(left), math.floor(bottom)
        shape = max(math.ceil(top) - corner[1], 1), max(math.ceil(right) - corner[0], 1)
        if math.prod(shape) > MAX_WINDOW_CELLS:
            raise GridfuseError(f"{self.folder}: {shape[1]}×{shape[0]} cells are too many to hold; read it by tiles")
        return corner, shape

    def _cells(self, corner: Key, shape: tuple[int, int]) -> MapWindow:
        labels, occupancy = self._layer(LABELS, corner, shape, UNLABELLED), self._layer(OCCUPANCY, corner, shape, 0)
        origin = corner[0] * self.resolution, corner[1] * self.resolution
        return MapWindow(labels, occupancy == OBSTACLE, occupancy == FREE, origin, self.resolution, self.classes)

    def _layer(self, layer: str, corner: Key, shape: tuple[int, ...], blank: int) -> Bytes:
        cells = np.full(shape, blank, np.uint8)
        for key, of_tile, of_cells in overlaps(corner, shape[-2:], TILE):
            if stem := self.manifest.stem(key):
                cells[(..., *of_cells)] = read_layer(self.folder / stem, layer, len(self.classes))[(..., *of_tile)]
        return cells


def write_map(folder: str | os.PathLike[str], window: MapWindow, georeference: Georeference | None = None) -> None:
    """Store arrays as a new map. Their origin must be a whole number of cells."""
    folder, cells = Path(folder), np.divide(window.origin, window.resolution)
    if folder.exists() and any(folder.iterdir()):
        raise GridfuseError(f"{folder}: is not empty")
    if not np.allclose(cells, cells.round(), rtol=0, atol=1e-3):
        raise GridfuseError(f"the origin {window.origin} is not a whole number of cells of {window.resolution} m")
    parts = list(overlaps((round(cells[0]), round(cells[1])), window.labels.shape, TILE))
    manifest = Manifest(
        resolution=window.resolution,
        georeference=georeference,
        classes=json.loads(window.classes.to_json()),
        tiles={name_of(key): "given" for key, _, _ in parts},
    )
    (folder / TILES / "given").mkdir(parents=True)
    for key, of_tile, of_cells in parts:
        labels, occupancy = np.full((TILE, TILE), UNLABELLED, np.uint8), np.zeros((TILE, TILE), np.uint8)
        labels[of_tile] = window.labels[of_cells]
        occupancy[of_tile] = np.where(window.obstacles[of_cells], OBSTACLE, window.free[of_cells] * FREE)
        certain = np.equal.outer(np.arange(len(window.classes)), labels) * np.uint8(255)
        for layer, content in ((LABELS, labels), (OCCUPANCY, occupancy), (PROBABILITIES, certain)):
            write_layer(folder / f"{manifest.stem(key)}", layer, content, manifest, key)
    manifest.save(folder)
