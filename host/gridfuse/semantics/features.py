"""Colour, texture, place and surroundings of each small square of a picture, for boosted trees to read."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..readings import Pixels
from .crf import Floats
from .resampling import resized_picture, shape_at_height

HEIGHT, STRIDE = 360, 4
_OPPONENTS = np.array([[0.3, 0.59, 0.11], [0.5, -0.5, 0], [0.25, 0.25, -0.5]], np.float32).T / 255
_WINDOWS = ((3, 3), (7, 7), (19, 19), (15, 1), (1, 15))
_CONTEXT_WINDOW = 7
_CONTEXT_STEPS = ((-6, 0), (6, 0), (0, -8), (0, 8), (-18, 0), (18, 0))
_CHANNELS = 13
COUNT = 2 + _CHANNELS * (1 + len(_WINDOWS) + len(_CONTEXT_STEPS))


def features_of(rgb: Pixels) -> Floats:
    """Rows × columns × `COUNT`. As in TextonBoost, most are a filter's mean over a box on or near the square."""
    local = _responses(resized_picture(rgb, shape_at_height(rgb, HEIGHT, STRIDE)))
    rows, columns = local.shape[:2]
    y, x = np.arange(rows), np.arange(columns)
    place = np.dstack(np.meshgrid(y / rows, np.abs((x + 0.5) / columns - 0.5), indexing="ij")).astype(np.float32)
    means = {window: ndimage.uniform_filter(local, (*window, 1), mode="nearest") for window in _WINDOWS}
    around = means[_CONTEXT_WINDOW, _CONTEXT_WINDOW]
    context = [around.take(y + dy, 0, mode="clip").take(x + dx, 1, mode="clip") for dy, dx in _CONTEXT_STEPS]
    return np.concatenate([place, local, *means.values(), *context], 2)


def _responses(rgb: Pixels) -> Floats:
    """Mostly ratios, which change little between noon and dusk."""
    light, red_green, yellow_blue = np.moveaxis(rgb.astype(np.float32) @ _OPPONENTS, 2, 0)
    logs = np.log(light + 0.04)
    down, along = np.gradient(logs)
    slopes = [_pooled(np.abs(slope)) for slope in (along, down, 0.7 * (along + down), 0.7 * (along - down))]
    steepness = sum(slopes) + 0.01
    mean_light, mean_logs = _pooled(light), _pooled(logs)
    colour = [_pooled(part) / (mean_light + 0.04) for part in (red_green, yellow_blue)]
    exposure = mean_logs - np.median(mean_logs[len(mean_logs) * 3 // 4 :])
    grain = _pooled(np.abs(ndimage.laplace(logs))) / steepness
    spread = np.sqrt(np.maximum(_pooled(logs * logs) - mean_logs**2, 0))
    relative = [part - np.median(part) for part in colour]
    directions = [slope / steepness for slope in (slopes[0], slopes[1], np.abs(slopes[2] - slopes[3]))]
    tint = colour[0] - 0.3 * colour[1]
    channels = [mean_light, exposure, *colour, *relative, tint, np.log(steepness), grain, spread, *directions]
    return np.asarray(np.dstack(channels), np.float32)


def _pooled(plane: Floats) -> Floats:
    rows = plane.reshape(-1, STRIDE, plane.shape[1]).sum(1)
    return np.asarray(sum(rows[:, offset::STRIDE] for offset in range(STRIDE)) / np.float32(STRIDE**2), np.float32)
