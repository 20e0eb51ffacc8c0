"""From a tile's votes to its classes: the second CRF."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d, grey_closing

from ...sinks.tiles import overlaps
from ..classes import UNLABELLED
from ..crf import Field
from ..expansion import alpha_expansion
from .geotiff import FREE, LABELS, OBSTACLE, OCCUPANCY, PROBABILITIES, Bytes, read_layer, write_layer
from .manifest import TILE, Key, Manifest, Tally
from .votes import ENDING, GROUND, HELD_OUT, Votes
from .votes import OBSTACLE as OBSTACLE_VOTES

HALO = 16
"""Cells of the neighbouring tiles that are smoothed along with a tile, so that no seam shows."""
_PRIOR = 2.0  # votes that each class starts with; a near view casts 16
_BORDER_COST = 0.12  # of each metre of border, in square metres of unit cost
_NAMING_REACH = 0.25  # metres from a labelled return within which an obstacle takes its class
_LEAST_IN_SIGHT = 0.25  # a cell that is hidden far more often than seen was seen only by mistake
_SWEEPS = 2


def neighbours(key: Key) -> list[Key]:
    """The tile itself among them."""
    return [(key[0] + column, key[1] + row) for column, row in product((-1, 0, 1), repeat=2)]


def merge_tile(target: Path, sources: Sequence[Path], classes: int) -> None:
    """`sources` are in the order of driving."""
    if not target.exists():
        votes = Votes.load(sources[0], classes)
        for later in sources[1:]:
            votes.add(Votes.load(later, classes))
        votes.save(target)


def label_tile(folder: Path, manifest: Manifest, key: Key) -> Tally:
    """Write a tile's layers, unless an interrupted job did, and score them. `manifest` needs only its neighbours."""
    stem, classes = folder / f"{manifest.stem(key)}", len(manifest.class_set)
    shape = (TILE + 2 * HALO,) * 2
    counts, occupancy = np.zeros((3, classes + 1, *shape), np.uint16), np.zeros(shape, np.int8)
    for other, of_tile, of_window in overlaps((key[0] * TILE - HALO, key[1] * TILE - HALO), shape, TILE):
        if name := manifest.stem(other):
            votes = Votes.load(folder / f"{name}{ENDING}", classes)
            counts[(..., *of_window)], occupancy[of_window] = votes.counts[(..., *of_tile)], votes.occupancy[of_tile]
    own = (..., slice(HALO, -HALO), slice(HALO, -HALO))
    if Path(f"{stem}.{LABELS}.tif").exists():
        labels = read_layer(stem, LABELS, classes)
    else:
        counts[GROUND, list(manifest.class_set.movable)] *= occupancy >= 0
        tallied, bodies = cell_votes(counts, occupancy, manifest.resolution)
        labels, tallied = smoothed(tallied, bodies, manifest.resolution)[own], tallied[own]
        shares = (tallied * (255 / np.maximum(tallied.sum(0), 1)) + 0.5).astype(np.uint8)
        state = np.select([occupancy[own] > 0, occupancy[own] < 0], [OBSTACLE, FREE]).astype(np.uint8)
        for layer, cells in ((PROBABILITIES, shares), (OCCUPANCY, state), (LABELS, labels)):
            write_layer(stem, layer, cells, manifest, key)
    held_out, labelled = counts[HELD_OUT][own], labels != UNLABELLED
    agreeing = held_out[(labels[labelled], *labelled.nonzero())].sum()
    return Tally(int(labelled.sum()), int(held_out.sum()), int(held_out.sum(0)[labelled].sum()), int(agreeing))


def cell_votes(
    counts: NDArray[np.uint16], occupancy: NDArray[np.int8], resolution: float
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """[class, row, column], and which cells are of obstacles, with the small unseen gaps between their returns.

    Only some of an obstacle's cells had a return in a view, so each asks those around it.
    """
    ground, hidden, bodies = counts[GROUND, :-1], counts[GROUND, -1], occupancy > 0
    seen = ground.max(axis=0) > np.float32(_LEAST_IN_SIGHT) * hidden
    votes = (ground * seen).astype(np.float32)
    if bodies.any():
        reach = max(round(_NAMING_REACH / resolution), 1)
        bodies |= grey_closing(bodies, 2 * reach + 1) & (occupancy == 0) & ~seen
        tent = reach + 1 - np.abs(np.arange(-reach, reach + 1))
        for plane, named in zip(votes, counts[OBSTACLE_VOTES, :-1] * (occupancy > 0), strict=True):
            plane[bodies] = correlate1d(correlate1d(named, tent, 0, np.float32), tent, 1)[bodies] if named.any() else 0
    return votes, bodies


def smoothed(votes: NDArray[np.float32], obstacles: NDArray[np.bool_], resolution: float) -> Bytes:
    """A cell with no votes stays unlabelled, and nothing spreads across it, or between obstacles and the ground."""
    seen, labels = np.asarray(votes.any(axis=0)), np.full(obstacles.shape, UNLABELLED, np.uint8)
    if not seen.any():
        return labels
    rows, columns = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    voted, seen = np.flatnonzero(votes.any(axis=(1, 2))), seen[box]
    costs = -np.log(votes[(voted, *box)] + np.float32(_PRIOR)).transpose(1, 2, 0)
    kinds = seen * (1 + obstacles[box])
    weights = np.zeros((*seen.shape, 2), np.float32)
    weights[:, :-1, 0] = seen[:, 1:] & (kinds[:, 1:] == kinds[:, :-1])
    weights[:-1, :, 1] = seen[1:] & (kinds[1:] == kinds[:-1])
    chosen = alpha_expansion(Field(costs, weights * (_BORDER_COST / resolution)), sweeps=_SWEEPS)
    labels[box] = np.where(seen, voted[chosen], UNLABELLED)
    return labels
