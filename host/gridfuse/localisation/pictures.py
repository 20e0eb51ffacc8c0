"""The path on the map, and the three models' likelihoods side by side."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..planar import Places
from ..sinks import colours
from ..sources.motion.outline import Placement
from .kernels import Floats
from .likelihood import Beams, Likelihood
from .maps import ObstacleMap

_SIDE = 1200
_AROUND_PATH = 40.0
_SAMPLES, _ZOOM, _GAP, _HEAD, _FOOT = 81, 4, 44, 56, 30
_TITLES = {"geometric": "Likelihood field", "naive": "Naive semantic field", "dirichlet": "Dirichlet model"}
_RAMP = np.array([(14, 18, 48), (40, 80, 150), (30, 160, 150), (170, 215, 80), (255, 250, 200)])


def trail(world: ObstacleMap, places: Sequence[complex | None], ends: Places | None) -> Image.Image:
    """None in `places` breaks the line. `ends` are the last localised frame's returns."""
    path, shown = np.array([place for place in places if place is not None], complex), world.obstacles
    low, high = _bounds(shown)
    if len(path):
        least, most = _bounds(path)
        low = np.minimum(np.maximum(low, least - _AROUND_PATH), least)
        high = np.maximum(np.minimum(high, most + _AROUND_PATH), most)
    scale = (_SIDE - 40) / max((high - low).max(), 1.0)
    width, height = np.maximum((high - low) * scale + 40, (520, 60)).astype(int).tolist()

    def pixels(points: Places) -> Floats:
        return np.column_stack([(points.real - low[0]) * scale + 20, height - 20 - (points.imag - low[1]) * scale])

    canvas = np.full((height + _FOOT, width, 3), colours.FREE, np.uint8)
    layers = [(shown, colours.STATIC, max(round(world.resolution * scale), 1))]
    for points, colour, size in layers + ([] if ends is None else [(ends, colours.CRITICAL, 3)]):
        corners = (pixels(points) - size / 2 + 0.5).astype(int)
        columns, rows = corners[((corners >= 0) & (corners < (width - size, height - size))).all(axis=1)].T
        for down, right in np.ndindex(size, size):
            canvas[rows + down, columns + right] = colour
    picture = Image.fromarray(canvas)
    draw = ImageDraw.Draw(picture)
    for missing, stretch in groupby(places, lambda place: place is None):
        if not missing:
            draw.line(pixels(np.array(list(stretch))).ravel().tolist(), colours.VEHICLE, 3)
    legend = "Blue: the path while tracking. Red: the last scan on it." if len(path) else "No frame was localised."
    _write(draw, (20, height + 10), f"{legend} {width / scale:.0f} m across.", "lm")
    return picture


def surface(likelihood: Likelihood, beams: Beams, pose: Placement, offsets: Places) -> Floats:
    """The log-likelihood of each offset from a pose, in the vehicle's frame, with the heading held."""
    return likelihood.of(beams)(pose.of(offsets.ravel()), np.full(offsets.size, pose.yaw)).reshape(offsets.shape)


def surfaces(rows: Sequence[tuple[str, Beams]], models: Sequence[Likelihood], pose: Placement) -> Image.Image:
    """A row for each caption and its beams. Each panel runs from its own least log-likelihood to its greatest."""
    reach, side = round(8 * max(model.tuning.sigma for model in models), 1), _SAMPLES * _ZOOM
    steps, row_height = np.linspace(-reach, reach, _SAMPLES), _HEAD + side + _FOOT
    offsets = steps - 1j * steps[:, None]
    picture = Image.new("RGB", (len(models) * (side + _GAP) + _GAP, len(rows) * row_height + _FOOT), colours.FREE)
    draw = ImageDraw.Draw(picture)
    for row, (caption, beams) in enumerate(rows):
        top = row * row_height + _HEAD
        _write(draw, (_GAP, top - 40), caption, "lm", 15)
        for column, model in enumerate(models):
            left, logs = _GAP + column * (side + _GAP), surface(model, beams, pose, offsets)
            shades = (logs - logs.min()) / max(np.ptp(logs), 1e-9) * (len(_RAMP) - 1)
            rgb = np.dstack([np.interp(shades, range(len(_RAMP)), channel) for channel in _RAMP.T]).astype(np.uint8)
            picture.paste(Image.fromarray(rgb.repeat(_ZOOM, 0).repeat(_ZOOM, 1)), (left, top))
            x, y = left + side // 2, top + side // 2
            draw.line([x - 7, y, x + 7, y, x, y, x, y - 7, x, y + 7], colours.CRITICAL)
            down, right = (np.array(np.unravel_index(logs.argmax(), logs.shape)) + 0.5) * _ZOOM
            draw.ellipse(
                [left + right - 6, top + down - 6, left + right + 6, top + down + 6], outline=colours.STATIC, width=2
            )
            peak = abs(offsets.flat[logs.argmax()])
            _write(draw, (x, top - 13), f"{_TITLES[model.model]}: peak {peak:.2f} m off", "mm")
            for share, metres in ((0, -reach), (0.5, 0), (1, reach)):
                _write(draw, (left + share * side, top + side + 11), f"{metres:g}", "mm", 12)
                _write(draw, (left - 4, top + (1 - share) * side - 4), f"{metres:g}", "rm", 12)
    legend = "Metres forward (across) and left (up). Log-likelihood, from each panel's least (dark) to its peak (ring)."
    _write(draw, (_GAP, picture.height - 18), legend, "lm")
    return picture


def blank(text: str) -> Image.Image:
    picture = Image.new("RGB", (640, 60), colours.FREE)
    _write(ImageDraw.Draw(picture), (20, 30), text, "lm")
    return picture


def _bounds(places: Places) -> tuple[Floats, Floats]:
    return np.array([places.real.min(), places.imag.min()]), np.array([places.real.max(), places.imag.max()])


def _write(draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, anchor: str, size: int = 14) -> None:
    draw.text(at, text, colours.STATIC, ImageFont.load_default(size), anchor)
