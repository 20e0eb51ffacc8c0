"""The loops of sampling, unbending and matching. Lengths are in cells."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ...compiled import compiled

Values = NDArray[np.float32]
Floats = NDArray[np.float64]
PROFILE = 128
FOCUS = np.clip((58 - abs(np.arange(PROFILE) - (PROFILE - 1) / 2)) / 22, 0, 1).astype(np.float32)
"""The lane and its shoulders count. Barriers and the next lane's traffic fade out."""
_ROW_REACH, _RIM = 4, 8
_DARK, _GRAIN, _PLAIN_EDGE = np.float32(16 * 40), np.float32(0.02), np.float32(0.25)
_NONE, _HALF, _QUARTER = np.float32(0), np.float32(0.5), np.float32(0.25)


@compiled
def sample_edges(rgb: NDArray[np.uint8], stride: int, offsets: NDArray[np.int32], shares: NDArray[np.int32]) -> Values:
    """[row, column]: a hill at each edge that crosses the row, and a higher one at each narrow line.

    Contrast is a share of the light, which shade leaves as it is. It levels off, so that one bright car does not
    outweigh a lane's lines, and it has no sign, so that a dark road lines up with the pale one that follows it.
    """
    rows, columns = offsets.shape
    edges, work = np.zeros((rows, columns), np.float32), np.zeros((7, columns), np.float32)
    light, bright, red, steps, sizes, hills = work[0], work[1], work[2], work[3], work[4], work[5]
    for row in range(rows):
        _read_row(rgb, stride, offsets[row], shares[row], light, bright, red)
        for n in range(columns - 2):
            gain = np.float32(min(light[n], light[n + 2]) >= 0) / (abs(light[n] + light[n + 2]) + _DARK)
            step, tint = (bright[n + 2] - bright[n]) * gain, (red[n + 2] - red[n]) * gain
            size = max(math.sqrt(step * step + tint * tint) - _GRAIN, _NONE)
            sizes[n] = size / (size + _PLAIN_EDGE)
            steps[n] = math.copysign(sizes[n], step)
        for n in range(columns - 6):
            before, after = steps[n] + steps[n + 1], steps[n + 3] + steps[n + 4]
            line = max(max(min(before, -after), min(-before, after)), _NONE)
            hills[n] = _QUARTER * (sizes[n + 1] + sizes[n + 3]) + _HALF * (sizes[n + 2] + line)
        out = edges[row, _RIM:]
        for n in range(columns - 2 * _RIM):
            around = hills[n] + hills[n + 1] + hills[n + 9] + hills[n + 10]
            out[n] = _QUARTER * (hills[n + 4] + hills[n + 6] - around) + _HALF * hills[n + 5]
    return edges


@compiled
def _read_row(
    rgb: NDArray[np.uint8],
    stride: int,
    offsets: NDArray[np.int32],
    shares: NDArray[np.int32],
    light: Values,
    bright: Values,
    red: Values,
) -> None:
    """Between four pixels, in 16ths of a level. The light is -1 out of sight. Yellow paint is as bright as white."""
    for column in range(len(offsets)):
        share, at = shares[column], offsets[column]
        if share < 0:
            light[column] = -1
            continue
        right, down = share & 255, share >> 12
        above = _packed(rgb, at) * (256 - right) + _packed(rgb, at + 3) * right
        below = _packed(rgb, at + stride) * (256 - right) + _packed(rgb, at + stride + 3) * right
        mixed = above * (16 - down) + below * down
        r, g, b = (mixed >> 8) & 4095, (mixed >> 28) & 4095, mixed >> 48
        light[column], bright[column], red[column] = r + g, 2 * (r + g - b), 3 * (r - g)


@compiled
def _packed(rgb: NDArray[np.uint8], at: int) -> int:
    """20 bits to a colour, so that one multiplication weighs all three."""
    pixel = np.uint64(at)
    return int(rgb[pixel]) | int(rgb[pixel + np.uint64(1)]) << 20 | int(rgb[pixel + np.uint64(2)]) << 40


@compiled
def _add_row(total: Values, edges: Values, row: int, middle: float) -> None:
    columns = edges.shape[1]
    start = (columns - PROFILE) / 2 + middle
    whole = math.floor(start)
    part = np.float32(start - whole)
    for n in range(max(-whole, 0), min(columns - 1 - whole, PROFILE)):
        at = np.uint64(whole + n)  # unsigned indices let the compiler use vectors
        total[np.uint64(n)] += edges[row, at] + part * (edges[row, at + np.uint64(1)] - edges[row, at])


@compiled
def unbend(edges: Values, along: Floats, middle: float, slant: float, bow: float) -> Values:
    """[row, cell]: each row moved so that `middle + slant * along + bow * along²` is its centre."""
    rows = np.zeros((len(along), PROFILE), np.float32)
    for row in range(len(along)):
        _add_row(rows[row], edges, row, middle + (slant + bow * along[row]) * along[row])
    return rows


@compiled
def sharpest(edges: Values, along: Floats, shapes: Floats, weights: Floats) -> int:
    """Which of the shapes (middle, slant, bow) leaves the most contrast in the sum of the rows, times its weight."""
    best, most, profile = 0, -1.0, np.empty(PROFILE, np.float32)
    for n in range(len(shapes)):
        profile[:] = 0
        for row in range(len(along)):
            _add_row(profile, edges, row, shapes[n, 0] + (shapes[n, 1] + shapes[n, 2] * along[row]) * along[row])
        contrast = weights[n] * _dot(profile, profile)
        if contrast > most:
            best, most = n, contrast
    return best


@compiled
def _dot(first: Values, second: Values) -> float:
    """Within the focus. Four sums side by side keep the processor busy."""
    a = b = c = d = _NONE
    for n in range(PROFILE // 4):
        a += FOCUS[n] * first[n] * second[n]
        b += FOCUS[n + 32] * first[n + 32] * second[n + 32]
        c += FOCUS[n + 64] * first[n + 64] * second[n + 64]
        d += FOCUS[n + 96] * first[n + 96] * second[n + 96]
    return float(a + b + c + d)


@compiled
def summary(rows: Values) -> Values:
    """Two profiles: the mean of the rows, and the mean square of their hills, in which a dashed line is strong."""
    both, share = np.zeros((2, PROFILE), np.float32), np.float32(1 / len(rows))
    for row in range(len(rows)):
        for n in range(PROFILE):
            both[0, n] += share * rows[row, n]
            both[1, n] += share * max(rows[row, n], _NONE) * rows[row, n]
    return both


@compiled
def clarity(rows: Values) -> float:
    """The share of the contrast that runs along the road: 1 if all rows are alike, 1 / rows if none are."""
    profile, apart = summary(rows)[0], 1e-2
    for row in range(len(rows)):
        apart += _dot(rows[row], rows[row])
    return _dot(profile, profile) * len(rows) / apart


@compiled
def match(profile: Values, template: Values, reach: int) -> tuple[float, float]:
    """How far to the left the template lies in the profile, and their correlation there."""
    padded, fits, own = np.zeros(PROFILE + 2 * reach, np.float32), np.empty(2 * reach + 1), _dot(template, template)
    padded[reach:-reach] = profile
    for n in range(len(fits)):
        fits[n] = _dot(padded[n:], template) / math.sqrt(own * _dot(padded[n:], padded[n:]) + 1e-9)
    return _peak(fits)


@compiled
def row_offsets(rows: Values, template: Values) -> Floats:
    """For each row alone: how far to the left the template lies in it, and how much of the template shows."""
    found, fits, own = np.zeros((2, len(rows))), np.empty(2 * _ROW_REACH + 1), _dot(template, template) + 1e-9
    padded = np.zeros(PROFILE + 2 * _ROW_REACH, np.float32)
    for row in range(len(rows)):
        for n in range(PROFILE):
            padded[n + _ROW_REACH] = rows[row, n]
        for n in range(len(fits)):
            fits[n] = _dot(padded[n:], template)
        left, peak = _peak(fits)
        found[0, row], found[1, row] = left, min(max(peak / own, 0.0), 1.0)
    return found


@compiled
def _peak(fits: Floats) -> tuple[float, float]:
    """From the middle, and between cells. A greatest value at either end is no peak."""
    best = int(fits.argmax())
    if best == 0 or best == len(fits) - 1:
        return 0.0, 0.0
    left, peak, right = fits[best - 1], fits[best], fits[best + 1]
    return best - len(fits) // 2 + (left - right) / (2 * (left - 2 * peak + right)), peak


@compiled
def clear_stretch(squares: Values, inside: float, usual: float, doubt: float) -> tuple[float, float]:
    """The middle and width of the best stretch around `inside` whose two ends outdo all between; or width 0.

    `doubt` is the deviation of the width's logarithm from that of the `usual` one.
    """
    strength, centre = np.sqrt(squares.astype(np.float64)), (PROFILE - 1) / 2
    hills = [n for n in range(2, PROFILE - 2) if strength[n - 1] < strength[n] and strength[n] >= strength[n + 1]]
    low, high, most = 0, 0, 0.0
    for right in hills:
        for left in hills:
            weaker, stronger = min(strength[right], strength[left]), max(strength[right], strength[left])
            if not right < centre + inside < left or weaker < 0.2 * stronger:
                continue
            unusual = math.log((left - right) / usual) / doubt
            between = strength[right + 5 : left - 4].max() if abs(unusual) < 2 else math.inf
            score = (math.sqrt(weaker * stronger) - between) * math.exp(-(unusual**2) / 2)
            if score > most and weaker > 1.2 * between:
                low, high, most = right, left, score
    if not most:
        return 0.0, 0.0
    first, last = low + _peak(strength[low - 1 : low + 2])[0], high + _peak(strength[high - 1 : high + 2])[0]
    return (first + last) / 2 - centre, last - first
