"""Compiled loops for light on surfaces, and for the view from straight above."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled
from .raycast import Floats, Vector, range_to_solid

_BANDS = 512


@compiled
def _random(x: int, y: int, z: int) -> float:
    """From −1 to 1, and always the same at one place."""
    mixed = (x * 73856093 ^ y * 19349663 ^ z * 83492791) & 0x7FFFFFFF
    mixed = ((mixed ^ (mixed >> 15)) * 0x2C1B3C6D) & 0x7FFFFFFF
    mixed = ((mixed ^ (mixed >> 13)) * 0x297A2D39) & 0x7FFFFFFF
    return (mixed >> 15) / 32768 - 1


@compiled
def blotches(x: float, y: float) -> float:
    column, row = math.floor(x), math.floor(y)
    u, v = x - column, y - row
    near = _random(column, row, 0) * (1 - u) + _random(column + 1, row, 0) * u
    far = _random(column, row + 1, 0) * (1 - u) + _random(column + 1, row + 1, 0) * u
    return near * (1 - v) + far * v


@compiled
def in_shadow(points: Floats, solids: NDArray[np.void], to_sun: Vector, eye: Floats, reach: float) -> NDArray[np.bool_]:
    """Solids are sorted into bands that run toward the sun, so that a point tries only those of its own."""
    level = max(math.hypot(to_sun[0], to_sun[1]), 1e-9)
    across_x, across_y, scale = -to_sun[1] / level, to_sun[0] / level, _BANDS / (2 * reach)
    start = eye[0] * across_x + eye[1] * across_y - reach
    counts, members = np.zeros(_BANDS, np.int32), np.empty((_BANDS, len(solids)), np.int32)
    for number in range(len(solids)):
        centre, axes, half = solids[number]["centre"], solids[number]["axes"], solids[number]["half_size"]
        middle, span = centre[0] * across_x + centre[1] * across_y - start, 0.0
        for axis in range(3):
            span += abs(axes[axis, 0] * across_x + axes[axis, 1] * across_y) * half[axis]
        for band in range(max(int((middle - span) * scale), 0), min(int((middle + span) * scale) + 1, _BANDS)):
            members[band, counts[band]] = number
            counts[band] += 1
    shaded = np.zeros(len(points), np.bool_)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        band = min(max(int((x * across_x + y * across_y - start) * scale), 0), _BANDS - 1)
        off_the_surface = (x + 0.02 * to_sun[0], y + 0.02 * to_sun[1], z + 0.02 * to_sun[2])
        for member in range(counts[band]):
            if range_to_solid(solids[members[band, member]], off_the_surface, to_sun, 0.0) < math.inf:
                shaded[n] = True
                break
    return shaded


@compiled
def lit(
    points: Floats,
    surfaces: NDArray[np.int64],
    colours: Floats,
    shaded: NDArray[np.bool_],
    light: tuple[float, ...],
    seed: int,
) -> NDArray[np.uint8]:
    """Each point's pixel. Surface 0 is the sky, which has neither texture nor shadow."""
    brightness, shade, dapple, texture, noise = light
    pixels = np.empty((len(points), colours.shape[1]), np.uint8)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        gain = brightness
        if surfaces[n]:
            grain = _random(math.floor(8 * x + 0.37), math.floor(8 * y + 0.37), math.floor(8 * z + 0.37))
            gain *= 1 + texture * (0.5 * grain + blotches(0.4 * x, 0.4 * y))
            if shaded[n] or (dapple > 0 and blotches(0.3 * x + 99, 0.3 * y) < 1.6 * dapple - 0.8):
                gain *= shade
        hiss = noise * math.sqrt(3) * _random(n, seed, 1)
        for channel in range(colours.shape[1]):
            pixels[n, channel] = min(max(colours[surfaces[n], channel] * gain + hiss + 0.5, 0), 255)
    return pixels


@compiled
def look_down(
    solids: NDArray[np.void], boxes: NDArray[np.int64], starts: Floats, drops: Floats, bodies: NDArray[np.int32]
) -> None:
    """Shorten `drops`, the ranges down from `starts`, and note the body. A solid is within its box of rows, columns."""
    for number in range(len(solids)):
        for row in range(boxes[number, 0], boxes[number, 1]):
            for column in range(boxes[number, 2], boxes[number, 3]):
                start = (starts[row, column, 0], starts[row, column, 1], starts[row, column, 2])
                drop = range_to_solid(solids[number], start, (0.0, 0.0, -1.0), 0.0)
                if drop < drops[row, column]:
                    drops[row, column], bodies[row, column] = drop, solids[number]["body"]
