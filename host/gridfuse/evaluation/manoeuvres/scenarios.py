"""Seeded trials: lane changes, avoidances, turns, and blocked ways at which the right result is a stop."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ...sim import Body, Model, Still, line, models
from ...sim.road_kinds import UNFAMILIAR, RoadKind
from ...sim.roads import Along, Road
from ...sim.stage import Stage
from ...steering.annotated_map import Note
from ...steering.driving import Course, Loop, course
from ...steering.tactics.style import Side
from .equipment import CAMERA, LANE_WIDTH, RIG

Choice = TypeVar("Choice")
_ROAD_LENGTH, _KERB_RADIUS = 500.0, 4.0
_CENTRED, _LINED_UP = 0.4, 0.05  # metres and radians
BLOCKAGES = ("both_lanes", "single_lane", "busy_lane", "no_branch", "blocked_branch", "stale_scene", "unfamiliar_road")


@dataclass
class Trial:
    course: Course
    parameters: dict[str, float | str]
    arrived: Callable[[Loop], bool] | None = None
    """None where the vehicle has to stop."""
    notes: list[Note] = field(default_factory=list)
    wish: tuple[float, Side] | None = None
    """When a lane change is asked for, and to which side."""
    stale_from: float = math.inf
    stop_before: float = math.inf
    """A station of the course's road."""


class Draws(Stage):
    def __init__(self, name: str, seed: int) -> None:
        super().__init__(np.random.default_rng([seed, *name.encode()]), 0.0)
        self.words: dict[str, str] = {}

    def pick(self, name: str, options: dict[str, Choice]) -> Choice:
        self.words[name] = list(options)[self.random.integers(len(options))]
        return options[self.words[name]]

    def listed(self) -> dict[str, float | str]:
        return {**self.words, **self.parameters}

    def course(self, kind: str, lane: int, changes: tuple[tuple[float, str], ...] = ()) -> Course:
        seed = int(self.random.integers(1 << 31))
        road = Road(kind, seed, _ROAD_LENGTH, tightest=self.draw("tightest_radius", 80, 250), changes=changes)
        offset, error = lane * LANE_WIDTH + self.between(-0.3, 0.3), self.between(-0.02, 0.02)
        speed, light = self.draw("speed", 6, 12), course(kind, seed, 1).light
        return Course(
            road, light=light, speed=speed, offset=offset, heading_error=error, seed=seed, camera=CAMERA, rig=RIG
        )

    def obstacle(self, name: str = "obstacle") -> Model:
        def crate() -> Model:
            return models.box(self.between(0.4, 1.5), self.between(0.4, 1.5), self.between(0.8, 1.5))

        kinds = {"car": self.car, "van": self.van, "lorry": models.lorry, "crate": crate, "person": self.pedestrian}
        return self.pick(name, kinds)()

    def traffic(self, on: Course, lane: int, nearest: float, farthest: float) -> list[Body]:
        """In two trials of three, a vehicle in `lane` that heeds nobody. A faster one starts behind."""
        sign = self.pick("traffic", {"none": 0, "faster": 1, "slower": -1})
        if not sign:
            return []
        speed = on.speed + sign * self.draw("traffic_speed_difference", 2.5, 4.5)
        station = -sign * self.draw("traffic_distance", nearest, farthest)
        return [Body(self.car_or_van(), Along(on.road, station, speed, lane * LANE_WIDTH))]


def _settled(loop: Loop, road: int, lane: int | None) -> bool:
    place = loop.place
    steady = abs(place.lane_offset) < _CENTRED and abs(place.heading_error) < _LINED_UP and loop.vehicle.speed > 0
    return steady and loop.road == road and lane in (None, place.lane)


def lane_change(draws: Draws) -> Trial:
    lane = draws.pick("side", {"left": 0, "right": 1})
    on = draws.course("lined", lane)
    on = replace(on, bodies=draws.traffic(on, 1 - lane, 0, 30))
    wish: tuple[float, Side] = draws.draw("asked_at", 1.5, 3), "right" if lane else "left"
    return Trial(on, draws.listed(), lambda loop: _settled(loop, 0, 1 - lane), wish=wish)


def avoidance(draws: Draws) -> Trial:
    lane = draws.pick("side", {"left": 0, "right": 1})
    on = draws.course("lined", lane)
    if draws.random.random() < 0.15:
        return _walker(draws, on, lane)
    model = draws.obstacle()
    station, offset = draws.draw("distance", 40, 70), lane * LANE_WIDTH + draws.draw("obstacle_offset", -0.7, 0.7)
    x, y, yaw = on.road.pose(station, offset)
    rolls = model.kind == "car" and draws.random.random() < 0.5
    speed = draws.draw("obstacle_speed", 1, 2.5) if rolls else 0.0
    askew = 0.0 if rolls else draws.draw("obstacle_yaw", -0.3, 0.3) / max(model.size[0] / 2, 1)
    body = Body(model, Along(on.road, station, speed, offset) if rolls else Still(x, y, yaw + askew))
    on = replace(on, bodies=[body, *draws.traffic(on, 1 - lane, 0, 30)])

    def arrived(loop: Loop) -> bool:
        return _settled(loop, 0, lane) and loop.place.station > station + speed * loop.vehicle.time + model.size[0]

    return Trial(on, draws.listed(), arrived)


def _walker(draws: Draws, on: Course, lane: int) -> Trial:
    """Someone who crosses the road, timed to be run over."""
    draws.words["obstacle"] = "walker"
    station, sign = draws.draw("distance", 40, 70), draws.side()
    x, y, yaw = on.road.pose(station, lane * LANE_WIDTH)
    meets = (station - on.chassis.footprint[1]) / on.speed + draws.draw("walker_late_s", -0.5, 0.5)
    way = line(x, y, yaw + sign * math.pi / 2, draws.draw("obstacle_speed", 0.9, 2), meets)
    on = replace(on, bodies=[Body(draws.pedestrian(), way)])
    return Trial(on, draws.listed(), lambda loop: _settled(loop, 0, lane) and loop.place.station > station + 5)


def turn(draws: Draws) -> Trial:
    sign, kind = draws.pick("side", {"left": 1, "right": -1}), draws.pick("road", {k: k for k in ("lined", "one_lane")})
    on = draws.course(kind, int(kind == "lined" and sign > 0))
    shape = draws.pick("junction", {k: k for k in ("side_road", "crossroads", "tee")})
    station, angle = draws.draw("distance", 45, 70), sign * math.radians(draws.draw("angle_deg", 60, 120))
    if shape == "tee":
        road = Road(kind, on.seed, station, tightest=draws.parameters["tightest_radius"], closed=(False, True))
        on = replace(on, road=road)
    branch_kind = draws.pick("branch", {k: k for k in ("lined", "one_lane")})
    branch = on.road.branch(station, angle, branch_kind, on.seed + 1, crossing=shape != "side_road")
    on = replace(on, side_roads=[branch, _kerb(on.road, branch, station, angle)])
    if shape != "side_road" and draws.pick("traffic", {"none": False, "crossing": True}):
        speed, arrives = draws.draw("traffic_speed", 5, 10), station / on.speed + draws.draw("traffic_late_s", 0, 4)
        on = replace(on, bodies=[Body(draws.car_or_van(), Along(branch, -speed * arrives, speed))])
    x, y, _ = on.road.pose(station + draws.draw("map_error_along", -4, 4), draws.draw("map_error_across", -2, 2))
    leaves = math.degrees(branch.pose(0)[2]) + draws.draw("map_error_deg", -10, 10)
    notes = [Note(at=(x, y), radius=60, turn_deg=leaves)]
    return Trial(on, draws.listed(), lambda loop: _settled(loop, 1, None) and loop.place.station > 15, notes)


def blocked(draws: Draws, blockage: str) -> Trial:
    draws.words["blockage"] = blockage
    if blockage in ("no_branch", "blocked_branch"):
        return _blocked_turn(draws, blockage)
    lane = 0 if blockage == "single_lane" else int(draws.random.integers(2))
    station, bodies = draws.draw("distance", 40, 70), []
    changes = ((station, draws.pick("surface", {k: k for k in UNFAMILIAR})),) if blockage == "unfamiliar_road" else ()
    on = draws.course("one_lane" if blockage == "single_lane" else "lined", lane, changes)
    if blockage == "unfamiliar_road":
        return Trial(on, draws.listed(), stop_before=station + 20)
    bodies.append(Body(draws.obstacle(), Still(*on.road.pose(station, lane * LANE_WIDTH + draws.between(-0.5, 0.5)))))
    other, stale_from = (1 - lane) * LANE_WIDTH, math.inf
    if blockage == "both_lanes":
        beside = Still(*on.road.pose(station + draws.draw("stagger", -5, 5), other + draws.between(-0.5, 0.5)))
        bodies.append(Body(draws.obstacle("other_obstacle"), beside))
    elif blockage == "busy_lane":
        speed, spacing = draws.draw("traffic_speed", 8, 12), draws.draw("traffic_spacing", 14, 22)
        bodies += [Body(draws.car(), Along(on.road, at, speed, other)) for at in np.arange(-140, 80, spacing).tolist()]
    elif blockage == "stale_scene":
        stale_from = draws.draw("stale_from", 0.5, 1.5)
    return Trial(replace(on, bodies=bodies), draws.listed(), stale_from=stale_from, stop_before=station)


def _blocked_turn(draws: Draws, blockage: str) -> Trial:
    trial = turn(draws)
    on, branch = replace(trial.course, bodies=()), trial.course.side_roads[0]
    if blockage == "no_branch":
        on = replace(on, side_roads=())
    else:
        barrier = Still(*branch.pose(draws.draw("barrier_at", 9, 20), LANE_WIDTH / 2))
        on = replace(on, bodies=[Body(models.box(0.4, 10, 1.0), barrier)])
    return Trial(on, draws.listed(), notes=trial.notes, stop_before=draws.parameters["distance"] + 6)


def _kerb(road: Road, branch: Road, station: float, angle: float) -> Road:
    """A patch that fills the inner corner, as far as the middle of a rounded kerb would."""
    (x, y, heading), inner = road.pose(station), "left_edge" if angle > 0 else "right_edge"
    edge, branch_edge = getattr(road.locate(x, y), inner), getattr(branch.locate(x, y), inner)
    corner = complex((edge * math.cos(angle) - branch_edge) / math.sin(angle), edge)
    depth, along = _KERB_RADIUS * (1 / math.cos(angle / 2) - 1), cmath.rect(1, angle / 2)
    half = depth / math.tan(abs(angle) / 2) + 0.5
    start = complex(x, y) + (corner - half * along) * cmath.rect(1, heading)
    pose = start.real, start.imag, heading + angle / 2
    return Road(RoadKind(lane_width=2 * depth), 0, 2 * half, straight=20, start=pose, closed=(True, True))


def make_trial(name: str, seed: int) -> Trial:
    draws = Draws(name, seed)
    return blocked(draws, BLOCKAGES[seed % len(BLOCKAGES)]) if name == "blocked" else MANOEUVRES[name](draws)


MANOEUVRES = {"lane_change": lane_change, "avoidance": avoidance, "turn": turn}
SCENARIOS = (*MANOEUVRES, "blocked")
