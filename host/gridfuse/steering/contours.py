"""Contour following in simulation: a network keeps its distance from a wall, a kerb or parked cars on its right."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from gridfuse_codegen.rig import Rig
from gridfuse_codegen.steering_network import RetinaLayout, SteeringNetwork

from ..sim.paint import NIGHT
from ..sim.roads import Road
from ..sim.roadside import roadside
from .driving import CAMERA, Course
from .learner import Teaching
from .piloting import teach
from .retina import grid_layout, ground_layout

Sensing = Literal["grid", "range"]
DISTANCE = 2.5
"""From the vehicle's middle to the contour, in metres."""
FULL_LOCK, LOOKAHEAD = 0.1, 7.0
_OPENING, _OPENING_EVERY = 6.0, 30.0
_SPEED, _TIGHTEST, _BEYOND = 8.0, 40.0, 40.0


def contour_course(contour: str, seed: int, length: float = 1000.0, ends: float | None = None) -> Course:
    """In the dark, along one of `sim.roadside.CONTOURS`, which runs the whole way or up to the station `ends`."""
    road = Road("one_lane", seed, length, tightest=_TIGHTEST)
    bodies = tuple(roadside(road, contour, -DISTANCE, -10.0, length + _BEYOND if ends is None else ends, seed))
    height = 0.08 if contour == "kerb" else 0.5
    scanner = {"name": "bumper", "position": [3.5, 0, height], "layers": 1, "beams": 540, "fov_deg": [-135, 135]}
    grid = {"resolution": 0.2, "size": [256, 256]}
    rig = Rig.from_dict({"grid": grid, "sensor": [scanner | {"range": [0.1, 30], "rate_hz": 20}]})
    return Course(road, bodies=bodies, light=NIGHT, speed=_SPEED, seed=seed, rig=rig)


def contour_layout(sensing: Sensing) -> RetinaLayout:
    return grid_layout(18.0, 14.0) if sensing == "grid" else ground_layout(CAMERA, 20.0, "range")


def teach_contour(contour: str, sensing: Sensing, seed: int, seconds: float = 90.0) -> SteeringNetwork:
    """Its lesson has openings to drive past. Without them, a network swerves round the end of its contour."""
    course = contour_course(contour, seed, seconds * _SPEED + 1)
    stations = (course.road.locate(*body.trajectory.at(0)[:2]).station for body in course.bodies)
    kept = [body for body, at in zip(course.bodies, stations, strict=True) if at % _OPENING_EVERY > _OPENING]
    teaching = Teaching(lookahead=LOOKAHEAD, seed=seed)
    return teach(replace(course, bodies=kept), contour_layout(sensing), FULL_LOCK, teaching, seconds)
