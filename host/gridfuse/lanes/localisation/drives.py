"""A simulated drive along a real map: the world differs from the map, and the GPS and the odometry drift."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridfuse_codegen.camera import Camera

from ...readings import Pixels
from ...sim import Body, Light, Route, SimulatedCamera, State, Surface, World, models
from ...sim.paint import ASPHALT, LAWN, MARKING, PAVING, Label
from ...sim.road_paint import Strokes
from ...sources.transforms import from_rpy
from ..graph import Lane, LaneMap
from ..polylines import Points, points_at, stations, without_repeats
from .routes import choose_way

CAMERA = Camera.model_validate(
    {"name": "front", "position": (1.5, 0, 1.5), "size": (512, 144), "focal": (400, 400), "centre": (255.5, 7.5)}
)
_SURFACES = (LAWN, PAVING, ASPHALT, Surface(Label.ROAD, (130, 130, 130)), MARKING)
_PAVING, _ASPHALT, _FADED, _FRESH = range(1, 5)
_WAVES, _AROUND, _SHOULDER, _HALF_LINE = 16, 45.0, 0.5, 0.07


@dataclass(frozen=True)
class Conditions:
    """Errors are standard deviations, along each axis."""

    metres: int = 300
    speed: float = 12.0
    rate_hz: float = 5.0
    map_error: float = 0.1
    gps_error: float = 3.0
    gps_drift_s: float = 60.0
    gps_noise: float = 0.3
    course_error_deg: float = 2.0
    odometry_scale_error: float = 0.01
    gyro_bias_deg_s: float = 0.1
    pitch_deg: float = 0.3
    paint_missing: float = 0.15
    paint_faded: float = 0.25
    shadow_share: float = 0.3
    false_lines_per_km: float = 25.0
    vehicles_per_km: float = 50.0


class Moment(NamedTuple):
    time: float
    place: complex
    yaw: float
    lane: Lane
    gps: complex
    course: float
    step: complex
    turned: float
    pixels: Pixels


class _Passing(NamedTuple):
    """Drives one lane, `start` metres along it at time 0, and is out of sight before and after."""

    route: Route
    start: float
    length: float
    speed: float

    def at(self, time: float) -> State:
        along = self.start + self.speed * time
        return self.route.at(along) if 0 <= along <= self.length else self.route.at(-5e3)


class LaneDrive:
    def __init__(self, lanes: LaneMap, seed: int, conditions: Conditions) -> None:
        self.conditions, self._seed = conditions, seed
        self._random = random = np.random.default_rng(seed)
        self._way = choose_way(lanes, conditions.metres, random)
        self._waves = math.tau / random.uniform(80, 400, _WAVES) * np.exp(1j * random.uniform(0, math.tau, _WAVES))
        self._phases = random.uniform(0, math.tau, (2, _WAVES))
        points = self._way.points
        left = np.gradient(points, axis=0)[:, ::-1] * (-1, 1)
        self._path = self._true(points + 0.3 * left * np.sin(stations(points) / 15 + random.uniform(0, 7))[:, None])
        self._route = Route(list(map(tuple, without_repeats(self._path))), 1.0)
        around = [lanes.near(x, y, _AROUND) for x, y in points[::-15]]
        self.nearby = LaneMap(
            (lane for part in around for lane in part.lanes.values()),
            dict.fromkeys(marking for part in around for marking in part.markings),
        )
        sun = random.uniform(0, math.tau), random.uniform(0.4, 1.1)
        light = Light(random.uniform(0.7, 1.1), sun, random.uniform(0.45, 0.65), conditions.shadow_share, noise=3)
        self._world = World(list(self._traffic()), paint=Strokes(_SURFACES, np.vstack([*self._strokes()])), light=light)

    def moments(self) -> Iterator[Moment]:
        c, random = self.conditions, np.random.default_rng([self._seed, 1])
        camera, along, seconds = SimulatedCamera(CAMERA, reach=60), stations(self._path), 1 / c.rate_hz
        scale, bias = 1 + random.normal(0, c.odometry_scale_error), math.radians(random.normal(0, c.gyro_bias_deg_s))
        drift, before = gps_drift(random, c, seconds), self._route.at(0)
        for number, metres in enumerate(np.arange(0, along[-1], c.speed * seconds)):
            state, time = self._route.at(metres), number * seconds
            place, pitch = complex(state.x, state.y), math.radians(random.normal(0, c.pitch_deg))
            step = (place - complex(before.x, before.y)) / cmath.exp(1j * before.yaw) * scale
            turned = math.remainder(state.yaw - before.yaw, math.tau) + bias * seconds + random.normal(0, 0.001)
            pose = from_rpy((state.x, state.y, 0.0), pitch=pitch, yaw=state.yaw)
            pixels = camera.view(self._world, pose, time, self._seed * 10007 + number).pixels
            course = state.yaw + math.radians(random.normal(0, c.course_error_deg))
            lane, before = self._way.lanes[np.searchsorted(along, metres)], state
            step += complex(*random.normal(0, 0.01, 2))
            yield Moment(time, place, state.yaw, lane, place + next(drift), course, step, turned, pixels)

    def _true(self, points: Points) -> Points:
        """Where the map's points really are."""
        angles = points[:, :1] * self._waves.real + points[:, 1:] * self._waves.imag
        shifts = np.sin(angles[:, None] + self._phases).sum(axis=2)
        return np.asarray(points + self.conditions.map_error * math.sqrt(2 / _WAVES) * shifts)

    def _along(self, line: Points, step: float, half: float, surface: int) -> Points:
        length = stations(line)[-1]
        points = self._true(points_at(line, np.linspace(0, length, math.ceil(length / step) + 1)))
        return np.column_stack([points[:-1], points[1:], np.tile((half, surface), (len(points) - 1, 1))])

    def _strokes(self) -> Iterator[Points]:
        c, random = self.conditions, self._random
        paved, (dash, period) = random.random() < 0.5, ((3, 9), (4, 12), (6, 18))[random.integers(3)]
        for lane in self.nearby.lanes.values():
            yield self._along(lane.centre, 3, lane.width / 2 + 0.1, _ASPHALT)
            if paved:
                yield self._along(lane.centre, 3, lane.width / 2 + 2.5, _PAVING)
        for marking in self.nearby.markings:
            if marking.type in ("edge", "none"):
                continue
            yield self._along(marking.points, 3, _SHOULDER, _ASPHALT)
            line = self._along(marking.points, 1, _HALF_LINE, _FRESH)
            wear = random.random(len(line)).repeat(random.integers(1, 9, len(line)))[: len(line)]
            line[wear < c.paint_missing + c.paint_faded, 5] = _FADED
            drawn = (np.arange(len(line)) + random.integers(period)) % period < dash
            line = line[(wear >= c.paint_missing) & (drawn | (marking.type != "dashed"))]
            left = np.tile((line[:, 2:4] - line[:, :2])[:, ::-1] * (-1, 1), 2)
            for side in (-0.14, 0.14) if marking.type == "double" else (0,):
                yield np.column_stack([line[:, :4] + side * left, line[:, 4:]])
        for first in random.integers(len(self._path) - 5, size=round(c.false_lines_per_km * len(self._path) / 1e3)):
            yield self._along(self._way.points[first : first + 4] + random.uniform(-1, 1, 2), 1, _HALF_LINE, _FRESH)

    def _traffic(self) -> Iterator[Body]:
        c, random, own = self.conditions, self._random, set(self._way.lanes)
        yield Body(models.car(), _Passing(self._route, random.uniform(16, 35), math.inf, c.speed))
        for met in random.integers(len(self._path), size=round(c.vehicles_per_km * len(self._path) / 1e3)):
            point = self._way.points[met]
            others = [lane for lane in self.nearby.near(point[0], point[1], 8).lanes.values() if lane not in own]
            if others := [lane for lane in others if not lane.junction]:
                line = without_repeats(self._true(others[random.integers(len(others))].centre))
                along, speed = np.arange(0, stations(line)[-1]), c.speed * random.uniform(0.7, 1.3)
                there = along[np.linalg.norm(points_at(line, along) - point, axis=1).argmin()]
                passing = _Passing(Route(list(map(tuple, line)), 1.0), there - speed * met / c.speed, along[-1], speed)
                yield Body((models.car, models.car, models.van, models.lorry)[random.integers(4)](), passing)


def gps_drift(random: np.random.Generator, conditions: Conditions, seconds: float) -> Iterator[complex]:
    """The error of each fix, `seconds` apart: a Gauss-Markov drift, and noise."""
    kept, error = math.exp(-seconds / conditions.gps_drift_s), complex(*random.normal(0, conditions.gps_error, 2))
    while True:
        yield error + complex(*random.normal(0, conditions.gps_noise, 2))
        error = kept * error + complex(*random.normal(0, conditions.gps_error * math.sqrt(1 - kept**2), 2))
