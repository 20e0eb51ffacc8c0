"""Draws a forecast on its lane map, beside what then happened."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...planar import Places
from ..graph import LaneMap
from ..picture import draw
from .predictor import Forecast
from .traffic import Traffic, as_pairs

_SIDE, _MARGIN, _FAINTEST = 1600, 8.0, 0.03
_PREDICTED, _HAPPENED, _PAST = (255, 150, 30), (90, 255, 140), (255, 90, 220)


def draw_forecast(lane_map: LaneMap, traffic: Traffic, forecast: Forecast, future: Places) -> Image.Image:
    shown = as_pairs(forecast.paths[traffic.is_vehicle[forecast.owner]].ravel())
    (west, south), (east, north) = shown.min(axis=0) - _MARGIN, shown.max(axis=0) + _MARGIN
    image = draw(lane_map, (west, south, east, north), _SIDE)
    pen, scale = ImageDraw.Draw(image, "RGBA"), _SIDE / max(east - west, north - south)

    def pixels(places: Places) -> list[float]:
        return list(((as_pairs(places[np.isfinite(places)]) - (west, north)) * (scale, -scale)).ravel().tolist())

    def dot(places: Places, radius: float, colour: tuple[int, ...]) -> None:
        if at := pixels(places):
            pen.ellipse((at[0] - radius, at[1] - radius, at[0] + radius, at[1] + radius), colour)

    for path, chance in zip(forecast.paths, forecast.probability.tolist(), strict=True):
        if chance >= _FAINTEST:
            colour = (*_PREDICTED, round(110 + 145 * chance))
            pen.line(pixels(path), colour, round(2 + 3 * chance))
            dot(path[-1:], 3 + 4 * chance, colour)
    for history, happened in zip(traffic.history, future, strict=True):
        pen.line(pixels(np.append(history[-1], happened)), _HAPPENED, 1)
        dot(happened[-1:], 3, _HAPPENED)
        pen.line(pixels(history), _PAST, 2)
        dot(history[-1:], 5, _PAST)
    legend = {"now, and the last second": _PAST, "predicted 3 s, bolder if likelier": _PREDICTED, "driven": _HAPPENED}
    for line, (text, ink) in enumerate(legend.items()):
        pen.text((12, 10 + 22 * line), text, ink, ImageFont.load_default(17), stroke_width=2, stroke_fill="black")
    return image
