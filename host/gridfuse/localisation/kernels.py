"""The compiled loops. Places are complex numbers, in cells from the corner of their grid.

A field's cell is four bytes: the distance level and label of the nearest obstacle, then those of the nearest one of
another class. A level is LEVELS_PER_SIGMA × distance / sigma, up to FAR.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled
from ..planar import Places

Floats = NDArray[np.float64]
Cells = NDArray[np.uint32]

GEOMETRIC, NAIVE, DIRICHLET = range(3)
CELLS_PER_SIGMA = 2
LEVELS_PER_SIGMA = 8
FAR = 28
EMPTY = FAR | 255 << 8 | FAR << 16 | 255 << 24
_LEVELS_PER_CELL = LEVELS_PER_SIGMA / CELLS_PER_SIGMA
_REACH = math.ceil(FAR / _LEVELS_PER_CELL)
_MEMO = 256
_FACTORS = 40  # so many likelihoods, from 1e-7 to 1e7, multiply without overflow


@compiled
def stamp(cells: Cells, obstacles: Places, labels: NDArray[np.uint8]) -> None:
    """The outermost cells stay empty, so that a place outside the field can be moved onto its edge."""
    for number in range(len(obstacles)):
        x, y, label = obstacles[number].real, obstacles[number].imag, np.int64(labels[number])
        for row in range(max(int(y) - _REACH, 1), min(int(y) + _REACH + 1, cells.shape[0] - 1)):
            for column in range(max(int(x) - _REACH, 1), min(int(x) + _REACH + 1, cells.shape[1] - 1)):
                level = int(math.sqrt((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2) * _LEVELS_PER_CELL + 0.5)
                cell = np.int64(cells[row, column])
                first, second = cell & 0xFFFF, cell >> 16
                if level < first & 255:
                    cells[row, column] = level | label << 8 | (second if first >> 8 == label else first) << 16
                elif level < second & 255 and first >> 8 != label:
                    cells[row, column] = first | (level | label << 8) << 16


@compiled
def log_likelihoods(
    cells: Cells,
    places: Places,
    headings: Floats,
    ends: Places,
    model: int,
    tables: Any,
    log_classes: Floats,
    labels: NDArray[np.int64],
    unmapped: Floats,
) -> Floats:
    """For each pose, the sum over the beams. A beam that was not recognised has the label −1."""
    hit, extra, normalisers, trust = tables
    count, width, last = len(places), np.int32(cells.shape[1]), log_classes.shape[1] - 1
    right, top = np.float32(width - 1), np.float32(cells.shape[0] - 1)
    x, y = np.empty(count, np.float32), np.empty(count, np.float32)
    cos, sin = np.empty(count, np.float32), np.empty(count, np.float32)
    for pose in range(count):
        x[pose], y[pose] = places[pose].real, places[pose].imag
        cos[pose], sin[pose] = math.cos(headings[pose]), math.sin(headings[pose])
    flat, at, products, sums = cells.ravel(), np.empty(count, np.uint32), np.ones(count), np.zeros(count)
    # A beam ends in few kinds of cell, however many poses there are, so each kind is worked out once.
    kinds, values = np.empty(_MEMO, np.uint32), np.empty(_MEMO)
    for beam in range(len(ends)):
        ahead, left = np.float32(ends[beam].real), np.float32(ends[beam].imag)
        label, floor = labels[beam], unmapped[beam]
        for pose in range(count):
            column = min(max(x[pose] + cos[pose] * ahead - sin[pose] * left, np.float32(0)), right)
            row = min(max(y[pose] + sin[pose] * ahead + cos[pose] * left, np.float32(0)), top)
            at[pose] = np.int32(row) * width + np.int32(column)
        if model == GEOMETRIC:
            for pose in range(count):
                products[pose] *= hit[np.uint8(flat[at[pose]])] + floor
        elif label < 0:
            for pose in range(count):
                kind = flat[at[pose]]
                products[pose] *= max(hit[np.uint16(kind)], hit[np.uint16(kind >> np.uint32(16))]) + floor
        else:
            kinds[:] = 0xFFFFFFFF
            for pose in range(count):
                kind = flat[at[pose]]
                slot = np.uint32(kind * np.uint32(2654435761)) >> np.uint32(24)
                if kinds[slot] != kind:
                    first, second = np.int64(kind) & 0xFFFF, np.int64(kind) >> 16
                    one, other = first >> 8, second >> 8
                    if model == NAIVE:
                        mapped = max(hit[first] * (one in (label, 255)), hit[second] * (other in (label, 255)))
                    else:
                        # An obstacle with no label adds nothing to the Dirichlet's parameters.
                        level, other_level = FAR if one == 255 else first & 255, FAR if other == 255 else second & 255
                        exponent = normalisers[level, other_level] + extra[level] * log_classes[beam, min(one, last)]
                        exponent += extra[other_level] * log_classes[beam, min(other, last)]
                        mapped = max(hit[first], hit[second]) * (trust * math.exp(exponent) + 1 - trust)
                    kinds[slot], values[slot] = kind, mapped + floor
                products[pose] *= values[slot]
        if beam % _FACTORS == _FACTORS - 1 or beam == len(ends) - 1:
            for pose in range(count):
                sums[pose], products[pose] = sums[pose] + math.log(products[pose]), 1.0
    return sums


@compiled
def agreement(
    cells: Cells, place: complex, ends: Places, in_front: NDArray[np.bool_], solid: int, movable: NDArray[np.bool_]
) -> tuple[int, int]:
    """How many beams end within two sigmas of an obstacle, and how many others went through one that cannot move."""
    hits = through = 0
    top, right = cells.shape[0] - 1, cells.shape[1] - 1
    for beam in range(len(ends)):
        end, length = ends[beam], abs(ends[beam] - place)
        if cells[min(max(int(end.imag), 0), top), min(max(int(end.real), 0), right)] & 255 <= 2 * LEVELS_PER_SIGMA:
            hits += 1
        elif in_front[beam]:
            step = (end - place) / length
            for steps in range(_REACH, int(length) - _REACH):
                point = place + step * steps
                cell = cells[min(max(int(point.imag), 0), top), min(max(int(point.real), 0), right)]
                if cell & 255 <= solid and not movable[cell >> 8 & 255]:
                    through += 1
                    break
    return hits, through


@compiled
def best_headings(image: NDArray[np.uint8], starts: NDArray[np.int64], offsets: NDArray[np.int64]) -> Floats:
    """For each start in a flat image: the most that a row of `offsets` collects from it, and which row that is."""
    best = np.zeros((2, len(starts)))
    for number in range(len(starts)):
        for heading in range(len(offsets)):
            total = 0
            for beam in range(offsets.shape[1]):
                total += image[np.uint64(starts[number] + offsets[heading, beam])]
            if total > best[0, number]:
                best[0, number], best[1, number] = total, heading
    return best


@compiled
def resampled(weights: Floats, count: int, phase: float) -> NDArray[np.int64]:
    """Systematic: `count` evenly spaced picks from weights that add up to 1."""
    picks = np.empty(count, np.int64)
    source, reached = 0, weights[0]
    for pick in range(count):
        while reached < (pick + phase) / count and source < len(weights) - 1:
            source += 1
            reached += weights[source]
        picks[pick] = source
    return picks
