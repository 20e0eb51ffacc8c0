"""Draws a lane map from above, north up."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .graph import Lane, LaneMap
from .polylines import Points, points_at, stations

Bounds = tuple[float, float, float, float]
_GROUND, _ARROW, _LINK, _TEXT = (28, 40, 33), (110, 200, 255), (80, 125, 160), (235, 235, 235)
_SURFACES = {"vehicle": (72, 74, 80), "bus": (112, 70, 66), "bicycle": (58, 104, 76)}
_LINES = {"solid": (255, 255, 255), "dashed": (255, 255, 255), "double": (255, 214, 70), "edge": (196, 132, 84)}
_FINE = 2
"""Drawn this much larger, then shrunk: Pillow's lines are not smoothed."""
_DETAIL = 2.0
"""From this many pixels a metre there are arrows and ids."""


def draw(lane_map: LaneMap, bounds: Bounds, side: int = 1600, ids: bool = False) -> Image.Image:
    """`side` is the longer one, in pixels. `ids` writes each lane's id, or its way's in OpenStreetMap."""
    west, south, east, north = bounds
    scale = side * _FINE / max(east - west, north - south)
    size = [max(round(metres * scale / _FINE), 400) * _FINE for metres in (east - west, north - south)]
    image = Image.new("RGB", (size[0], size[1]), _GROUND)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(12 * _FINE)

    def pixels(points: Points) -> list[float]:
        return list(((points - (west, north)) * (scale, -scale)).ravel().tolist())

    lanes = lane_map.lanes.values()
    for lane in lanes:
        pen.polygon(pixels(np.concatenate([lane.left, lane.right[::-1]])), _SURFACES[lane.kind])
    if scale >= _DETAIL * _FINE:
        for lane in lanes:
            _draw_course(pen, lane, pixels)
    for marking in lane_map.markings:
        width = max(1, round(scale * (0.35 if marking.type == "double" else 0.18)))
        for stroke in _dashes(marking.points) if marking.type == "dashed" and scale > 1 else [marking.points]:
            pen.line(pixels(stroke), _LINES.get(marking.type, _LINK), width)
    if ids:
        inside = {
            lane.id.partition("/")[0]: at
            for lane in lanes
            if ">" not in lane.id and (at := _label_place(lane, bounds)) is not None
        }
        for name, place in inside.items():
            x, y = pixels(place)
            pen.text((x, y), name, _TEXT, font, "mm", stroke_width=_FINE, stroke_fill=_GROUND)
    _draw_legend(pen, font, size, scale)
    return image.reduce(_FINE)


def _label_place(lane: Lane, bounds: Bounds) -> Points | None:
    points = points_at(lane.centre, np.linspace(0, stations(lane.centre)[-1], 41))
    inside = points[((points > bounds[:2]) & (points < bounds[2:])).all(axis=1)]
    return inside[len(inside) // 2] if len(inside) else None


def _dashes(line: Points) -> Points:
    return points_at(line, np.arange(0, stations(line)[-1], 6)[:, None] + [0, 1.5, 3])


def _draw_course(pen: ImageDraw.ImageDraw, lane: Lane, pixels: Callable[[Points], list[float]]) -> None:
    pen.line(pixels(lane.centre), _LINK, 1)
    length = stations(lane.centre)[-1]
    if not lane.junction and length > 5:
        for tail, tip in points_at(lane.centre, np.arange(min(length / 2, 15), length, 30)[:, None] + [-1.2, 0]):
            wing = (tip - tail)[::-1] * (0.4, -0.4)
            pen.polygon(pixels(np.array([tail + wing, tip, tail - wing])), _ARROW)


def _draw_legend(
    pen: ImageDraw.ImageDraw, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, size: list[int], scale: float
) -> None:
    unit = 12 * _FINE
    x, y = float(unit), size[1] - unit
    pen.rectangle((0, y - unit, *size), (16, 18, 20))
    metres = 10 ** math.floor(math.log10(10 * unit / scale))
    entries = [(f"{metres:g} m", _TEXT, metres * scale)] + [
        (name, _LINES[name], unit) for name in ("solid", "double", "edge")
    ]
    for name, colour, length in entries:
        pen.line((x, y, x + length, y), colour, 2 * _FINE)
        pen.text((x + length + unit / 3, y), name, _TEXT, font, "lm")
        x += length + pen.textlength(name, font) + 1.5 * unit
