"""Trials from above: the road, the bodies, and the vehicle's track in the colours of the pilot's states."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...sim.clearance import Footprint
from ...sim.roads import Roads
from .runs import Run

_WIDTH, _HEIGHT, _LEGEND, _BORDER_M = 480, 260, 24, 9.0
_STATES = {
    "following": (255, 255, 255),
    "waiting": (255, 214, 70),
    "changing": (60, 200, 255),
    "aborting": (255, 120, 255),
    "passing": (120, 255, 150),
    "approaching": (255, 160, 60),
    "turning": (110, 130, 255),
    "stopping": (255, 60, 60),
}
_BODY, _DARK = (15, 15, 20), (16, 18, 20)


def draw_runs(rows: Sequence[Sequence[tuple[str, Run]]]) -> Image.Image:
    sheet = Image.new("RGB", (_WIDTH * max(2, *map(len, rows)), _HEIGHT * len(rows) + _LEGEND), _DARK)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for row, runs in enumerate(rows):
        for column, (label, run) in enumerate(runs):
            sheet.paste(_draw_run(run), corner := (column * _WIDTH, row * _HEIGHT))
            title = f"{label}: {run.result} {run.trial.parameters.get('blockage', '')}"
            pen.text((corner[0] + 6, corner[1] + 4), title, "white", font, stroke_width=2, stroke_fill=_DARK)
    for number, (state, colour) in enumerate(_STATES.items()):
        pen.text((8 + 100 * number, sheet.height - _LEGEND / 2), state, colour, font, "lm")
    return sheet


def _draw_run(run: Run) -> Image.Image:
    """The vehicle and the bodies are drawn as they stood when they were nearest."""
    course, steps = run.trial.course, run.outcome.steps
    track = run.outcome.column("x") + 1j * run.outcome.column("y")
    facing = (track[-1] - track[0]) / abs(track[-1] - track[0])
    along = track / facing
    low, high = complex(along.real.min(), along.imag.min()), complex(along.real.max(), along.imag.max())
    scale = min(_WIDTH / ((high - low).real + 4 * _BORDER_M), _HEIGHT / ((high - low).imag + 2 * _BORDER_M))
    middle, centre = (low + high) / 2 * facing, complex(_WIDTH, _HEIGHT) / 2

    rows, columns = np.mgrid[: _HEIGHT - 2 : 0.5, : _WIDTH - 2 : 0.5]
    ground = (middle + (columns + 1j * rows - centre).conj() * facing / scale).ravel()
    paint = Roads([course.road, *course.side_roads])
    colours = np.array([surface.colour for surface in paint.surfaces], np.uint8)
    image = Image.fromarray(colours[paint.at(ground.real.copy(), ground.imag.copy())].reshape(*rows.shape, 3))
    pen = ImageDraw.Draw(image)

    def pixels(places: Sequence[complex]) -> list[float]:
        return list((2 * (centre + ((np.array(places) - middle) * scale / facing).conj())).view(float).tolist())

    def box(x: float, y: float, yaw: float, footprint: Footprint) -> list[float]:
        corners = [complex(footprint[end], footprint[side]) for end, side in ((0, 2), (1, 2), (1, 3), (0, 3))]
        return pixels([complex(x, y) + corner * np.exp(1j * yaw) for corner in corners])

    def distance(step: int) -> float:
        places = (complex(*body.trajectory.at(steps[step].time)[:2]) for body in course.bodies[:1])
        return min((abs(place - track[step]) for place in places), default=-step)

    nearest = steps[min(range(len(steps)), key=distance)]
    for body in course.bodies:
        length, width = (max(size / 2, 0.4) for size in body.model.size[:2])
        pen.polygon(box(*body.trajectory.at(nearest.time)[:3], (-length, length, -width, width)), _BODY, "white")
    pen.polygon(box(nearest.x, nearest.y, nearest.yaw, course.chassis.footprint), outline="white", width=2)
    for start, end, intent in zip(track, track[1:], run.intents[1:], strict=False):
        pen.line(pixels([start, end]), _STATES[intent.state], 5)
    return image.reduce(2)
