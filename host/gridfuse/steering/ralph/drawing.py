"""The lane that RALPH found, laid over the picture."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...readings import Pixels
from .keeper import LanePosition, Ralph

_LEAST_WIDTH, _FOOT = 640, 30
_GOOD, _BAD, _UNSURE = (0, 220, 120), (255, 40, 40), (255, 190, 0)


def overlay(pixels: Pixels, ralph: Ralph, lane: LanePosition) -> Image.Image:
    """Green edges, red on the side of a warning. Nothing is drawn on the road where RALPH is not confident."""
    scale = -(-_LEAST_WIDTH // pixels.shape[1])
    width, height = scale * pixels.shape[1], scale * pixels.shape[0]
    picture = Image.new("RGB", (width, height + _FOOT))
    picture.paste(Image.fromarray(pixels).resize((width, height)))
    draw, view = ImageDraw.Draw(picture, "RGBA"), ralph.view
    text, colour = "Not confident: no lane", _UNSURE
    if lane.shape and lane.lane_width:
        lines = {}
        for side, share in (("left", 0.5), ("middle", 0.0), ("right", -0.5)):
            shape = lane.shape.moved(share * lane.lane_width / view.cell)
            line = (view.pixels(np.array([view.place(shape, along) for along in view.along])) + 0.5) * scale
            lines[side] = [(x, y) for x, y in line[np.isfinite(line).all(axis=1)].tolist()]
        if len(outline := lines["left"] + lines["right"][::-1]) > 2:
            draw.polygon(outline, (*_GOOD, 40))
        for side, points in lines.items():
            draw.line(points, _BAD if side == lane.warning else _GOOD, 1 if side == "middle" else 3)
        text = "offset unknown" if lane.offset is None else f"offset {lane.offset:+.2f} m"
        text += f"   steer {lane.steering.curvature:+.4f} /m   confidence {lane.steering.confidence:.2f}"
        if lane.warning:
            text += f"   LEAVING {lane.warning.upper()} in {lane.time_to_crossing:.1f} s"
        colour = _BAD if lane.warning else _GOOD
    draw.rectangle([0, height, *picture.size], "black")
    draw.text((10, height + _FOOT / 2), text, colour, ImageFont.load_default(15), "lm")
    return picture
