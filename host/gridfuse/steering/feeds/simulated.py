"""A simulated road as a feed. The steering that is under test drives it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from gridfuse_codegen.errors import GridfuseError

from ...readings import Image
from ...sim.road_kinds import KINDS
from ...sim.roadside import CONTOURS
from ..contours import contour_course
from ..driving import RATE_HZ, Command, Course, Loop, Senses, course
from .feed import Answer, Feed, Inputs, Moment, Moments

ROADS = (*KINDS, "night", *CONTOURS)
RUN_SECONDS = 60.0
UNSEEN = 1 << 32
"""Added to a run's seed, so that it is never on a road that taught a network."""
_TOP_SPEED, _STANDING_S = 16.0, 2.0


def check_road(road: str) -> None:
    if road not in ROADS:
        raise GridfuseError(f"the simulator has no road {road!r}; give one of sim:{', sim:'.join(ROADS)}")


def simulated_course(road: str, seed: int, seconds: float) -> Course:
    check_road(road)
    return (contour_course if road in CONTOURS else course)(road, seed, _TOP_SPEED * seconds)


def simulated_feed(road: str, inputs: Inputs, sources: Collection[str]) -> Feed:
    """The vehicle follows what it is told through `obey`."""
    seconds = inputs.seconds or RUN_SECONDS
    chosen = simulated_course(road, inputs.seed + UNSEEN, seconds)
    if "grid" in sources and not chosen.rig:
        raise GridfuseError(f"sim:{road} has nothing for a LIDAR to see; a grid needs sim:{', sim:'.join(CONTOURS)}")
    drive, frames = _Drive(chosen, "grid" in sources), max(round(seconds * RATE_HZ), 1)
    feed = Feed(f"sim:{road}", "simulated road", lambda: drive.moments(frames), frames, [], chosen.camera)
    rig = chosen.rig if "grid" in sources else None
    return replace(feed, rig=rig, has_poses=True, simulated=True, obey=drive.obey, figures=drive.figures)


class _Drive:
    def __init__(self, chosen: Course, with_lidar: bool) -> None:
        self._loop, self._with_lidar = Loop(chosen), with_lidar
        self._command = Command(0.0, chosen.speed)

    def moments(self, frames: int) -> Moments:
        standing = 0
        for _ in range(frames):
            yield self._moment(Senses(self._loop))
            self._loop.step(lambda _: self._command)
            standing = standing + 1 if self._loop.vehicle.speed == 0 else 0
            if self._loop.collisions or standing > _STANDING_S * RATE_HZ:
                return

    def obey(self, decision: Answer) -> None:
        self._command = Command(decision.curvature, min(decision.speed, self._loop.course.speed))

    def figures(self) -> dict[str, float]:
        outcome = self._loop.outcome()
        return {"km": outcome.km, "departures": outcome.departures, "collisions": outcome.collisions}

    def _moment(self, senses: Senses) -> Moment:
        lasers = {"range": partial(getattr, senses, "ranges"), "reflectance": partial(getattr, senses, "reflectance")}
        frame = replace(senses.frame, pose=senses.pose) if self._with_lidar else None
        image = Image(senses.time, lambda: senses.picture)
        return Moment(senses.time, image, None, frame, senses.pose, lasers)
