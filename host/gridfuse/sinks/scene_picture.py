"""Draws a scene from above: its cells, its objects, the vehicle and its risk, with a legend.

Pictures use one fixed palette, so that an animation needs no colour reduction.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ..ego_motion import STANDING, heading_of
from ..planar import arc_ends
from ..readings import Motion
from ..results import Alert, Grid, Risk, Scene, TrackedObject
from . import colours
from .movers import MOVING_M_S

Footprint = tuple[float, float, float, float]

WIDTH, VIEW_HEIGHT, LEGEND_HEIGHT = 880, 480, 56
FAINTEST_SHOWN = 0.1
"""The least probability of a prediction that is drawn."""
_VIEW_WIDTH_M = 70.0
_WHOLE_UP_TO_M = 16.0
_GRID_SIDE = 512

# The palette: shades from unknown to free, from unknown to static, from the panel to its text; then directions.
_SHADES, _HUES = 4, 24
_TEXT_SHADES = 8
_UNKNOWN, _FREE = 0, _SHADES - 1
_STATIC = 2 * _SHADES - 1
_PANEL = _STATIC + 1
_WHITE = _PANEL + _TEXT_SHADES - 1
_VEHICLE = _WHITE + 1
_PATH = _VEHICLE + 1
"""Add an alert's level for its colour."""
_FIRST_HUE = _PATH + len(Alert)
PALETTE = np.rint(
    [
        *np.linspace(colours.UNKNOWN, colours.FREE, _SHADES),
        *np.linspace(colours.UNKNOWN, colours.STATIC, _SHADES),
        *np.linspace(colours.PANEL, (255, 255, 255), _TEXT_SHADES),
        colours.VEHICLE,
        colours.PATH,
        colours.WARNING,
        colours.CRITICAL,
        *(colours.direction_colour(math.tau * hue / _HUES) for hue in range(_HUES)),
    ]
).astype(np.uint8)


def draw_scene(
    scene: Scene, caption: str = "", footprint: Footprint | None = None, motion: Motion = STANDING
) -> Image.Image:
    """The view follows the vehicle, with the world's x to the right and y up. An arrow is one second's travel.

    A footprint is drawn with its path at this motion, which ends at the predicted collision if there is one.
    """
    canvas = _Canvas(scene)
    if footprint:
        canvas.draw_path(footprint, motion)
    for thing in scene.objects:
        canvas.draw_object(thing)
    canvas.draw_vehicle()
    if scene.risk:
        canvas.draw_alert(scene.risk)
    for thing in scene.objects:
        canvas.draw_id(thing)
    canvas.picture.paste(_legend(canvas.pixels_per_metre), (0, VIEW_HEIGHT))
    if caption:
        canvas.picture.paste(_label(caption, 15, padding=6), (0, 0))
    return canvas.picture


def draw_grid(grid: Grid) -> Image.Image:
    """Every cell, at a whole number of pixels each."""
    picture = Image.fromarray(_with_frame(np.zeros(grid.index.shape, np.uint8), grid)[::-1].copy())
    picture.putpalette(PALETTE.tobytes())
    zoom = max(_GRID_SIDE // max(picture.size), 1)
    return picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST)


def object_label(thing: TrackedObject) -> str:
    if thing.remote:
        return "V2X cone" if thing.remote.kind == "cone" else f"V2X {thing.class_name or ''}".strip()
    return f"{thing.id} {thing.class_name or ''}".strip()


class _Canvas:
    def __init__(self, scene: Scene) -> None:
        grid = scene.grid
        self._scene = scene
        rows, columns = grid.index.shape
        # Whole pixels per cell, or whole cells per pixel, so that cells do not shimmer as the view moves.
        wanted = WIDTH / min(_VIEW_WIDTH_M / grid.resolution, columns)
        if rows * grid.resolution <= _WHOLE_UP_TO_M and rows <= VIEW_HEIGHT:  # no part of a robot's grid is far away
            wanted = min(wanted, VIEW_HEIGHT // rows)
        zoom, merge = max(math.ceil(wanted), 1), max(int(1 / wanted), 1)
        self.pixels_per_metre = zoom / merge / grid.resolution
        width, height = math.ceil(WIDTH / zoom) * merge, math.ceil(VIEW_HEIGHT / zoom) * merge
        left, top = (columns - width) // 2, (rows - height) // 2
        self._left_m = grid.origin[0] + left * grid.resolution
        self._top_m = grid.origin[1] + (rows - top) * grid.resolution

        cells = Image.fromarray(cell_colours(scene)[::-1].copy()).crop((left, top, left + width, top + height))
        if merge > 1:  # obstacles come after free space in the palette, so they survive
            blocks = np.asarray(cells).reshape(height // merge, merge, width // merge, merge)
            cells = Image.fromarray(blocks.max(axis=(1, 3)))
        cells = cells.resize((cells.width * zoom, cells.height * zoom), Image.Resampling.NEAREST)
        self.picture = cells.crop((0, 0, WIDTH, VIEW_HEIGHT + LEGEND_HEIGHT))
        self.picture.putpalette(PALETTE.tobytes())
        self._draw = ImageDraw.Draw(self.picture)

    def draw_object(self, thing: TrackedObject) -> None:
        speed, heading = math.hypot(thing.vx, thing.vy), math.atan2(thing.vy, thing.vx)
        colour = int(_hue(heading)) if speed >= MOVING_M_S else _PANEL + _TEXT_SHADES // 2
        for way in (way for way in thing.predictions if way.probability >= FAINTEST_SHOWN):
            dots, radius = self._place(list(way.path), 0, 0, 0), 1 + 1.5 * way.probability
            for x, y in dots:
                self._draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour)
            if way.probability < 0.95:
                self.picture.paste(_label(f"{way.probability:.0%}", 10), (round(dots[-1][0]) + 4, round(dots[-1][1])))
        self._draw.polygon(self._box(thing), outline=colour, width=2)
        if speed >= MOVING_M_S:
            barb = 7 / self.pixels_per_metre
            shape = [(0, 0), (speed, 0), (speed - barb, barb / 2), (speed, 0), (speed - barb, -barb / 2)]
            self._draw.line(self._place(shape, thing.x, thing.y, heading), fill=colour, width=2)

    def draw_id(self, thing: TrackedObject) -> None:
        label = _label(object_label(thing), 11, padding=1)
        x, _ = self._place([(0, 0)], thing.x, thing.y, 0)[0]
        top = min(y for _, y in self._box(thing))
        self.picture.paste(label, (round(x - label.width / 2), round(top) - label.height - 3))

    def draw_vehicle(self) -> None:
        pose, size = self._scene.pose, 14 / self.pixels_per_metre
        dart = [(size, 0), (-size, 0.65 * size), (-0.5 * size, 0), (-size, -0.65 * size)]
        self._draw.polygon(self._place(dart, pose[0, 3], pose[1, 3], heading_of(pose)), _VEHICLE)

    def draw_path(self, footprint: Footprint, motion: Motion) -> None:
        (back, front, right, left), (forward, leftward, yaw_rate) = footprint, motion
        pose, risk = self._scene.pose, self._scene.risk
        collision_in = risk.time_to_collision if risk else None
        times = np.linspace(0, Risk.horizons[-1] if collision_in is None else collision_in, 25)
        turns, yaw = yaw_rate * times, heading_of(pose)
        chords = arc_ends(complex(forward, leftward) * times, turns) * np.exp(1j * yaw)
        corners = [(front, left), (back, left), (back, right), (front, right)]
        outlines = [
            self._place(corners, pose[0, 3] + chord.real, pose[1, 3] + chord.imag, yaw + turn)
            for chord, turn in zip(chords, turns, strict=True)
        ]
        colour = _PATH + (risk.alert if risk else 0)
        for corner in (0, 3) if forward >= 0 else (1, 2):
            self._draw.line([outline[corner] for outline in outlines], colour, 2)
        if collision_in is not None:
            self._draw.polygon(outlines[-1], outline=colour, width=2)
        self._draw.polygon(outlines[0], outline=_VEHICLE, width=2)

    def draw_alert(self, risk: Risk) -> None:
        if risk.alert:
            label = _label(f"{risk.alert.name.lower()}: collision in {risk.time_to_collision:.1f} s", 15, padding=6)
            self._draw.rectangle((0, 0, WIDTH - 1, VIEW_HEIGHT - 1), outline=_PATH + risk.alert, width=5)
            self.picture.paste(label, (WIDTH - label.width - 5, 5))

    def _box(self, thing: TrackedObject) -> list[tuple[float, float]]:
        clearance = 2 / self.pixels_per_metre
        along, across = thing.length / 2 + clearance, thing.width / 2 + clearance
        corners = [(along, across), (-along, across), (-along, -across), (along, -across)]
        return self._place(corners, thing.x, thing.y, thing.yaw)

    def _place(self, shape: list[tuple[float, float]], x: float, y: float, yaw: float) -> list[tuple[float, float]]:
        """The pixels of a shape, given in metres, that stands at (x, y) in the world."""
        cos, sin, scale = math.cos(yaw), math.sin(yaw), self.pixels_per_metre
        x, y = x - self._left_m, self._top_m - y
        return [((x + u * cos - v * sin) * scale, (y - u * sin - v * cos) * scale) for u, v in shape]


def _hue(heading: float | NDArray[np.float64]) -> NDArray[np.uint8]:
    return np.asarray(_FIRST_HUE + np.rint(heading / math.tau * _HUES) % _HUES, np.uint8)


def _with_frame(cells: NDArray[np.uint8], grid: Grid) -> NDArray[np.uint8]:
    np.putmask(cells, grid.index < 0, _FREE)
    np.putmask(cells, grid.index > 0, _STATIC)
    return cells


def cell_colours(scene: Scene) -> NDArray[np.uint8]:
    """What this frame saw, over what the filter remembers in paler shades."""
    index, filtered = scene.grid.index, scene.filtered
    cells = np.zeros(index.shape, np.uint8)
    if filtered is not None:
        cells = filtered.empty_mass // np.uint8(256 // (_SHADES - 1) + 1)
        np.putmask(cells, filtered.static_mass >= 128, _STATIC - 1)
    cells = _with_frame(cells, scene.grid)
    if filtered is not None:
        dynamic = filtered.dynamic_cells
        vx, vy = dynamic["vx_cm_s"] / 100, dynamic["vy_cm_s"] / 100
        owned = (dynamic["object_id"] > 0) & (index.flat[dynamic["cell"]] > 0)
        moving = ((dynamic["mass"] >= 160) | owned) & (np.hypot(vx, vy) >= MOVING_M_S)
        cells.flat[dynamic["cell"][moving]] = _hue(np.arctan2(vy, vx)[moving])
    return cells


@lru_cache(maxsize=256)
def _label(text: str, size: int, padding: int = 0) -> Image.Image:
    """Smooth white text on the panel's colour."""
    font = ImageFont.load_default(size)
    ink = Image.new("L", (math.ceil(font.getlength(text)) + 2 * padding + 2, round(size * 1.2) + 2 * padding))
    ImageDraw.Draw(ink).text((padding + 1, padding), text, 255, font)
    return ink.point([_PANEL + level * _TEXT_SHADES // 256 for level in range(256)])


@lru_cache(maxsize=4)
def _legend(pixels_per_metre: float) -> Image.Image:
    legend = Image.new("L", (WIDTH, LEGEND_HEIGHT), _PANEL)
    draw, middle, x = ImageDraw.Draw(legend), LEGEND_HEIGHT // 2, 16

    def explain(text: str, at: int) -> int:
        label = _label(text, 13)
        legend.paste(label, (at, middle - label.height // 2))
        return at + label.width + 20

    for name, colour in (("free", _FREE), ("static", _STATIC), ("unknown", _UNKNOWN)):
        draw.rectangle((x, middle - 7, x + 14, middle + 7), colour, _WHITE)
        x = explain(name, x + 21)
    for hue in range(_HUES):
        angle, half = -360 * hue / _HUES, 180 / _HUES
        draw.pieslice((x, middle - 16, x + 32, middle + 16), angle - half, angle + half, _FIRST_HUE + hue)
    x = explain("moving, by direction", x + 39)
    draw.line([(x, middle), (x + 22, middle), (x + 15, middle - 4), (x + 22, middle), (x + 15, middle + 4)], _WHITE, 2)
    x = explain("1 s of travel", x + 29)
    draw.polygon([(x + 20, middle), (x, middle - 7), (x + 5, middle), (x, middle + 7)], _VEHICLE)
    explain("vehicle", x + 27)

    lengths = (step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5))
    metres = max(length for length in lengths if length * pixels_per_metre <= 150)
    end = WIDTH - 62
    start = end - round(metres * pixels_per_metre)
    draw.line([(start, middle - 5), (start, middle + 2), (end, middle + 2), (end, middle - 5)], _WHITE, 2)
    explain(f"{metres:g} m", end + 8)
    return legend
