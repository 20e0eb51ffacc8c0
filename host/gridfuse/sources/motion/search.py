"""Finds where points fit an outline when the guess is too far off for ICP, by trying every shift and turn."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...planar import Places
from . import native
from .outline import Placement

PIXEL = 0.1
MAX_RANGE = 12.0
"""Metres. Further points would need finer turns."""
MAX_PLACES = 256
TURN_STEP = math.radians(1)
APART = 5
"""Pixels from the best shift, beyond which another is a rival."""
BLUR = sorted((round(255 * math.exp(-(x * x + y * y) / 3)), y, x) for x in range(-2, 3) for y in range(-2, 3))


class Found(NamedTuple):
    placement: Placement
    score: float
    """From 0 to 1."""
    rival: float
    """The best score elsewhere."""


def searched(outline: Places, places: Places, guess: Placement, metres: float, turn: float) -> Found:
    """Within `metres` and `turn` of the guess."""
    places = places[np.abs(places) < MAX_RANGE]
    places = places[:: len(places) // MAX_PLACES + 1] / PIXEL
    reach = math.ceil(metres / PIXEL)
    half, span = round(MAX_RANGE / PIXEL) + reach + 3, 2 * reach + 1
    pixels = (outline - guess.shift) / PIXEL
    pixels = pixels[np.maximum(np.abs(pixels.real), np.abs(pixels.imag)) < half - 3] + complex(half, half)
    image = np.zeros(4 * half * half, np.uint8)
    hit = np.unique(pixels.imag.astype(np.intp) * 2 * half + pixels.real.astype(np.intp))
    for value, up, right in BLUR:
        image[hit + (up * 2 * half + right)] = value
    steps = math.ceil(turn / TURN_STEP)
    yaws = guess.yaw + TURN_STEP * np.arange(-steps, steps + 1)
    sums = np.zeros((len(yaws), span, span), np.uint16)
    for yaw, layer in zip(yaws, sums, strict=True):
        start = np.array([half - reach, half - reach, yaw])
        native.call("gf_correlate", image, 2 * half, places, len(places), start, layer, span)
    best, row, column = map(int, np.unravel_index(sums.argmax(), sums.shape))
    scores = sums.max(axis=0) / (255 * max(len(places), 1))
    score = float(scores[row, column])
    scores[max(row - APART, 0) : row + APART + 1, max(column - APART, 0) : column + APART + 1] = 0
    shift = guess.shift + complex(column - reach, row - reach) * PIXEL
    return Found(Placement(shift, float(yaws[best])), score, float(scores.max()))
