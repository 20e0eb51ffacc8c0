"""Networks in the closed loop: taught on a course, and driving under the arbiter."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from numpy.typing import NDArray

from gridfuse_codegen.steering_network import RetinaLayout, SteeringNetwork

from ..api import Fuser
from .advice import NO_ADVICE
from .annotated_map import AnnotatedMap
from .arbitration import Arbiter, Decision
from .driving import Command, Course, Senses, Teacher, drive
from .follower import Follower
from .learner import Learner, Teaching
from .retina import Retina

_SENSES = {"camera": "picture", "reflectance": "reflectance", "range": "ranges"}


def sensor_of(layout: RetinaLayout, course: Course) -> Callable[[Senses], NDArray[Any]]:
    """What gives a frame's image for a retina. A grid is fused from the LIDARs of the course's rig."""
    if layout.source != "grid":
        return attrgetter(_SENSES[layout.source])
    fuser, retina = Fuser(course.lidar_rig), Retina(layout)
    return lambda senses: retina.grid_image(fuser.fuse(senses.frame.readings, senses.pose), senses.pose)


def teach(
    course: Course, layout: RetinaLayout, full_lock: float, teaching: Teaching | None = None, seconds: float = 180.0
) -> SteeringNetwork:
    """A network that has watched the simulated driver for so long, or to the end of the course."""
    learner, sense = Learner(layout, full_lock, teaching), sensor_of(layout, course)
    teacher = Teacher(course, lambda senses, turn: learner.learn(sense(senses), turn), lookahead=learner.lookahead)
    drive(course, teacher, seconds=seconds)
    return learner.network()


class Arbitrated:
    """A pilot that keeps its lane at the course's speed, by the network that the arbiter picks."""

    def __init__(
        self, networks: Mapping[str, SteeringNetwork], course: Course, notes: AnnotatedMap | None = None
    ) -> None:
        if notes:
            notes.check_networks(networks)
        self._arbiter = Arbiter({name: network.usual_confidence for name, network in networks.items()})
        self._networks = {name: (Follower(each), sensor_of(each.retina, course)) for name, each in networks.items()}
        self._notes, self._speed = notes, course.speed
        self.decisions: list[Decision] = []

    def __call__(self, senses: Senses) -> Command:
        answers = {name: each.steer(sense(senses), senses.time) for name, (each, sense) in self._networks.items()}
        advice = self._notes.advice(senses.x, senses.y, senses.yaw) if self._notes else NO_ADVICE
        self.decisions.append(decision := self._arbiter.decide(answers, senses.time, advice))
        return Command(decision.curvature, min(self._speed, decision.speed))
