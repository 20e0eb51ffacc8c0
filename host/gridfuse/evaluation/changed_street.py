"""A simulated street that is mapped on one day and driven on another, with a recogniser that makes mistakes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.rig import Rig

from ..ego_motion import STANDING
from ..localisation.beams import spread_out
from ..localisation.maps import ObstacleMap
from ..planar import Places
from ..sim import Flaws, Ground, Label, Simulation, Still, models
from ..sim.stage import Stage
from ..sim.streets import SIDES, Street
from ..sources.motion.outline import Placement, flat
from ..sources.motion.view import returns_of

SECONDS = 8.0
RESOLUTION = 0.1
_SCANNER = {"name": "scan", "position": [0.0, 0.0, 0.6], "layers": 1, "range": [0.3, 30.0]}
RIG, SURVEY_RIG = (
    Rig.from_dict({"grid": {"resolution": RESOLUTION, "size": [640, 640]}, "sensor": [_SCANNER | {"beams": beams}]})
    for beams in (720, 1440)
)
CLASSES = tuple(label.name.lower() for label in Label if label != Label.NOTHING)
MOVABLE = (Label.CAR, Label.PEDESTRIAN, Label.CYCLIST)
UPRIGHT = np.array([Label.BUILDING, Label.POLE, Label.TREE, Label.FENCE, *MOVABLE])
"""The street's classes that a level beam can hit, and so those that the recogniser mixes up."""
PATCH_METRES, PATCH_SECONDS = 4.0, 1.0
"""A recogniser is wrong about whole stretches of a thing, and stays wrong for a while."""
CONFIDENCE = (0.5, 0.95)
"""The probability that it gives to its answer, whether that is right or wrong."""
ODOMETRY_NOISE = 0.02
"""Of each step's length."""
GYRO_NOISE = 0.002
"""Radians a step."""
_Labels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Sighting:
    time: float
    pose: Placement
    ends: Places
    labels: _Labels


@dataclass(frozen=True, eq=False)
class ChangedStreet:
    seed: int
    parameters: dict[str, float]
    map: ObstacleMap
    sightings: list[Sighting]
    steps: list[Placement]
    """The odometry that leads to each sighting."""

    def recognised(self, accuracy: float) -> list[NDArray[np.float64]]:
        """Class probabilities for each sighting. A wrong answer holds no hint of the truth."""
        random, count, slots = np.random.default_rng([self.seed, 2]), len(CLASSES), 1 << 14
        luck, slip, delay = random.random(slots), random.integers(1, len(UPRIGHT), slots), random.random(slots)
        confidence, answers = random.uniform(*CONFIDENCE, slots), []
        for sighting in self.sightings:
            patches = sighting.pose.of(sighting.ends) / PATCH_METRES
            slot = (np.floor(patches.real) * 389 + np.floor(patches.imag) * 4099).astype(
                int
            ) + 31 * sighting.labels.astype(int)
            slot = (slot + 7919 * (sighting.time / PATCH_SECONDS + delay[slot % slots]).astype(int)) % slots
            wrong = UPRIGHT[(UPRIGHT.searchsorted(sighting.labels) + slip[slot]) % len(UPRIGHT)]
            answer = np.where(luck[slot] < accuracy, sighting.labels, wrong)
            probabilities = random.dirichlet(np.ones(count), len(slot)) * (1 - confidence[slot, None])
            probabilities[np.arange(len(slot)), answer] += confidence[slot]
            answers.append(probabilities)
        return answers


def changed_street(seed: int) -> ChangedStreet:
    """The map has the first day's parked cars. On the second, each has stayed, been parked again nearby, or gone."""
    stage, street = _street(seed)
    share = stage.draw("parked_share", 0.7, 0.95)
    fixed = len(stage.bodies)
    street.parked_cars(share)
    parked = stage.bodies[fixed:]
    flaws = Flaws(range_noise=stage.draw("range_noise", 0.01, 0.04), dropouts=stage.draw("dropouts", 0.01, 0.08))
    heading = math.radians(stage.draw("heading_deg", -180, 180))
    world = _mapped(_sightings(Simulation(SURVEY_RIG, stage.drive(heading), flaws, seed)))
    parameters, random = stage.parameters, stage.random

    stage, street = _street(seed)
    stage.random, stage.parameters = random, parameters
    stayed, gone = stage.draw("stayed", 0.0, 0.2), stage.draw("gone", 0.05, 0.2)
    for body in parked:
        place, fate = body.trajectory.at(0.0), random.random()
        if fate < stayed:
            stage.add(body.model, body.trajectory)
        elif fate < 1 - gone:
            x, side = place.x + stage.between(-0.7, 0.7), math.copysign(1, place.y)
            y = side * street.parking + stage.between(-0.3, 0.3)
            stage.add(stage.car_or_van(), Still(x, y, math.pi * (side > 0) + stage.between(-0.05, 0.05)))
    street.stream(stage.car_or_van, street.lane, stage.draw("oncoming_speed", 6, 12), (12, 35))
    for side in SIDES:
        street.stream(stage.cyclist, side * street.cycle_lane, stage.between(3, 6), (25, 60))
    street.walkers((4, 14))
    sightings = [_spread_out(seen) for seen in _sightings(Simulation(RIG, stage.drive(heading), flaws, seed + 1))]

    scale, bias = 1 + stage.draw("odometry_scale_error", -0.02, 0.02), stage.draw("gyro_bias", -0.01, 0.01)
    steps = []
    for before, after in zip(sightings[:1] + sightings, sightings, strict=False):
        step, (forward, left, turn) = before.pose.to(after.pose), random.standard_normal(3)
        shift = step.shift * (scale + ODOMETRY_NOISE * complex(forward, left))
        steps.append(Placement(shift, step.yaw + bias * (after.time - before.time) + GYRO_NOISE * turn))
    return ChangedStreet(seed, parameters, world, sightings, steps)


def _street(seed: int) -> tuple[Stage, Street]:
    stage = Stage(np.random.default_rng([seed, 1]), SECONDS)
    stage.ground = Ground(unevenness=0.01, seed=seed)
    street = Street(stage, stage.draw("speed", 5, 11))
    street.town()
    for side in SIDES:
        for x in stage.spaced(street.start, street.end, 5, 15):
            size = stage.between(0.2, 0.8)  # bollards, bins and cabinets
            y = side * stage.between(street.kerb + 0.4, street.frontage - 0.4)
            stage.add(models.pole(1.1, size), Still(x, y))
    return stage, street


def _sightings(simulation: Simulation) -> list[Sighting]:
    plan, sightings = make_plan(simulation.rig, load_board("host")), []
    for moment in simulation.moments():
        frame = moment.frame
        ((sensor, points, rows),) = returns_of(frame, plan, STANDING)
        pose = flat(np.asarray(frame.pose))
        sightings.append(Sighting(frame.time, pose, points[:, 0] + 1j * points[:, 1], moment.labels[sensor.name][rows]))
    return sightings


def _spread_out(sighting: Sighting) -> Sighting:
    chosen = spread_out(sighting.ends, RESOLUTION)
    return replace(sighting, ends=sighting.ends[chosen], labels=sighting.labels[chosen])


def _mapped(sightings: list[Sighting]) -> ObstacleMap:
    """The cells that two beams or more ended in, from the true poses and with the true classes."""
    places = np.concatenate([sighting.pose.of(sighting.ends) for sighting in sightings]) / RESOLUTION
    labels = np.concatenate([sighting.labels for sighting in sightings])
    cells, first, hits = np.unique(np.floor(places.real) + 1j * np.floor(places.imag), True, return_counts=True)
    obstacles, path = (cells[hits > 1] + 0.5 + 0.5j) * RESOLUTION, [sighting.pose.shift for sighting in sightings]
    return ObstacleMap(RESOLUTION, obstacles, np.array(path), CLASSES, labels[first[hits > 1]], MOVABLE)
