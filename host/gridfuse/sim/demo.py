"""The drives that `gridfuse demo` shows."""

from __future__ import annotations

import math

import numpy as np

from gridfuse_codegen.rig import Rig

from ..presets import load_preset
from . import models
from .ground import Ground
from .motion import Route, Still, line
from .scripts import NORTH
from .simulation import Simulation
from .stage import Stage
from .streets import Street, along

_JUNCTION = 44.0


def demo_source(rig: Rig | None = None, seed: int = 0, pictures: bool = False) -> Simulation:
    """Ten seconds of a street, or of a room for a robot's rig.

    The cameras take `pictures` only on request, since the classifier knows photographs and drawn ones can mislead it.
    """
    rig, stage = rig or load_preset("kitti"), Stage(np.random.default_rng(seed), duration=10.0)
    if rig.is_robot:
        _room(stage)
    else:
        _street(stage, seed)
    return Simulation(rig, stage.drive(), seed=seed, pictures=pictures)


def _room(stage: Stage) -> None:
    """The robot rolls through a room. One person walks past it, and another straight at it before turning aside."""
    stage.vehicle = line(0, 0, 0, 0.4)
    for x, y, yaw, length in [(2.0, 3.0, 0, 10.0), (2, -3, 0, 10), (-3, 0, NORTH, 6), (7, 0, NORTH, 6)]:
        stage.add(models.wall(length, 2.5), Still(x, y, yaw), may_collide=True)
    for x, y, length, depth in [(0.5, -2.5, 2.0, 0.7), (-1.5, 2.4, 1.0, 0.9), (5.0, -1.2, 0.4, 0.4)]:
        stage.add(models.wall(length, 1.0, depth), Still(x, y))
    stage.add(stage.pedestrian(), Route([(4, 1.4), (-2, 1.4), (-2, -1.4), (2, -1.4)], 1.0, rounding=1))
    stage.add(stage.pedestrian(), Route([(6.5, 0), (2.9, 0), (2.9, -2), (6.5, -2)], 0.9, rounding=0.6), True)


def _street(stage: Stage, seed: int) -> None:
    """Past parked cars to a junction, where the vehicle slows for crossing traffic."""
    stage.ground, stage.pitching = Ground(unevenness=0.03, seed=seed), math.radians(0.2)
    road = Street(stage, [(2, 7.0), (5, 2.5), (7, 2.5), (10, 7.0)], _JUNCTION)
    lane, pavement = road.lane, road.kerb + 1.3

    stage.add(stage.car(), Route([(17, -lane), (_JUNCTION - lane, -lane), (_JUNCTION - lane, -99)], 6.5, rounding=6))
    stage.add(stage.van(), line(_JUNCTION + lane, 0, NORTH, 7.0, at_time=6.0))
    stage.add(stage.car(), Route([(_JUNCTION - lane, 42), (_JUNCTION - lane, lane), (0, lane)], 5.2, rounding=6))
    for model, x, speed in [(stage.car(), 24.0, 8.5), (models.bus(), 50, 8.0), (stage.car(), 125, 8.0)]:
        stage.add(model, along(x, lane, speed))
    stage.add(stage.car(), along(-13, -lane, [(2.5, 7.0), (5.5, 2.5), (7.5, 2.5), (10.5, 7.0)]))
    for x, side, speed in [(6, -1, 4.2), (66, 1, 4.5), (20, 1, 5.0)]:
        stage.add(stage.cyclist(), along(x, side * road.cycle_lane, speed))
    for x, y, yaw in [
        (_JUNCTION + 8, -3, NORTH),
        (_JUNCTION + 9.5, 11, -NORTH),
        (24, -pavement, 0),
        (36, pavement, math.pi),
    ]:
        stage.add(stage.pedestrian(), line(x, y, yaw, 1.4))
    road.walkers((18, 35))
    road.parked_cars(0.6)
    road.town()
