"""What the CRF takes from the picture itself: where its edges are, and which pixels belong together."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled
from ..readings import Pixels
from .crf import Floats

EDGE_FLOOR = 0.15
"""The share of a pair's weight that the sharpest edge leaves."""
REGION_SIDE = 16
_COMPACTNESS = 16.0
"""The difference in colour that counts as much as a distance of one region's side."""
_ROUNDS = 3


def edge_weights(rgb: Pixels) -> Floats:
    """Height × width × 2, from 1 between like colours down to `EDGE_FLOOR`, relative to the picture's contrast."""
    weights = _colour_steps(np.require(rgb, np.uint8, ("C", "W")))
    weights *= np.float32(-0.5 / max(weights.mean(), 1))
    np.exp(np.maximum(weights, -20, out=weights), out=weights)
    return np.asarray(EDGE_FLOOR + (1 - EDGE_FLOOR) * weights, np.float32)


def superpixels(rgb: Pixels, side: int = REGION_SIDE) -> NDArray[np.int32]:
    """Each pixel's region: k-means on colour and place, started from a grid, as in SLIC (Achanta et al., 2012)."""
    rgb = np.require(rgb, np.uint8, ("C", "W"))
    rows, columns = (np.minimum(np.arange(0, size, side) + side // 2, size - 1) for size in rgb.shape[:2])
    y, x = np.meshgrid(rows, columns, indexing="ij")
    scale = _COMPACTNESS / side
    centres = np.dstack([rgb[y, x], y * scale, x * scale]).astype(np.float32).reshape(-1, 5)
    regions = np.empty(rgb.shape[:2], np.int32)
    for stride in [2] * _ROUNDS + [1]:  # a quarter of the pixels is enough to place the centres
        sums = np.zeros((len(centres), 6), np.float32)
        _assign(rgb, centres, side, np.float32(scale), stride, regions, sums)
        np.divide(sums[:, :5], sums[:, 5:], out=centres, where=sums[:, 5:] > 0)
    return regions


@compiled
def _colour_steps(rgb: Pixels) -> Floats:
    height, width = rgb.shape[:2]
    steps = np.empty((height, width, 2), np.float32)
    for y in range(height):
        below = min(y + 1, height - 1)
        for x in range(width):
            right, along, down = min(x + 1, width - 1), np.float32(0), np.float32(0)
            for channel in range(3):
                own = np.float32(rgb[y, x, channel])
                along += (own - rgb[y, right, channel]) ** 2
                down += (own - rgb[below, x, channel]) ** 2
            steps[y, x, 0], steps[y, x, 1] = along, down
    return steps


@compiled
def _assign(
    rgb: Pixels, centres: Floats, side: int, scale: np.float32, stride: int, regions: NDArray[np.int32], sums: Floats
) -> None:
    """Each pixel chooses among the centres of the four grid squares around it."""
    height, width = regions.shape
    rows, columns = (height + side - 1) // side, (width + side - 1) // side
    for y in range(0, height, stride):
        row, down = (y - side // 2) // side, np.float32(y) * scale
        upper, lower = max(row, 0) * columns, min(row + 1, rows - 1) * columns
        for column in range(-1, columns):
            left, right, start = max(column, 0), min(column + 1, columns - 1), column * side + side // 2
            for x in range(max(start, 0), min(start + side, width), stride):
                own = np.float32(rgb[y, x, 0]), np.float32(rgb[y, x, 1]), np.float32(rgb[y, x, 2])
                point = (*own, down, np.float32(x) * scale)
                least, chosen = np.float32(np.inf), 0
                for centre in (upper + left, upper + right, lower + left, lower + right):
                    distance = np.float32(0)
                    for axis in range(5):
                        distance += (point[axis] - centres[centre, axis]) ** 2
                    chosen, least = centre if distance < least else chosen, min(distance, least)
                regions[y, x] = chosen
                if stride > 1:
                    for axis in range(5):
                        sums[chosen, axis] += point[axis]
                    sums[chosen, 5] += 1
