"""Pictures, costs and labels at another size."""

from __future__ import annotations

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ..compiled import compiled
from ..readings import Pixels
from .crf import Floats, Labels

Shape = tuple[int, int]
"""Height, then width."""
MAX_WIDTH = 4096


def shape_at_height(rgb: Pixels, height: int, multiple: int = 1) -> Shape:
    width = min(rgb.shape[1] * height / rgb.shape[0], MAX_WIDTH)
    return max(round(height / multiple), 1) * multiple, max(round(width / multiple), 1) * multiple


def resized_picture(rgb: Pixels, shape: Shape) -> Pixels:
    if rgb.shape[:2] == shape:
        return rgb
    return np.asarray(PIL.Image.fromarray(rgb).resize(shape[::-1], PIL.Image.Resampling.BICUBIC))


def resized_values(values: Floats, shape: Shape) -> Floats:
    """Height × width × classes, interpolated linearly."""
    if values.shape[:2] == shape:
        return values
    wide = _widened(np.require(values, np.float32, ("C", "W")), *_neighbours(values.shape[1], shape[1]))
    return _heightened(wide.reshape(len(wide), -1), *_neighbours(len(wide), shape[0])).reshape(*shape, -1)


def resized_labels(labels: Labels, shape: Shape) -> Labels:
    """Each pixel takes the label that weighs most among its four neighbours, so that outlines have no steps."""
    if labels.shape == shape:
        return labels
    return _voted(labels, *_neighbours(labels.shape[0], shape[0]), *_neighbours(labels.shape[1], shape[1]))


def _neighbours(before: int, after: int) -> tuple[NDArray[np.int64], Floats]:
    """For each new pixel, the old ones on either side of its centre, and their shares."""
    places = np.clip((np.arange(after) + 0.5) * before / after - 0.5, 0, before - 1)
    sides = np.stack([np.floor(places), np.ceil(places)], 1).astype(np.int64)
    return sides, np.stack([1 - places % 1, places % 1], 1).astype(np.float32)


@compiled
def _widened(values: Floats, columns: NDArray[np.int64], shares: Floats) -> Floats:
    wide = np.empty((len(values), len(columns), values.shape[2]), np.float32)
    for y in range(len(values)):
        for x in range(len(columns)):
            left, right, first, second = values[y, columns[x, 0]], values[y, columns[x, 1]], shares[x, 0], shares[x, 1]
            for label in range(values.shape[2]):
                wide[y, x, label] = left[label] * first + right[label] * second
    return wide


@compiled
def _heightened(values: Floats, rows: NDArray[np.int64], shares: Floats) -> Floats:
    tall = np.empty((len(rows), values.shape[1]), np.float32)
    for y in range(len(rows)):
        upper, lower, first, second = values[rows[y, 0]], values[rows[y, 1]], shares[y, 0], shares[y, 1]
        for place in range(values.shape[1]):
            tall[y, place] = upper[place] * first + lower[place] * second
    return tall


@compiled
def _voted(
    labels: Labels, rows: NDArray[np.int64], row_shares: Floats, columns: NDArray[np.int64], column_shares: Floats
) -> Labels:
    voted, votes = np.empty((len(rows), len(columns)), np.uint8), np.zeros(256, np.float32)
    for y in range(len(rows)):
        for x in range(len(columns)):
            best = labels[rows[y, 0], columns[x, 0]]
            for corner in range(4):
                label = labels[rows[y, corner >> 1], columns[x, corner & 1]]
                votes[label] += row_shares[y, corner >> 1] * column_shares[x, corner & 1]
                best = label if votes[label] > votes[best] else best
            voted[y, x] = best
            for corner in range(4):
                votes[labels[rows[y, corner >> 1], columns[x, corner & 1]]] = 0
    return voted
