"""Busy scenes with every class of road user, for training the classifier's grid branch."""

from __future__ import annotations

import math
from dataclasses import replace

from . import models
from .motion import Speed, Still, line
from .stage import Stage
from .streets import SIDES, Street, along
from .world import Model


def _vehicle(stage: Stage) -> Model:
    if stage.random.random() < 0.6:
        return stage.car_or_van()
    make = models.lorry if stage.random.random() < 0.65 else models.bus
    return make(stage.between(6.5, 16), stage.between(2.2, 2.6), stage.between(2.8, 3.9))


def _oddity(stage: Stage) -> Model:
    """A ball, a dog, a pram or a trolley."""
    if stage.random.random() < 0.25:
        return models.ball(stage.between(0.4, 0.9))
    return models.box(stage.between(0.6, 1.6), stage.between(0.3, 1.0), stage.between(0.45, 1.0))


def _pace(stage: Stage, least: float, most: float) -> Speed:
    """Steady, or coming to a stop, so that no class is known by its speed alone."""
    speed = stage.between(least, most)
    return speed if stage.random.random() < 0.7 else [(stage.between(1, 2.5), speed), (stage.between(4, 6), 0.0)]


def _group(stage: Stage, x: float, y: float, yaw: float) -> None:
    """One person, or up to six in rows."""
    size, pace = int(stage.random.choice((1, 1, 1, 2, 2, 3, 4, 6))), _pace(stage, 0.7, 1.9)
    if size == 1 and stage.random.random() < 0.15:
        pace = stage.between(2, 3.5)
    abreast, heading = int(stage.random.integers(2, 4)), complex(math.cos(yaw), math.sin(yaw))
    for member in range(size):
        row, column = divmod(member, abreast)
        place = complex(x, y) + heading * complex(row + stage.between(-0.2, 0.2), column * stage.between(0.58, 0.72))
        stage.add(stage.pedestrian(), line(place.real, place.imag, yaw, pace))


def busy_street(stage: Stage) -> None:
    road = Street(stage, stage.draw("speed", 0, 9))
    middle = stage.vehicle.at(stage.duration / 2).x
    for side in SIDES:
        traffic = _pace(stage, 1.5, 15)
        for x in stage.spaced(middle - 50, middle + 50, 9, 22):
            stage.add(_vehicle(stage), along(x, side * road.lane, traffic, stage.duration / 2))
        for x in stage.spaced(middle - 35, middle + 35, 12, 35):
            stage.add(stage.cyclist(), along(x, side * road.cycle_lane, _pace(stage, 2, 8), stage.duration / 2))
        for x in stage.spaced(middle - 30, middle + 30, 6, 16):
            y, yaw = side * stage.between(road.kerb + 1, road.frontage - 0.8), math.pi * (stage.side() > 0)
            if stage.random.random() < 0.15:
                stage.add(_oddity(stage), line(x, y, yaw, _pace(stage, 0.7, 3)))
            else:
                _group(stage, x, y, yaw)
    road.parked_cars(stage.draw("parked_share", 0, 0.7))
    road.town()


def open_square(stage: Stage, reach: float) -> None:
    """Everything goes its own way, within `reach` of the vehicle halfway through."""
    stage.drive_along(line(0, 0, 0, stage.draw("speed", 0, 2)))

    def somewhere() -> tuple[float, float, float]:
        return stage.between(-reach, reach), stage.between(-reach, reach), stage.between(0, math.tau)

    for _ in range(7):
        stage.add(_vehicle(stage), line(*somewhere(), _pace(stage, 1, 12), stage.duration / 2))
    for _ in range(7):
        _group(stage, *somewhere())
        stage.add(_oddity(stage), line(*somewhere(), _pace(stage, 0.7, 4), stage.duration / 2))
        motorbike = replace(models.box(2.0, stage.between(0.5, 0.8), 1.4), kind="cyclist")
        rider, top_speed = (motorbike, 14) if stage.random.random() < 0.25 else (stage.cyclist(), 8)
        stage.add(rider, line(*somewhere(), _pace(stage, 2, top_speed), stage.duration / 2))
    for _ in range(4):
        bush = models.bush(stage.between(1, 4), stage.between(0.8, 2.5))
        for scenery in (stage.tree(), models.pole(), bush, models.wall(stage.between(3, 12), 1.8)):
            stage.add(scenery, Still(*somewhere()))
