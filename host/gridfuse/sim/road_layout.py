"""Compiled loops for where a place lies on a road, and what covers the ground there."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled
from .raycast import Floats
from .shading import blotches

X, Y, COS, SIN, CURVATURE, RIGHT, LEFT, STRETCH = range(8)
"""The columns of a road's line, which has a row for each metre."""
VERGE, PATCH, SURFACE, TRACK, MARK = range(5)
"""Each stretch has these surfaces, in this order."""
LAYERS = 5

_LINE_HALF_WIDTH, _DASH, _DASH_PERIOD = 0.09, 4.0, 10.0
_TRACK_ASIDE, _TRACK_HALF_WIDTH, _SLAB = 0.8, 0.25, 2.5
_WIDEST = 30.0


@compiled
def project(line: Floats, rows_by_x: NDArray[np.int32], x: float, y: float) -> tuple[float, float]:
    """The row, with its fraction, of the nearest point on the line, and how far to its left the place is."""
    row, last = rows_by_x[min(max(int(x - line[0, X]), 0), len(rows_by_x) - 1)], len(line) - 1
    along = aside = 0.0
    for attempt in range(6):
        dx, dy = x - line[row, X], y - line[row, Y]
        along, aside = dx * line[row, COS] + dy * line[row, SIN], dy * line[row, COS] - dx * line[row, SIN]
        nearer = min(max(int(row + along + 0.5), 0), last)
        if abs(nearer - row) <= 1 or abs(aside) > _WIDEST or attempt == 5:
            break
        row = nearer
    bend = line[row, CURVATURE] if abs(along) < 2 and abs(aside) < _WIDEST else 0.0
    return row + along / (1 - bend * aside), aside - bend * along * along / 2


@compiled
def cover(
    xs: Floats,
    ys: Floats,
    frame: tuple[float, float, float, float],
    line: Floats,
    rows_by_x: NDArray[np.int32],
    looks: Floats,
    first: int,
    found: NDArray[np.int64],
) -> None:
    """Lay one road over `found`, numbering its surfaces from `first`. The road with 0 also lays the verges.

    `frame` is the road's origin, cosine and sine. `looks` has lanes, lane width, wear and raggedness by stretch.
    """
    for n in range(len(xs)):
        east, north = xs[n] - frame[0], ys[n] - frame[1]
        along, aside = project(line, rows_by_x, east * frame[2] + north * frame[3], north * frame[2] - east * frame[3])
        row = min(max(int(along), 0), len(line) - 1)
        stretch = int(line[row, STRETCH])
        lanes, width, wear, ragged = looks[stretch, 0], looks[stretch, 1], looks[stretch, 2], looks[stretch, 3]
        inside = min(aside - line[row, RIGHT], line[row, LEFT] - aside)
        if abs(inside) < ragged:
            inside += ragged * blotches(0.7 * xs[n], 0.7 * ys[n])
        on_road = inside > 0 and 0 <= along <= len(line) - 1
        if first and not on_road:
            continue
        layer = SURFACE if on_road else VERGE
        if on_road and not (first and found[n] % LAYERS >= SURFACE):  # where roads cross, nothing is marked
            border = math.floor(aside / width + 1)
            from_border = aside - (border - 0.5) * width
            if from_border > width / 2:
                border, from_border = border + 1, from_border - width
            if abs(from_border) < _LINE_HALF_WIDTH and 0 <= border <= lanes:
                solid = border == 0 or border == lanes
                if (solid or along % _DASH_PERIOD < _DASH) and blotches(0.5 * along, 7.0 * border) > 2.4 * wear - 1:
                    layer = MARK
            elif abs(width / 2 - abs(from_border) - _TRACK_ASIDE) < _TRACK_HALF_WIDTH:
                layer = TRACK
        if looks[stretch, 4] and blotches(float(math.floor(xs[n] / _SLAB)), float(math.floor(ys[n] / _SLAB))) > 0.2:
            layer = PATCH
        found[n] = first + stretch * LAYERS + layer
