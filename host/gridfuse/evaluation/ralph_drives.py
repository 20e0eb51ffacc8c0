"""RALPH at the wheel of the simulator: long drives, changes of surface, and drifts out of the lane."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..camera_model import pinhole
from ..readings import Pixels
from ..sim.bicycle import Chassis, Driver
from ..sim.roads import Place
from ..steering.driving import RATE_HZ, Command, Course, Senses, course, drive
from ..steering.ralph import LanePosition, Ralph

CAMERA = pinhole("front", (1.5, 0, 1.4), (0, 10, 0), (256, 64), (200, 200))
ROADS = ("lined", "highway", "concrete", "unlined", "paved")
CHANGES = (
    ("lined", "concrete"),
    ("one_lane", "unlined"),
    ("unlined", "paved"),
    ("concrete", "paved"),
    ("paved", "highway"),
    ("unlined", "concrete"),
    ("highway", "unlined"),
    ("paved", "one_lane"),
)
SPEED, TOLERANCE, WEAVE = 15.0, 0.3, 0.3
_BEFORE_S, _AFTER_S, _WEAVE_S, _LOOKAHEAD = 4.0, 3.0, 5.0, 14.0


class Moment(NamedTuple):
    time: float
    station: float
    true_offset: float
    lane: LanePosition

    @property
    def right(self) -> bool:
        return self.lane.offset is not None and abs(self.lane.offset - self.true_offset) <= TOLERANCE


@dataclass
class RalphPilot:
    """Holds the wheel still while RALPH is not confident. `weave` keeps the true offset from being a constant."""

    weave: float = 0.0
    ralph: Ralph = field(default_factory=lambda: Ralph(CAMERA, vehicle_width=Chassis().track))
    moments: list[Moment] = field(default_factory=list)
    picture: Pixels | None = None
    curvature: float = 0.0

    def __call__(self, senses: Senses) -> Command:
        time, truth, self.picture = len(self.moments) / RATE_HZ, senses.truth, senses.picture
        lane = self.ralph.step(self.picture, time)
        self.moments.append(Moment(time, truth.station, truth.lane_offset + _at_the_camera(truth), lane))
        if lane.confident:
            aside = self.weave * math.sin(math.tau * time / _WEAVE_S)
            self.curvature = lane.steering.curvature + 2 * aside / _LOOKAHEAD**2
        return Command(self.curvature, SPEED)


def _at_the_camera(truth: Place) -> float:
    ahead = CAMERA.position[0]
    return ahead * math.sin(truth.heading_error) - truth.curvature * ahead**2 / 2


def road(kind: str, seed: int, length: float = 300.0, changes: tuple[tuple[float, str], ...] = ()) -> Course:
    return replace(course(kind, seed, length, changes), camera=CAMERA, speed=SPEED)


def long_drive(kind: str, seed: int, metres: float) -> tuple[RalphPilot, float, int]:
    """The pilot's record, the kilometres and the departures."""
    outcome = drive(road(kind, seed, metres), pilot := RalphPilot())
    return pilot, outcome.km, outcome.departures


def change_of_surface(old: str, new: str, seed: int, sudden: bool) -> tuple[RalphPilot, float, int]:
    """The pilot's record, the seconds that it took to adapt, and the departures.

    The clock starts when the last of the old surface leaves the view, and stops after the last frame that is not
    confident or not within the tolerance. A sudden change replaces the whole view between two frames.
    """
    pilot, station = RalphPilot(WEAVE), SPEED * _BEFORE_S
    if sudden:
        before = drive(road(old, seed), pilot, seconds=_BEFORE_S)
        last, start = before.steps[-1], len(pilot.moments)
        onward = replace(road(new, seed), station=last.station, offset=last.lane_offset)
        after = drive(replace(onward, heading_error=last.heading_error), pilot, seconds=_AFTER_S)
        departures = before.departures + after.departures
    else:
        departures = drive(road(old, seed, changes=((station, new),)), pilot, seconds=_BEFORE_S + _AFTER_S).departures
        nearest = pilot.ralph.view.ahead(-1)
        start = next(n for n, moment in enumerate(pilot.moments) if moment.station + nearest >= station)
    wrong = [n + 1 for n, moment in enumerate(pilot.moments[start:]) if not moment.right]
    return pilot, max(wrong, default=0) / RATE_HZ, departures


def drift(kind: str, seed: int) -> tuple[RalphPilot, float | None]:
    """A driver keeps the lane, then drifts out at 0.3 to 0.8 m/s. How many seconds the warning came before a wheel
    was on the line, having stayed on since; None without one."""
    random, watcher, track = np.random.default_rng([seed, 4]), RalphPilot(), road(kind, seed)
    sideways, driver = random.uniform(0.3, 0.8) * random.choice((-1, 1)), Driver(track.road, seed)

    def drifting(senses: Senses) -> Command:
        watcher(senses)
        driver.offset = sideways * max(senses.time - _BEFORE_S, 0)
        return Command(driver.curvature(senses.x, senses.y, senses.yaw, senses.time), SPEED)

    drive(track, drifting, until=lambda loop: loop.departures > 0)
    warned = [moment.lane.warning == ("left" if sideways > 0 else "right") for moment in reversed(watcher.moments)]
    return watcher, warned.index(False) / RATE_HZ if warned[0] else None
