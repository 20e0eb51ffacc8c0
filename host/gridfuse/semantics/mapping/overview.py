"""The files that show a whole map: a picture with its legend, the classes, and the mosaics."""

from __future__ import annotations

import io
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import binary_dilation

from ...sinks.whole_file import write_whole
from ..classes import UNLABELLED
from .geotiff import LAYERS, Bytes, mosaic
from .manifest import TILE
from .stored import SemanticMap

PICTURE, LEGEND = "map.png", "legend.csv"
FILES = (PICTURE, LEGEND, *(f"{layer}.vrt" for layer in LAYERS))
_LONGEST_SIDE, _ENLARGED_UP_TO = 4096, 1400
_FREE, _OBSTACLE = 253, 254
_UNNAMED = {
    _OBSTACLE: ("obstacle, no class", (90, 90, 90)),
    _FREE: ("free, no class", (230, 230, 230)),
    UNLABELLED: ("not seen", (255, 255, 255)),
}
_MARGIN, _LINE, _LEGEND_WIDTH, _RIM = 12, 24, 230, 25


def write_overview(stored: SemanticMap) -> None:
    for layer in LAYERS:
        write_whole(stored.folder / f"{layer}.vrt", mosaic(stored.manifest, layer))
    write_whole(stored.folder / LEGEND, stored.classes.to_csv().encode())
    content = io.BytesIO()
    _picture(stored).save(content, "PNG", compress_level=1)
    write_whole(stored.folder / PICTURE, content.getvalue())


def _thinned(stored: SemanticMap) -> tuple[Bytes, float]:
    """Every so many cells in and around what is labelled, with north up, and the metres between them."""
    left, bottom, right, top = (round(edge / stored.resolution) for edge in stored.bounds)
    step = 1 << max(math.ceil(math.log2(max(right - left, top - bottom) / _LONGEST_SIDE)), 0)
    cells = np.full(((top - bottom) // step + 1, (right - left) // step + 1), UNLABELLED, np.uint8)
    for key, tile in zip(stored.manifest.tile_keys(), stored.tiles(), strict=True):
        unnamed = np.select([tile.obstacles, tile.free], [_OBSTACLE, _FREE], UNLABELLED)
        shown = np.where(tile.labels == UNLABELLED, unnamed, tile.labels)[::step, ::step]
        row, column = (key[1] * TILE - bottom) // step, (key[0] * TILE - left) // step
        cells[row : row + len(shown), column : column + len(shown)] = shown
    if (seen := cells < _FREE).any():
        rows, columns = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
        cells = cells[max(rows[0] - _RIM, 0) : rows[-1] + _RIM, max(columns[0] - _RIM, 0) : columns[-1] + _RIM]
    return cells[::-1], step * stored.resolution


def _picture(stored: SemanticMap) -> Image.Image:
    cells, metres = _thinned(stored)
    zoom, classes = min(max(_ENLARGED_UP_TO // max(cells.shape), 1), 4), stored.classes
    entries = dict(enumerate(zip(classes.names, classes.colours, strict=True))) | _UNNAMED
    palette = classes.palette
    palette[list(_UNNAMED)] = [colour for _, colour in _UNNAMED.values()]
    cells = cells.repeat(zoom, 0).repeat(zoom, 1)
    if zoom > 1:  # the usual colours of car and road are much alike
        movable = np.isin(cells, classes.movable)
        cells[binary_dilation(movable) & ~movable] = UNLABELLED
    body = Image.fromarray(cells)
    body.putpalette(palette.tobytes())
    present = [entries[number] for number, count in enumerate(body.histogram()) if count and number in entries]

    height = max(body.height, (len(present) + 4) * _LINE) + 2 * _MARGIN
    sheet = Image.new("RGB", (body.width + _LEGEND_WIDTH + 2 * _MARGIN, height), "white")
    sheet.paste(body, (_MARGIN, _MARGIN))
    draw, font, x, y = ImageDraw.Draw(sheet), ImageFont.load_default(15), body.width + 3 * _MARGIN, _MARGIN
    for name, colour in present:
        draw.rectangle((x, y, x + 16, y + 16), tuple(colour), "grey")
        draw.text((x + _LINE, y), " ".join(name.split())[:24], "black", font)
        y += _LINE
    bar = 10 ** math.floor(math.log10(180 * metres / zoom))
    draw.line((x, y + _LINE, x + bar * zoom / metres, y + _LINE), "black", 3)
    draw.text((x, y + _LINE + 6), f"{bar:g} m; {'north' if stored.georeference else 'y'} is up", "black", font)
    return sheet
