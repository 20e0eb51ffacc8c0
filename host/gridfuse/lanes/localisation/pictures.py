"""The path on the lane map, and the map's markings laid over a camera's picture."""

from __future__ import annotations

import cmath
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...planar import Places
from ...readings import Pixels
from ...sinks import colours
from ..graph import LaneMap
from ..polylines import as_places
from .detector import Sighting
from .lines import Lines
from .localiser import Estimate

_SIDE, _MARGIN, _FOOT, _MOST_QUERIES = 1200, 20.0, 30, 100
_KIND_COLOURS = ("#00c8ff", "#ffe000", "#ff60ff")


def overlay(pixels: Pixels, sighting: Sighting, estimate: Estimate, lanes: LaneMap) -> Image.Image:
    scale = max(_SIDE // pixels.shape[1], 1)
    picture = Image.new("RGB", (scale * pixels.shape[1], scale * pixels.shape[0] + _FOOT), colours.FREE)
    picture.paste(Image.fromarray(pixels.repeat(scale, 0).repeat(scale, 1)))
    draw, place = ImageDraw.Draw(picture), complex(estimate.x, estimate.y)
    samples = Lines.of(lanes.near(estimate.x, estimate.y, 40).markings).samples.around(place, 40)
    samples = samples.seen_from(place, cmath.rect(1, estimate.yaw))
    layers = [(samples.middles[samples.kinds == kind], colour, 3) for kind, colour in enumerate(_KIND_COLOURS)]
    for points, colour, radius in [*layers, (sighting.points, "red", 1)]:
        for x, y in (sighting.view.pixels(points) + 0.5) * scale:
            if y < picture.height - _FOOT:
                draw.ellipse([x - radius, y - radius, x + radius, y + radius], colour)
    _legend(picture, "Red: paint that was found. The map: blue solid, yellow dashed, pink the road's edge.")
    return picture


def trail(lanes: LaneMap, path: Sequence[complex], gps: Sequence[complex]) -> Image.Image:
    every = np.array([*path, *gps] or [0j])
    low = complex(every.real.min(), every.imag.min()) - _MARGIN * (1 + 1j)
    size = complex(every.real.max(), every.imag.max()) + _MARGIN * (1 + 1j) - low
    scale = _SIDE / max(size.real, size.imag)
    picture = Image.new("RGB", (max(int(size.real * scale), 520), int(size.imag * scale) + _FOOT), colours.FREE)

    def line(places: Places, colour: str | tuple[int, int, int], width: int) -> None:
        pixels = ((places - low).conj() + 1j * size.imag) * scale
        ImageDraw.Draw(picture).line(pixels.view(float).tolist(), colour, width)

    stops = path[:: max(len(path) // _MOST_QUERIES, 10)]
    for marking in dict.fromkeys(each for at in stops for each in lanes.near(at.real, at.imag, 50).markings):
        line(as_places(marking.points), "#b0b0b0" if marking.type == "dashed" else colours.STATIC, 1)
    line(np.array(gps, complex), colours.CRITICAL, 1)
    line(np.array(path, complex), colours.VEHICLE, 2)
    _legend(picture, f"Blue: the path. Red: the GPS. {picture.width / scale:.0f} m across.")
    return picture


def _legend(picture: Image.Image, text: str) -> None:
    draw = ImageDraw.Draw(picture)
    draw.rectangle([0, picture.height - _FOOT, *picture.size], colours.FREE)
    draw.text((10, picture.height - _FOOT / 2), text, colours.STATIC, ImageFont.load_default(14), "lm")
