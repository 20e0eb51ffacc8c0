"""The ray caster's compiled loops. They take any rays that leave from about one place."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled

Floats = NDArray[np.float64]
Vector = tuple[float, float, float]

NO_BODY = -1
_BOX, _CYLINDER = 0, 1  # of world.Form; numba's cache would not notice a change in another file
_SECTORS = 720
_SHORTEST_STEP = 0.5


@compiled
def _dot(row: Floats, vector: Vector) -> float:
    return float(row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2])


@compiled
def _within_slab(start: float, step: float, enter: float, leave: float) -> tuple[float, float]:
    if step == 0:
        return (enter, leave) if abs(start) <= 1 else (math.inf, -math.inf)
    one, other = (-1 - start) / step, (1 - start) / step
    return max(enter, min(one, other)), min(leave, max(one, other))


@compiled
def range_to_solid(solid: Any, origin: Vector, direction: Vector, delay: float) -> float:
    centre, velocity, axes, half = solid["centre"], solid["velocity"], solid["axes"], solid["half_size"]
    offset = (
        origin[0] - centre[0] - velocity[0] * delay,
        origin[1] - centre[1] - velocity[1] * delay,
        origin[2] - centre[2] - velocity[2] * delay,
    )
    # In the solid's own axes, scaled so that every form spans −1 to 1.
    z, dz = _dot(axes[2], offset) / half[2], _dot(axes[2], direction) / half[2]
    x, dx = _dot(axes[0], offset) / half[0], _dot(axes[0], direction) / half[0]
    y, dy = _dot(axes[1], offset) / half[1], _dot(axes[1], direction) / half[1]
    enter, leave = _within_slab(z, dz, 0.0, math.inf)
    if solid["form"] == _BOX:
        enter, leave = _within_slab(x, dx, enter, leave)
        enter, leave = _within_slab(y, dy, enter, leave)
    else:
        if solid["form"] == _CYLINDER:
            z = dz = 0.0
        a, b, c = dx * dx + dy * dy + dz * dz, x * dx + y * dy + z * dz, x * x + y * y + z * z - 1
        if b * b < a * c or (a == 0 and c > 0):
            return math.inf
        if a > 0:
            root = math.sqrt(b * b - a * c)
            enter, leave = max(enter, (-b - root) / a), min(leave, (root - b) / a)
    if enter <= leave and solid["density"] < math.inf:
        enter -= math.log(1 - np.random.random()) / solid["density"]
    return enter if enter <= leave else math.inf


@compiled
def _clearance(heights: Floats, origin: Vector, direction: Vector, distance: float) -> float:
    """The height of a point on the ray above the ground. The origin is in the frame of `heights`."""
    x, y = origin[0] + distance * direction[0], origin[1] + distance * direction[1]
    column, row = min(max(int(x), 0), heights.shape[1] - 2), min(max(int(y), 0), heights.shape[0] - 2)
    u, v = x - column, y - row
    near = heights[row, column] * (1 - u) + heights[row, column + 1] * u
    far = heights[row + 1, column] * (1 - u) + heights[row + 1, column + 1] * u
    return float(origin[2] + distance * direction[2] - near * (1 - v) - far * v)


@compiled
def _range_to_ground(heights: Floats, steepest: float, origin: Vector, direction: Vector, limit: float) -> float:
    closing = steepest - direction[2]  # no ground can near the ray faster than this
    near, near_gap = 0.0, _clearance(heights, origin, direction, 0.0)
    if near_gap <= 0:
        return 0.0
    if steepest == 0:
        return near_gap / closing if closing > 0 else math.inf
    while closing > 0 and near + near_gap / closing <= limit:
        far = near + max(near_gap / closing, _SHORTEST_STEP)
        far_gap = _clearance(heights, origin, direction, far)
        if far_gap <= 0:
            crossing = far
            for _ in range(4):
                crossing = near + (far - near) * near_gap / (near_gap - far_gap)
                gap = _clearance(heights, origin, direction, crossing)
                if gap > 0:
                    near, near_gap = crossing, gap
                else:
                    far, far_gap = crossing, gap
            return crossing
        near, near_gap = far, far_gap
    return math.inf


@compiled
def _sector(bearing: float) -> int:
    return math.floor(bearing * (_SECTORS / math.tau))


@compiled
def cast_rays(
    origins: Floats,
    directions: Floats,
    delays: Floats,
    reach: float,
    solids: NDArray[np.void],
    nearest: Floats,
    bearings: Floats,
    heights: Floats,
    corner: tuple[float, float],
    steepest: float,
    seed: int,
    ranges: Floats,
    bodies: NDArray[np.int32],
) -> None:
    """Fill `ranges` and `bodies`, which like `directions` are [layer, beam]; `origins` and `delays` are per beam.

    Solids come in order of `nearest`, a range that no hit on them is under, and lie between their two `bearings`.
    `heights` is the ground at every metre from `corner`.
    """
    np.random.seed(seed)
    counts = np.zeros(_SECTORS, np.int32)
    members = np.empty((_SECTORS, len(solids)), np.int32)
    for number in range(len(solids)):
        first = _sector(bearings[number, 0])
        for turned in range(first, min(_sector(bearings[number, 1]) + 1, first + _SECTORS)):
            members[turned % _SECTORS, counts[turned % _SECTORS]] = number
            counts[turned % _SECTORS] += 1

    for beam in range(directions.shape[1]):
        origin = (origins[beam, 0], origins[beam, 1], origins[beam, 2])
        over_ground = (origin[0] - corner[0], origin[1] - corner[1], origin[2])
        for layer in range(directions.shape[0]):
            direction = (directions[layer, beam, 0], directions[layer, beam, 1], directions[layer, beam, 2])
            sector = _sector(math.atan2(direction[1], direction[0])) % _SECTORS
            best, body = reach, NO_BODY
            for member in range(counts[sector]):
                number = members[sector, member]
                if nearest[number] > best:
                    break
                distance = range_to_solid(solids[number], origin, direction, delays[beam])
                if distance < best:
                    best, body = distance, solids[number]["body"]
            distance = _range_to_ground(heights, steepest, over_ground, direction, best)
            if distance < best:
                best, body = distance, NO_BODY
            ranges[layer, beam], bodies[layer, beam] = best if best < reach else math.inf, body
