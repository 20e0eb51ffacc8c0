"""Pictures of a run of `steer`: each frame with its steering, and a sheet of a few above a plot of all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from gridfuse_codegen.camera import Camera

from ..camera_model import project
from ..planar import arc_ends
from ..sinks import colours
from .feeds.feed import Answer

WIDTH, _FOOT, _MOST_HEIGHT = 400, 40, 300
_ANSWER, _DRIVER, _STOP = (0, 220, 120), (255, 200, 40), (255, 70, 70)
_ACROSS, _TILES, _PLOT, _MARGIN = 3, 9, 110, 56


def fitted(shown: NDArray[Any], size: tuple[int, int]) -> Image.Image:
    """In its own shape, within `size`. A laser's ranges are drawn bright where they are near."""
    if shown.dtype != np.uint8:
        values = np.nan_to_num(shown, posinf=0, neginf=0).clip(0)
        levels = values if values.max() <= 2 else np.where(values > 0, 3 / np.maximum(values, 3), 0)
        shown = (255 * levels.clip(0, 1)).astype(np.uint8)
    return ImageOps.contain(Image.fromarray(shown), size, Image.Resampling.BILINEAR).convert("RGB")


def frame_picture(
    shown: Image.Image | None,
    size: tuple[int, int],
    seconds: float,
    decision: Answer,
    retina: NDArray[Any] | None = None,
    remark: str = "",
) -> Image.Image:
    """`shown` in a space of `size`, above two lines of text."""
    picture = Image.new("RGB", (size[0], size[1] + _FOOT), colours.STATIC)
    if shown:
        picture.paste(shown, ((size[0] - shown.width) // 2, (size[1] - shown.height) // 2))
    if retina is not None:
        picture.paste(Image.fromarray(retina).resize((64, 60), Image.Resampling.NEAREST), (size[0] - 66, 2))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    figures = f"{seconds:.2f} s   steer {decision.curvature:+.4f} /m   confidence {decision.confidence:.2f}"
    verdict = f"STOP: {decision.reason}" if decision.stop else f"{decision.network}: {remark or decision.reason}"
    draw.text((6, size[1] + 3), figures, "white", font)
    draw.text((6, size[1] + 21), verdict.partition(";")[0][:70], _STOP if decision.stop else _ANSWER, font)
    return picture


def size_for(shown: NDArray[Any] | None) -> tuple[int, int]:
    """With an even height, as films need."""
    aspect = 0.5 if shown is None else shown.shape[0] / shown.shape[1]
    return WIDTH, min(max(2 * round(WIDTH * aspect / 2), 64), _MOST_HEIGHT)


def draw_arcs(picture: Image.Image, camera: Camera, reach: float, decision: Answer, driver: float | None) -> None:
    """The paths on the ground: the driver's, and the answer's unless it is to stop."""
    for curvature, colour, width in ((driver, _DRIVER, 7), (None if decision.stop else decision.curvature, _ANSWER, 3)):
        if curvature is not None:
            lengths = np.linspace(0, min(reach, 1.5 / max(abs(curvature), 1e-9)), 40)
            chords = arc_ends(lengths, curvature * lengths)
            pixels = project(camera, np.column_stack([chords.real, chords.imag, 0 * lengths]), size=picture.size)
            ImageDraw.Draw(picture).line(pixels[np.isfinite(pixels).all(axis=1)].ravel().tolist(), colour, width)


class Sheet:
    """Keeps frames at even steps through a run of unknown length."""

    def __init__(self, expected: int | None) -> None:
        self._tiles: list[Image.Image] = []
        self._step = max((expected or 0) // _TILES, 1)

    def wants(self, frame: int) -> bool:
        return frame == len(self._tiles) * self._step

    def add(self, tile: Image.Image) -> None:
        self._tiles.append(tile)
        if len(self._tiles) == 2 * _TILES:
            self._tiles, self._step = self._tiles[::2], 2 * self._step

    def picture(self, title: str, course: NDArray[np.float64]) -> Image.Image:
        """`course` has a row for each frame: the curvature, the driver's, the confidence, and 1 for a stop."""
        chosen = np.linspace(0, len(self._tiles) - 1, min(len(self._tiles), _TILES)).round().astype(int)
        height, width = max((tile.height for tile in self._tiles), default=0) + 4, _ACROSS * (WIDTH + 4) + 4
        top = 30 + -(-len(chosen) // _ACROSS) * height
        sheet = Image.new("RGB", (width, top + 2 * _PLOT + 44), colours.PANEL)
        for place, number in enumerate(chosen):
            sheet.paste(self._tiles[number], (4 + place % _ACROSS * (WIDTH + 4), 30 + place // _ACROSS * height))
        draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
        draw.text((6, 7), f"{title[:70]}. Green: the answer. Yellow: the driver. Red: asks to stop.", "white", font)
        bound = max(float(np.nanmax(np.abs(course[:, :2]), initial=0)), 1e-3)
        curvatures = (course[:, 1], _DRIVER), (course[:, 0], _ANSWER)
        _plot(draw, width, top + 18, "curvature in 1/m, left up, by frame", (-bound, bound), curvatures, course[:, 3])
        _plot(draw, width, top + 38 + _PLOT, "confidence", (0, 1), [(course[:, 2], _ANSWER)], course[:, 3])
        return sheet


def _plot(
    draw: ImageDraw.ImageDraw,
    width: int,
    top: int,
    label: str,
    bounds: tuple[float, float],
    series: Sequence[tuple[NDArray[np.float64], colours.Colour]],
    stops: NDArray[np.float64],
) -> None:
    font, (low, high), right = ImageFont.load_default(12), bounds, width - 6
    draw.rectangle((_MARGIN, top, right, top + _PLOT), colours.STATIC)
    draw.text((_MARGIN, top - 2), label, "white", font, "ld")
    draw.text((_MARGIN - 4, top), f"{high:.2g}", "white", font, "ra")
    draw.text((_MARGIN - 4, top + _PLOT), f"{low:.2g}", "white", font, "rd")
    across = np.linspace(_MARGIN, right, len(stops) + 1)
    for left, end in set(zip(across[:-1][stops > 0].astype(int), across[1:][stops > 0].astype(int), strict=True)):
        draw.rectangle((left, top, end, top + _PLOT), (110, 35, 40))
    for values, colour in series:
        points = np.column_stack([(across[1:] + across[:-1]) / 2, top + _PLOT * (high - values) / (high - low)])
        for run in np.split(points, np.flatnonzero(np.diff(np.isnan(values))) + 1):
            if np.isfinite(run).all():
                draw.line(run.ravel().tolist(), colour)
