"""The compiled loops of voting."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ...compiled import compiled

Bytes = NDArray[np.uint8]
Singles = NDArray[np.float32]
Counts = NDArray[np.uint16]

GROUND_ONLY, ALSO_PLANTS, ALSO_OBSTACLES = range(3)
"""Which classes a patch of ground takes votes for."""
RING = 0.5
_BEARINGS = 720
_FULL_WEIGHT = 16


@compiled
def _bearing(x: float, y: float) -> int:
    return int((math.atan2(y, x) + math.pi) * (_BEARINGS / math.tau))


@compiled
def skyline(tops: Singles, beam_step: float, reach: float) -> Singles:
    """[bearing, ring]: the steepest slope from the eye to any of `tops` in that ring or a nearer one."""
    slopes = np.full((_BEARINGS, int(reach / RING) + 1), -np.inf, np.float32)
    for x, y, z in tops:
        distance = math.hypot(x, y)
        if 0.1 < distance < reach:
            middle, spread = _bearing(x, y), int(max(beam_step / 2, 0.05 / distance) * _BEARINGS / math.tau + 0.5)
            ring = int(distance / RING)
            for bearing in range(middle - spread, middle + spread + 1):
                slopes[bearing % _BEARINGS, ring] = max(slopes[bearing % _BEARINGS, ring], z / distance)
    for row in slopes:
        for ring in range(1, len(row)):
            row[ring] = max(row[ring], row[ring - 1])
    return slopes


@compiled
def in_sight(points: Singles, slopes: Singles, rings_of_grace: int) -> NDArray[np.bool_]:
    """Whether each point, relative to the eye, is above the skyline of what is at least so many rings nearer."""
    seen = np.ones(len(points), np.bool_)
    for n, (x, y, z) in enumerate(points):
        distance = math.hypot(x, y)
        ring = min(int(distance / RING) - rings_of_grace, slopes.shape[1] - 1)
        if ring >= 0:
            seen[n] = z > distance * slopes[_bearing(x, y) % _BEARINGS, ring]
    return seen


@compiled
def lay_nodes(first: NDArray[np.float64], steps: NDArray[np.float64], rows: int, columns: int) -> Singles:
    """[row, column, xyz] at z = 0, from `first` on. `steps` has a column's and a row's offset as its columns."""
    nodes = np.zeros((rows, columns, 3), np.float32)
    for row in range(rows):
        for column in range(columns):
            for axis in range(2):
                nodes[row, column, axis] = first[axis] + column * steps[axis, 0] + row * steps[axis, 1]
    return nodes


@compiled
def grade_patches(
    pixels: Singles,
    labels: Bytes,
    is_ground: NDArray[np.bool_],
    eye: tuple[float, float],
    limits: tuple[float, float, float, float],
) -> tuple[Bytes, Bytes]:
    """Each patch's weight, and which classes it takes. `pixels` are its corners'; lengths are in patches.

    A patch that lies within `foot` behind visible ground is where an obstacle stands, and takes that one's class.
    """
    nearest, farthest, half_weight, foot = limits
    height, width = labels.shape
    shape = (pixels.shape[0] - 1, pixels.shape[1] - 1)
    weights, kinds = np.zeros(shape, np.uint8), np.full(shape, GROUND_ONLY, np.uint8)
    for row in range(shape[0]):
        for column in range(shape[1]):
            x, y = column + 0.5 - eye[0], row + 0.5 - eye[1]
            squared = x * x + y * y
            if not nearest**2 <= squared <= farthest**2:
                continue
            a, b = pixels[row, column, 0], pixels[row, column + 1, 0]
            c, d = pixels[row + 1, column, 0], pixels[row + 1, column + 1, 0]
            if math.isnan(a + b + c + d) or max(a, b, c, d) < -0.5 or min(a, b, c, d) > width - 0.5:
                continue
            weights[row, column] = max(_FULL_WEIGHT / (1 + squared / half_weight**2) + 0.5, 1)
            if 0 < foot**2 < squared:
                share = 1 - foot / math.sqrt(squared)
                near_row, near_column = int(eye[1] + y * share + 0.5), int(eye[0] + x * share + 0.5)
                if 0 <= near_row <= shape[0] and 0 <= near_column <= shape[1]:
                    u, v = pixels[near_row, near_column, 0] + 0.5, pixels[near_row, near_column, 1] + 0.5
                    if 0 <= u < width and 0 <= v < height and is_ground[labels[int(v), int(u)]]:
                        kinds[row, column] = ALSO_OBSTACLES
    return weights, kinds


@compiled
def vote_on_ground(
    counts: Counts,
    offset: tuple[int, int],
    side: int,
    pixels: Singles,
    weights: Bytes,
    kinds: Bytes,
    planes: Bytes,
    labels: Bytes,
) -> None:
    """Add to a tile, in which patch [0, 0] is at `offset`. A patch has `side` cells a side, whose pixels lie evenly
    between its corners'. `planes` says where a label's vote goes, for each kind of patch."""
    height, width = np.float32(labels.shape[0]), np.float32(labels.shape[1])
    across, step, half = counts.shape[1] // side, np.float32(1 / side), np.float32(0.5)
    for row in range(max(-offset[1], 0), min(across - offset[1], weights.shape[0])):
        for column in range(max(-offset[0], 0), min(across - offset[0], weights.shape[1])):
            weight, kind = weights[row, column], kinds[row, column]
            if not weight:
                continue
            u0, v0 = pixels[row, column, 0], pixels[row, column, 1]
            u1, v1 = pixels[row, column + 1, 0], pixels[row, column + 1, 1]
            u0_up, v0_up = pixels[row + 1, column, 0] - u0, pixels[row + 1, column, 1] - v0
            u1_up, v1_up = pixels[row + 1, column + 1, 0] - u1, pixels[row + 1, column + 1, 1] - v1
            for line in range(side):
                share = (np.float32(line) + half) * step
                u, v = u0 + u0_up * share, v0 + v0_up * share
                du, dv = (u1 + u1_up * share - u) * step, (v1 + v1_up * share - v) * step
                u, v = u + half * du + half, v + half * dv + half
                y, first = np.uint32((row + offset[1]) * side + line), (column + offset[0]) * side
                for place in range(side):
                    if u >= 0 and u < width and v >= 0 and v < height:
                        plane, x = planes[kind, labels[np.uint32(v), np.uint32(u)]], np.uint32(first + place)
                        counts[plane, y, x] = min(counts[plane, y, x] + weight, 65535)
                    u, v = u + du, v + dv


@compiled
def vote_in_cells(counts: Counts, corner: tuple[int, int], cells: NDArray[np.int64], labels: Bytes) -> None:
    """One vote for each of `cells` (column, row) that is in the tile which starts at `corner`."""
    for n in range(len(cells)):
        column, row = cells[n, 0] - corner[0], cells[n, 1] - corner[1]
        if 0 <= row < counts.shape[1] and 0 <= column < counts.shape[2]:
            counts[labels[n], row, column] = min(counts[labels[n], row, column] + 1, 65535)
