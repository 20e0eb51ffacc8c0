"""A network taught by the simulator's driver, and then tried on a road that it has not seen."""

from __future__ import annotations

from typing import cast

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.steering_network import Source, SteeringNetwork

from ..sim.roadside import CONTOURS
from . import contours
from .driving import CAMERA, drive
from .feeds import Inputs
from .feeds.simulated import UNSEEN, check_road, simulated_course
from .learner import Teaching
from .piloting import Arbitrated, teach
from .retina import grid_layout, ground_layout
from .road_lessons import FULL_LOCK, LOOKAHEAD, TEACHING_S, road_layout, teaching_course

TRIAL_S = 60.0


def taught_on(road: str, retina: str | None, hidden: int, ahead: float | None, inputs: Inputs) -> SteeringNetwork:
    seconds, lock = inputs.seconds or TEACHING_S, inputs.controls.full_lock
    check_road(road)
    if road in CONTOURS:
        if retina not in (None, "grid", "range"):
            raise GridfuseError(f"sim:{road} is followed in the dark, by --retina grid or range")
        layout = contours.contour_layout("range" if retina == "range" else "grid")
        if ahead:
            layout = ground_layout(CAMERA, ahead, "range") if retina == "range" else grid_layout(ahead, 0.8 * ahead)
        teaching = Teaching(hidden, lookahead=contours.LOOKAHEAD, seed=inputs.seed)
        return teach(
            simulated_course(road, inputs.seed, seconds), layout, lock or contours.FULL_LOCK, teaching, seconds
        )
    if retina in ("grid", "range"):
        raise GridfuseError(f"sim:{road} is flat; a {retina} retina needs sim:{', sim:'.join(CONTOURS)}")
    layout = road_layout(road, cast("Source | None", retina))
    layout = ground_layout(CAMERA, ahead, layout.source) if ahead else layout
    teaching = Teaching(hidden, lookahead=LOOKAHEAD, seed=inputs.seed)
    return teach(teaching_course(road, inputs.seed, seconds), layout, lock or FULL_LOCK, teaching, seconds)


def tried_on(road: str, network: SteeringNetwork, seed: int) -> str:
    course = simulated_course(road, seed + UNSEEN, TRIAL_S)
    outcome = drive(course, Arbitrated({road: network}, course), seconds=TRIAL_S)
    ending = ", and then it asked to stop" * outcome.stopped + ", and then it collided" * bool(outcome.collisions)
    return f"On an unseen simulated road: {outcome.km:.2f} km with {outcome.departures} lane departures{ending}."
