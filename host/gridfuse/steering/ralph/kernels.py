"""The loops of sampling, unbending and matching. Lengths are in cells, and every cell has two channels."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ...compiled import compiled

Values = NDArray[np.float32]
Floats = NDArray[np.float64]
PROFILE = 128
_DARK, _GRAIN, _PLAIN_EDGE = 40.0, 0.02, 0.25


@compiled
def sample_edges(rgb: NDArray[np.uint8], stride: int, offsets: NDArray[np.int32], shares: NDArray[np.int32]) -> Values:
    """[row, 2 * column + channel]: how brightness and redness change to the left, as a share of the light.

    Shade leaves such a share as it is. It levels off, so that one bright car does not outweigh a lane's lines.
    """
    rows, columns = offsets.shape
    edges, seen = np.zeros((rows, 2 * columns), np.float32), np.empty(columns, np.float32)
    light, colours = np.zeros(columns, np.float32), np.zeros(2 * columns, np.float32)
    gain = np.zeros(2 * columns, np.float32)
    for row in range(rows):
        for column in range(columns):
            share = shares[row, column]
            seen[column] = share >= 0
            if share >= 0:
                at = offsets[row, column]
                above = _packed(rgb, at) * (256 - (share & 255)) + _packed(rgb, at + 3) * (share & 255)
                at += stride
                below = _packed(rgb, at) * (256 - (share & 255)) + _packed(rgb, at + 3) * (share & 255)
                down = share >> 12
                mixed = above * (16 - down) + below * down
                red, green, blue = (mixed >> 8) & 4095, (mixed >> 28) & 4095, mixed >> 48
                light[column] = red + green
                colours[2 * column], colours[2 * column + 1] = 2 * (red + green - blue), 3 * (red - green)
        for n in range(columns - 2):
            both = seen[n] * seen[n + 2] / (light[n] + light[n + 2] + np.float32(16 * _DARK))
            gain[2 * n] = gain[2 * n + 1] = both
        line = edges[row, 2:]
        for n in range(2 * columns - 4):
            step = (colours[n + 4] - colours[n]) * gain[n]
            size = max(abs(step) - np.float32(_GRAIN), np.float32(0))
            line[n] = math.copysign(size / (size + np.float32(_PLAIN_EDGE)), step)
    return edges


@compiled
def _packed(rgb: NDArray[np.uint8], at: int) -> int:
    """20 bits to a colour, so that one multiplication weighs all three."""
    pixel = np.uint64(at)
    return int(rgb[pixel]) | int(rgb[pixel + np.uint64(1)]) << 20 | int(rgb[pixel + np.uint64(2)]) << 40


@compiled
def unbend(edges: Values, along: Floats, middle: float, slant: float, bow: float) -> Values:
    """The sum of the rows, each moved so that `middle + slant * along + bow * along²` is its centre."""
    profile, columns = np.zeros(2 * PROFILE, np.float32), edges.shape[1] // 2
    for row in range(len(along)):
        start = (columns - PROFILE) / 2 + middle + (slant + bow * along[row]) * along[row]
        whole = math.floor(start)
        first, last, part = max(-whole, 0), min(columns - 1 - whole, PROFILE), np.float32(start - whole)
        if first < last:
            total, line = profile[2 * first : 2 * last], edges[row, 2 * (whole + first) :]
            for n in range(len(total)):
                total[n] += line[n] + part * (line[n + 2] - line[n])
    return profile


@compiled
def sharpest(edges: Values, along: Floats, shapes: Floats, weights: Floats) -> int:
    """Which of the shapes (middle, slant, bow) leaves the most contrast in the profile, times its weight."""
    best, most = 0, -1.0
    for n in range(len(shapes)):
        profile = unbend(edges, along, shapes[n, 0], shapes[n, 1], shapes[n, 2])
        contrast = weights[n] * _dot(profile, profile)
        if contrast > most:
            best, most = n, contrast
    return best


@compiled
def _dot(first: Values, second: Values) -> float:
    """Eight sums side by side, which the processor adds at once. The length is a multiple of eight."""
    sums = np.zeros(8, np.float32)
    for block in range(len(first) // 8):
        for n in range(8):
            sums[n] += first[8 * block + n] * second[8 * block + n]
    return float(sums.sum())


@compiled
def clarity(edges: Values, along: Floats, middle: float, slant: float, bow: float) -> float:
    """The share of the contrast that runs along the shape: 1 if all rows are alike, 1 / rows if none are."""
    profile, apart = unbend(edges, along, middle, slant, bow), 1e-3
    for row in range(len(along)):
        line = unbend(edges[row : row + 1], along[row : row + 1], middle, slant, bow)
        apart += _dot(line, line)
    return _dot(profile, profile) / (len(along) * apart)


@compiled
def match(profile: Values, template: Values, focus: Values, reach: int) -> tuple[float, float]:
    """How far to the left the template lies in the profile, and their correlation within the focus there."""
    padded = np.zeros(2 * (PROFILE + 2 * reach), np.float32)
    padded[2 * reach : 2 * (reach + PROFILE)] = profile
    squares, focused, fits = padded * padded, template * focus, np.empty(2 * reach + 1)
    own = _dot(focused, template)
    for n in range(len(fits)):
        window = slice(2 * n, 2 * (n + PROFILE))
        fits[n] = _dot(padded[window], focused) / math.sqrt(own * _dot(squares[window], focus) + 1e-9)
    best = int(fits.argmax())
    if best == 0 or best == 2 * reach:
        return 0.0, 0.0
    left, peak, right = fits[best - 1 : best + 2]
    return best - reach + (left - right) / (2 * (left - 2 * peak + right)), peak


@compiled
def clear_stretch(profile: Values, inside: float, narrowest: float, widest: float) -> tuple[float, float]:
    """The middle and width of the emptiest stretch around `inside` between two strong edges. Width 0: there is none."""
    squares = profile[::2] ** 2 + profile[1::2] ** 2
    strength = np.zeros(PROFILE)
    for n in range(2, PROFILE - 2):  # a painted line's two sides become one hill
        strength[n] = math.sqrt(squares[n - 2] + 2 * squares[n - 1 : n + 2].sum() + squares[n + 2])
    hills = [n for n in range(3, PROFILE - 3) if strength[n] > 0 and strength[n] == strength[n - 3 : n + 4].max()]
    middle, width, most, centre = 0.0, 0.0, 0.0, (PROFILE - 1) / 2
    for right in hills:
        for left in hills:
            if right < centre + inside < left and narrowest <= left - right <= widest:
                between = strength[right + 6 : left - 5]
                score = min(strength[right], strength[left]) - between.max() - between.mean()
                if score > most and score > 0.05 * max(strength[right], strength[left]):
                    sides = _hilltop(squares, right), _hilltop(squares, left)
                    middle, width, most = (sides[0] + sides[1]) / 2 - centre, sides[1] - sides[0], score
    return middle, width


@compiled
def _hilltop(squares: Values, near: int) -> float:
    around = squares[near - 3 : near + 4]
    return float(near + (around * np.arange(-3, 4)).sum() / around.sum())
