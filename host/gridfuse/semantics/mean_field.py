"""Mean field: each pixel in turn takes the probabilities that its costs and its neighbours imply."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled
from .crf import TRUNCATION, Field, Floats

ROUNDS = 4
_CERTAIN = 0.1
"""A pixel is left alone if, whatever its neighbours say, the odds against its best class stay below this."""
_NEGLIGIBLE = 16.0


def softmax_of(costs: Floats) -> Floats:
    """The probabilities that the pixel costs alone give."""
    rows = np.require(costs, np.float32, ("C", "W")).reshape(-1, costs.shape[-1])
    odds = _gaps(rows)
    _normalise(np.exp(odds, out=odds))  # NumPy's is vectorised, numba's is not
    return odds.reshape(costs.shape)


def mean_field(field: Field, rounds: int = ROUNDS) -> Floats:
    """Height × width × classes probabilities."""
    probabilities = softmax_of(field.costs)
    rows, regions = probabilities.reshape(field.regions.size, -1), field.regions.ravel()
    totals = np.zeros((field.region_count, rows.shape[1]))
    pixels = _uncertain(rows, np.exp(np.float32(math.log(_CERTAIN)) - field.reach().ravel()), regions, totals)
    costs, weights, width = field.costs.reshape(rows.shape), field.weights.reshape(-1, 2), field.costs.shape[1]
    sizes = totals.sum(1, keepdims=True)
    for done in range(rounds):
        # A region has a label of its own, or none at the truncated cost.
        region_costs = field.region_weight * np.hstack([sizes - totals, TRUNCATION * sizes])
        pulls = np.float32(field.region_weight) * softmax_of(region_costs)
        order = pixels[::-1].copy() if done % 2 else pixels  # or boundaries would drift one way
        _update(rows, order, costs, weights, width, regions, pulls, totals)
    return probabilities


@compiled
def _gaps(costs: Floats) -> Floats:
    gaps = np.empty(costs.shape, np.float32)
    for pixel in range(len(costs)):
        least = costs[pixel, 0]
        for label in range(1, costs.shape[1]):
            least = min(least, costs[pixel, label])
        for label in range(costs.shape[1]):
            gaps[pixel, label] = max(least - costs[pixel, label], np.float32(-60))  # subnormal floats are slow
    return gaps


@compiled
def _normalise(odds: Floats) -> None:
    for pixel in range(len(odds)):
        total = np.float32(0)
        for label in range(odds.shape[1]):
            total += odds[pixel, label]
        share = np.float32(1) / total
        for label in range(odds.shape[1]):
            odds[pixel, label] *= share


@compiled
def _uncertain(
    rows: Floats, safe_odds: Floats, regions: NDArray[np.int32], totals: NDArray[np.float64]
) -> NDArray[np.int32]:
    pixels, count = np.empty(len(rows), np.int32), 0
    for pixel in range(len(rows)):
        best = np.float32(0)
        for label in range(rows.shape[1]):
            best = max(best, rows[pixel, label])
            totals[regions[pixel], label] += rows[pixel, label]
        if 1 - best >= best * safe_odds[pixel] or safe_odds[pixel] < 1e-6:  # finer than float32 can tell
            pixels[count] = pixel
            count += 1
    return pixels[:count]


@compiled
def _update(
    rows: Floats,
    pixels: NDArray[np.int32],
    costs: Floats,
    weights: Floats,
    width: int,
    regions: NDArray[np.int32],
    pulls: Floats,
    totals: NDArray[np.float64],
) -> None:
    classes, last, nothing = rows.shape[1], len(rows) - 1, np.float32(0)
    scores = np.empty(classes, np.float32)
    for pixel in pixels:
        left, right, above, below = max(pixel - 1, 0), min(pixel + 1, last), max(pixel - width, 0), pixel + width
        to_left = weights[left, 0] if pixel else nothing
        to_above = weights[above, 1] if pixel >= width else nothing
        to_right, to_below, below, region = weights[pixel, 0], weights[pixel, 1], min(below, last), regions[pixel]
        best, total = np.float32(-np.inf), nothing
        for label in range(classes):
            along = to_left * rows[left, label] + to_right * rows[right, label]
            down = to_above * rows[above, label] + to_below * rows[below, label]
            scores[label] = along + down + pulls[region, label] - costs[pixel, label]
            best = max(best, scores[label])
        for label in range(classes):
            gap = scores[label] - best
            scores[label] = math.exp(gap) if gap > -_NEGLIGIBLE else math.exp(-_NEGLIGIBLE)
            total += scores[label]
        for label in range(classes):
            totals[region, label] += scores[label] / total - rows[pixel, label]
            rows[pixel, label] = scores[label] / total
