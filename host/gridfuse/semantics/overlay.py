"""Class ids as pictures for people."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..readings import Pixels
from .classes import ClassSet
from .crf import Labels

_ROW, _MARGIN = 22, 6


def overlay(rgb: Pixels, labels: Labels, classes: ClassSet) -> Pixels:
    """Half the picture and half its classes' colours."""
    return np.asarray((rgb >> 1) + (classes.palette >> 1).take(labels, 0), np.uint8)


def legend(classes: ClassSet, width: int = 480) -> Pixels:
    """Each class's colour, id and name, in as many columns as fit."""
    font = ImageFont.load_default(14)
    texts = [f"{number} {name}" for number, name in enumerate(classes.names)]
    column = int(max(map(font.getlength, texts))) + _ROW + 2 * _MARGIN
    columns = max((width - _MARGIN) // column, 1)
    picture = Image.new("RGB", (width, -(-len(texts) // columns) * _ROW + _MARGIN), "white")
    pen = ImageDraw.Draw(picture)
    for number, (text, colour) in enumerate(zip(texts, classes.colours, strict=True)):
        x, y = _MARGIN + number % columns * column, _MARGIN + number // columns * _ROW
        pen.rectangle((x, y, x + _ROW - _MARGIN, y + _ROW - _MARGIN), colour, "black")
        pen.text((x + _ROW, y), text, "black", font)
    return np.asarray(picture)
