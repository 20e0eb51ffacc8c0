"""The loops that run for every frame."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]


@compiled
def summed_area(image: NDArray[Any], colour: Floats, stride: int) -> NDArray[np.float64]:
    """[row, column]: the sum of the grey levels above and left of each corner, taking every `stride`th pixel."""
    rows, columns = image.shape[0] // stride, image.shape[1] // stride
    sums = np.zeros((rows + 1, columns + 1))
    green, blue = (1, 2) if image.shape[2] > 2 else (0, 0)
    for row in range(rows):
        line, along = image[row * stride + stride // 2], 0.0
        for column in range(columns):
            at = column * stride + stride // 2
            along += colour[0] * line[at, 0] + colour[1] * line[at, green] + colour[2] * line[at, blue]
            sums[row + 1, column + 1] = sums[row, column + 1] + along
    return sums


@compiled
def _sum_to(sums: NDArray[np.float64], x: float, y: float) -> float:
    column, row = np.uint32(x), np.uint32(y)
    right, below = np.uint32(column + 1), np.uint32(row + 1)
    upper = sums[row, column] + (x - column) * (sums[row, right] - sums[row, column])
    lower = sums[below, column] + (x - column) * (sums[below, right] - sums[below, column])
    return upper + (y - row) * (lower - upper)  # type: ignore[no-any-return]


@compiled
def box_means(sums: NDArray[np.float64], boxes: Floats, black: float, out: Bytes) -> None:
    """Each box is left, top, right and bottom, as shares of the image."""
    height, width = sums.shape[0] - 1.000001, sums.shape[1] - 1.000001
    for at in range(len(boxes)):
        left, top, right, bottom = (
            boxes[at, 0] * width,
            boxes[at, 1] * height,
            boxes[at, 2] * width,
            boxes[at, 3] * height,
        )
        total = _sum_to(sums, right, bottom) - _sum_to(sums, left, bottom)
        total -= _sum_to(sums, right, top) - _sum_to(sums, left, top)
        out[at] = np.uint8(min(max(total / ((right - left) * (bottom - top)) + black + 0.5, 0.0), 255.0))


@compiled
def normalised(retinas: Bytes, floor: float) -> tuple[Floats, Floats]:
    """The network's inputs, and the means of their 2×2 blocks."""
    count = len(retinas)
    inputs, small = np.empty((count, 30, 32), np.float32), np.empty((count, 15, 16), np.float32)
    means = np.empty(30, np.float32)
    for n in range(count):
        spread = 0
        for row in range(30):
            total = squares = np.int32(0)
            for column in range(32):
                level = np.int32(retinas[n, row, column])
                total, squares = np.int32(total + level), np.int32(squares + level * level)
            means[row] = total / 32
            spread += 32 * int(squares) - int(total) * int(total)
        gain = np.float32(1 / np.sqrt(spread / (32 * 960) + floor * floor))
        for row in range(30):
            mean = means[row]
            for column in range(32):
                inputs[n, row, column] = (np.float32(retinas[n, row, column]) - mean) * gain
        for row in range(15):
            for column in range(16):
                upper = inputs[n, 2 * row, 2 * column] + inputs[n, 2 * row, 2 * column + 1]
                lower = inputs[n, 2 * row + 1, 2 * column] + inputs[n, 2 * row + 1, 2 * column + 1]
                small[n, row, column] = np.float32(0.25) * (upper + lower)
    return inputs.reshape(count, 960), small.reshape(count, 240)


@compiled
def balanced_places(locks: Floats, newcomers: Floats, candidates: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each newcomer replaces, in `locks`, that one of its candidates which leaves the mean closest to straight."""
    total, places = locks.sum(), np.empty(len(newcomers), np.int64)
    for n in range(len(newcomers)):
        total += newcomers[n]
        places[n] = candidates[n, np.argmin(np.abs(total - locks[candidates[n]]))]
        total -= locks[places[n]]
        locks[places[n]] = newcomers[n]
    return places


@compiled
def adam_step(weights: Floats, gradient: Floats, moments: Floats, rates: Floats, pace: float, step: int) -> None:
    """`moments` are the running means of the gradient and of its square."""
    scale = np.float32(pace * np.sqrt(1 - 0.999**step) / (1 - 0.9**step))
    for at in range(len(weights)):
        moments[0, at] += np.float32(0.1) * (gradient[at] - moments[0, at])
        moments[1, at] += np.float32(0.001) * (gradient[at] * gradient[at] - moments[1, at])
        weights[at] -= scale * rates[at] * moments[0, at] / (np.sqrt(moments[1, at]) + np.float32(1e-8))
