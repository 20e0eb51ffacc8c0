"""The drive that `gridfuse demo` shows."""

from __future__ import annotations

import math

import numpy as np

from gridfuse_codegen.rig import Rig

from ..presets import load_preset
from . import models
from .ground import Ground
from .motion import Route, line
from .scripts import NORTH
from .simulation import Simulation
from .stage import Stage
from .streets import Street, along

_JUNCTION = 44.0


def demo_source(rig: Rig | None = None, seed: int = 0) -> Simulation:
    """Ten seconds of a town street: past parked cars to a junction, where the vehicle slows for crossing traffic."""
    stage = Stage(np.random.default_rng(seed), duration=10.0)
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
    # The classifier knows photographs, and would be misled by drawn pictures.
    return Simulation(rig or load_preset("kitti"), stage.drive(), seed=seed, pictures=False)
