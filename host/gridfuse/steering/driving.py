"""The closed loop: a pilot steers a simulated vehicle along a course, by what its sensors show."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..camera_model import pinhole
from ..readings import Frame, Pixels, Pose
from ..sim import Body, Drive, Light, SimulatedCamera, Simulation, View, World
from ..sim.bicycle import Bicycle, Chassis, Driver
from ..sim.clearance import Contacts
from ..sim.paint import NIGHT, Bytes
from ..sim.raycast import Floats
from ..sim.roads import Place, Road, Roads
from ..sources.transforms import from_rpy

RATE_HZ = 20.0
CAMERA = pinhole("front", (1.5, 0, 2), (0, 19, 0), (96, 48), (68, 68))
"""70° wide, with the horizon at its top edge. The scanning laser sits in the same place, and has the same rays."""
_REACH, _REFRESH = 120.0, 30.0  # bodies are gathered anew after so many metres
_PITCH_HZ = 0.9


@dataclass(frozen=True)
class Course:
    """The vehicle starts on `road`, at `station`, `offset` and `heading_error`."""

    road: Road
    side_roads: Sequence[Road] = ()
    bodies: Sequence[Body] = ()
    light: Light = field(default_factory=Light)
    speed: float = 15.0
    """At the start, in m/s."""
    station: float = 0.0
    offset: float = 0.0
    heading_error: float = 0.0
    pitching: float = 0.003
    """How far the camera rocks on the springs, in radians."""
    seed: int = 0
    """Of the sensors' noise."""
    camera: Camera = CAMERA
    rig: Rig | None = None
    """Its LIDARs fill `Senses.frame`."""
    chassis: Chassis = field(default_factory=Chassis)

    @property
    def lidar_rig(self) -> Rig:
        if self.rig is None:
            raise GridfuseError("the course has no rig, so there is no LIDAR to read")
        return self.rig


def course(kind: str, seed: int, length: float = 1000.0, changes: Sequence[tuple[float, str]] = ()) -> Course:
    """A road of one of `sim.road_kinds.KINDS` in seeded daylight with patchy shade; or "night", a lined one unlit."""
    brightness, dapple, bearing = np.random.default_rng([seed, 3]).uniform((0.8, 0, 0), (1.1, 0.25, math.tau)).tolist()
    light = NIGHT if kind == "night" else Light(brightness, (bearing, 0.9), shade=0.7, dapple=dapple)
    return Course(Road("lined" if kind == "night" else kind, seed, length, changes=changes), light=light, seed=seed)


class Command(NamedTuple):
    curvature: float
    """In 1/m, positive to the left."""
    speed: float
    """Wanted, in m/s. With 0 the vehicle brakes as hard as it can."""


class Senses:
    """One frame. Each sensor is simulated when it is first read, which has to be before the pilot answers."""

    def __init__(self, loop: Loop) -> None:
        self._loop, vehicle = loop, loop.vehicle
        self.time, self.speed, self.curvature = vehicle.time, vehicle.speed, vehicle.curvature
        self.travelled, self.x, self.y, self.yaw = vehicle.travelled, vehicle.x, vehicle.y, vehicle.yaw
        self.truth = loop.place
        """For teachers and scores. No pilot under test may read it."""

    @property
    def pose(self) -> Pose:
        return from_rpy((self.x, self.y, 0.0), yaw=self.yaw)

    @cached_property
    def view(self) -> View:
        loop, course = self._loop, self._loop.course
        pitch = course.pitching * math.sin(math.tau * _PITCH_HZ * self.time)
        pose = from_rpy((self.x, self.y, 0.0), pitch=pitch, yaw=self.yaw)
        return loop.camera.view(loop.world, pose, self.time, course.seed * 1_000_003 + len(loop.steps))

    @property
    def picture(self) -> Pixels:
        return self.view.pixels

    @property
    def reflectance(self) -> Bytes:
        return self.view.reflectance

    @property
    def ranges(self) -> Floats:
        return self.view.laser_ranges

    @cached_property
    def frame(self) -> Frame:
        """The LIDARs of the course's rig, for a `Fuser`."""
        simulation = self._loop.simulation
        simulation.drive = replace(simulation.drive, world=self._loop.world)
        return simulation.observe(self.time).frame


Pilot = Callable[[Senses], Command]


class Teacher:
    """A pilot who knows the road and drifts a little. `watch` is shown each frame, with the curvature chosen."""

    def __init__(self, course: Course, watch: Callable[[Senses, float], object] | None = None, **style: float) -> None:
        self.driver = Driver(course.road, course.seed, **{"offset": course.offset, **style})
        self.speed, self._watch = course.speed, watch

    def __call__(self, senses: Senses) -> Command:
        curvature = self.driver.curvature(senses.x, senses.y, senses.yaw, senses.time)
        if self._watch:
            self._watch(senses, curvature)
        return Command(curvature, self.speed)


class Step(NamedTuple):
    """The vehicle after one frame. `road` is 0 for the course's own, and 1 onward for its side roads."""

    time: float
    x: float
    y: float
    yaw: float
    speed: float
    curvature: float
    road: int
    station: float
    lane: int
    lane_offset: float
    heading_error: float


@dataclass(frozen=True)
class Outcome:
    km: float
    departures: int
    collisions: int
    stopped: bool
    """Whether it ended at a standstill."""
    least_clearance: float
    """Between the footprint and any body, in metres; inf if none came near."""
    steps: Sequence[Step]

    def column(self, name: str) -> Floats:
        """One field of `Step`, over the whole drive."""
        return np.array([getattr(step, name) for step in self.steps], float)


class Loop:
    """A drive in progress. With `keep_lane` a wheel outside the lane is a departure; without, one off every road.

    After a departure the vehicle is put back in the middle of its lane, as a safety driver would.
    """

    def __init__(self, course: Course, keep_lane: bool = True) -> None:
        self.course, self._keep_lane, self._roads = course, keep_lane, (course.road, *course.side_roads)
        x, y, heading = course.road.pose(course.station, course.offset)
        self.vehicle = Bicycle(x, y, heading + course.heading_error, course.speed, course.chassis)
        self.camera = SimulatedCamera(course.camera, _REACH)
        self.steps: list[Step] = []
        self.departures, self.collisions, self.least_clearance = 0, 0, math.inf
        self._whole_world = World(course.bodies, paint=Roads(self._roads), light=course.light)
        self._contacts = Contacts(course.chassis.footprint, course.bodies)
        self._gather()
        self.road, self.place = self._locate()

    @cached_property
    def simulation(self) -> Simulation:
        drive = Drive(self.world, self.vehicle)
        return Simulation(self.course.lidar_rig, drive, seed=self.course.seed, pictures=False)

    def step(self, pilot: Pilot) -> None:
        vehicle, command = self.vehicle, pilot(Senses(self))
        if not (math.isfinite(command.curvature) and math.isfinite(command.speed)):
            raise GridfuseError(f"at {vehicle.time:.2f} s the pilot answered {command}, which is not a number")
        vehicle.step(command.curvature, command.speed, 1 / RATE_HZ)
        if vehicle.travelled > self._gathered_at + _REFRESH:
            self._gather()
        self.road, self.place = self._locate()
        place, now = self.place, (vehicle.time, vehicle.x, vehicle.y, vehicle.yaw, vehicle.speed, vehicle.curvature)
        self.steps.append(Step(*now, self.road, place.station, place.lane, place.lane_offset, place.heading_error))
        if self.course.bodies:
            clearance = self._contacts.clearance(vehicle.at(vehicle.time), vehicle.time)
            self.collisions += clearance == 0
            self.least_clearance = min(self.least_clearance, clearance)
        if self._departed():
            self.departures += 1
            middle = place.offset - place.lane_offset
            vehicle.x, vehicle.y, vehicle.yaw = self._roads[self.road].pose(place.station, middle)
            vehicle.wheel_angle = math.atan(place.curvature * vehicle.chassis.wheelbase)
            self.road, self.place = self._locate()

    def outcome(self) -> Outcome:
        km, stopped = self.vehicle.travelled / 1000, self.vehicle.speed == 0
        return Outcome(km, self.departures, self.collisions, stopped, self.least_clearance, tuple(self.steps))

    def _gather(self) -> None:
        self.world = self._whole_world.near(self.vehicle.x, self.vehicle.y, _REACH + _REFRESH)
        self._gathered_at = self.vehicle.travelled

    def _locate(self) -> tuple[int, Place]:
        """Of the roads that the vehicle is on, the one that it is most in line with."""
        places = [road.locate(self.vehicle.x, self.vehicle.y, self.vehicle.yaw) for road in self._roads]
        misfits = [
            abs(place.heading_error) if road.covers(place, place.offset) else 10 + abs(place.lane_offset)
            for road, place in zip(self._roads, places, strict=True)
        ]
        best = misfits.index(min(misfits))
        return best, places[best]

    def _departed(self) -> bool:
        vehicle, chassis = self.vehicle, self.course.chassis
        heading, half = complex(math.cos(vehicle.yaw), math.sin(vehicle.yaw)), chassis.track / 2
        rear = complex(vehicle.x, vehicle.y)
        if self._keep_lane:
            front = rear + chassis.wheelbase * heading
            middle = self.place.offset - self.place.lane_offset
            front_offset = self._roads[self.road].locate(front.real, front.imag).offset - middle
            return max(abs(self.place.lane_offset), abs(front_offset)) + half > self.place.lane_width / 2
        wheels = [rear + complex(ahead, aside) * heading for ahead in (0, chassis.wheelbase) for aside in (half, -half)]
        return not all(any(_lies_on(road, wheel) for road in self._roads) for wheel in wheels)


def drive(
    course: Course,
    pilot: Pilot,
    *,
    seconds: float | None = None,
    keep_lane: bool = True,
    until: Callable[[Loop], bool] | None = None,
    patience: float = 2.0,
) -> Outcome:
    """Ends at the road's end, at a collision, after `patience` seconds at a standstill, after `seconds`, or `until`."""
    loop, standing = Loop(course, keep_lane), 0
    roads = course.road, *course.side_roads
    frames = round(RATE_HZ * (sum(road.length for road in roads) * 10 if seconds is None else seconds))
    for _ in range(frames):
        loop.step(pilot)
        standing = standing + 1 if loop.vehicle.speed == 0 else 0
        at_the_end = loop.place.station >= roads[loop.road].length
        if at_the_end or loop.collisions or standing > patience * RATE_HZ or (until and until(loop)):
            break
    return loop.outcome()


def _lies_on(road: Road, point: complex) -> bool:
    place = road.locate(point.real, point.imag)
    return road.covers(place, place.offset)
