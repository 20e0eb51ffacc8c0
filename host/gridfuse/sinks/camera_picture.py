"""Draws a scene's objects over a camera's picture."""

from __future__ import annotations

import math

import PIL.Image
from PIL import ImageDraw, ImageFont

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ..camera_model import object_boxes
from ..results import Scene
from . import colours
from .scene_picture import WIDTH, object_label

MAX_HEIGHT = 496
_LINE = 17


def draw_camera(scene: Scene, camera: Camera, age_s: float = 0.0) -> PIL.Image.Image:
    """As wide as the picture from above, and of one height for one camera. A scene with no image says so."""
    scale = min(WIDTH / camera.size[0], MAX_HEIGHT / camera.size[1])
    width, height = round(camera.size[0] * scale), 2 * math.ceil(camera.size[1] * scale / 2)  # films need even sides
    picture, font = PIL.Image.new("RGB", (WIDTH, height), colours.PANEL), ImageFont.load_default(13)
    draw, left = ImageDraw.Draw(picture), (WIDTH - width) // 2
    try:
        pixels = scene.images[camera.name].pixels()
    except (KeyError, GridfuseError):
        draw.text((WIDTH / 2, height / 2), "no picture at this moment", "white", font, anchor="mm")
        return picture
    picture.paste(PIL.Image.fromarray(pixels).resize((width, height), PIL.Image.Resampling.BILINEAR), (left, 0))
    boxes, taken = list(object_boxes(camera, scene)), list[tuple[float, float, float]]()
    for thing, box in boxes:
        x0, y0, x1, y1 = (edge * scale for edge in box)
        colour = colours.direction_colour(math.atan2(thing.vy, thing.vx))
        draw.rectangle((left + x0, y0, left + x1, y1), outline=colour, width=2)
    for thing, box in boxes:
        text = object_label(thing) + (f" {max(thing.probabilities):.0%}" if thing.probabilities else "")
        length = draw.textlength(text, font) + 4
        x, y = min(left + box[0] * scale, WIDTH - length), max(box[1] * scale - _LINE, 0)
        step = -_LINE if y > 3 * _LINE else _LINE
        while any(start < x + length and x < end and abs(y - top) < _LINE for start, end, top in taken):
            y += step
        taken.append((x, x + length, y))
        draw.rectangle((x, y, x + length, y + _LINE - 1), colours.PANEL)
        draw.text((x + 2, y), text, "white", font)
    if age_s:
        text = f"{age_s:.2f} s earlier"
        draw.rectangle((0, height - _LINE, draw.textlength(text, font) + 4, height), colours.PANEL)
        draw.text((2, height - _LINE), text, "white", font)
    return picture
