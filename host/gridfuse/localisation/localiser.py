"""Localisation a frame at a time: searches the map, follows the vehicle, and knows when it has lost it."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from gridfuse_codegen.board import load_board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.rig import Rig

from ..ego_motion import Odometer
from ..frame_encoding import checked_pose
from ..readings import Frame, Pose, Reading
from ..rig_choice import choose_rig
from ..sources.motion.odometry import moved_to
from ..sources.motion.outline import Placement, flat
from .beams import Recognise, beams_of
from .field import WINDOWS
from .fixes import Fix, Status
from .likelihood import Beams, Fit, Likelihood, Tuning, Weigh
from .map_files import open_map
from .maps import ObstacleMap
from .particles import Estimate, MotionNoise, ParticleFilter
from .search import Search

PARTICLES, MAX_PARTICLES = 500, 100_000
MIN_BEAMS = 15
MIN_HITS, MAX_THROUGH = 0.45, 0.15
"""A pose with fewer hits, or with more beams through obstacles, is not passed on."""
CHANCE = 0.68
"""The merit that some place in the wrong building has."""
MAX_SPREAD_SIGMAS = 4.0
PATIENCE = 1.5
"""Seconds of a bad fit after which the vehicle is lost, and seconds between searches."""
LEAD, PROOF = 0.45, 0.35
"""By how much merit a guess must beat its rivals, and chance, added up over different views."""
FALL = 0.15
"""A difference in merit that passers-by and noise seldom make from one frame to the next."""
NEW_VIEW_SIGMAS = 10.0
"""The travel after which a view counts as a new one."""
_GUESS_PARTICLES = 150
_NO_FIT = Fit(0.0, 0.0)


@dataclass(eq=False)
class _Guess:
    particles: ParticleFilter
    estimate: Estimate
    fit: Fit = _NO_FIT
    evidence: float = 0.0
    """Its merit above chance, added up since the last search."""


class Localiser:
    """`start` is the vehicle's (x, y, heading in radians) at the first frame. Without it, the map is searched.

    `model` is "dirichlet", "naive" or "geometric". They are alike in a map with no classes.
    """

    def __init__(
        self,
        map: ObstacleMap | str | os.PathLike[str],
        rig: Rig | str | os.PathLike[str],
        start: Sequence[float] | None = None,
        model: str = "dirichlet",
        particles: int = PARTICLES,
        sigma: float | None = None,
        seed: int = 0,
        recognise: Recognise | None = None,
    ) -> None:
        if not 10 <= particles <= MAX_PARTICLES:
            raise GridfuseError(f"particles must be from 10 to {MAX_PARTICLES:,}, not {particles}")
        if start is not None and not (len(start) == 3 and all(abs(number) < 1e8 for number in start)):
            raise GridfuseError(f"the start must be three finite numbers, x, y and heading, not {start!r}")
        self.map = map if isinstance(map, ObstacleMap) else open_map(map)
        self._sigma = sigma = max(0.08, self.map.resolution / 2) if sigma is None else sigma
        if not max(self.map.resolution / 2, 0.01) <= sigma <= 5:
            raise GridfuseError(f"sigma must be from {max(self.map.resolution / 2, 0.01):g} to 5 metres, not {sigma}")
        self.likelihood = Likelihood(self.map, model if self.map.classes else "geometric", Tuning(sigma))
        self._plan = make_plan(choose_rig(rig), load_board("host"))
        self._recognise, self._count, self._random = recognise, particles, np.random.default_rng(seed)
        self._start = None if start is None else Placement(complex(start[0], start[1]), float(start[2]))
        self._guesses: list[_Guess] = []
        self._found = self._ever_found = False
        self._last: tuple[float, Placement, Odometer] | None = None
        self._good_at = self._searched_at = -math.inf
        self.beams = Beams(np.empty(0, complex), np.empty(0, bool))
        """Those of the last frame."""
        self.notes: list[str] = []
        self._search = Search(self.likelihood.field) if start is None else None
        self._usual_merit = 1.0

    def step(
        self,
        readings: Mapping[str, Reading],
        time: float,
        odometry: ArrayLike | None = None,
        probabilities: Mapping[str, ArrayLike] | None = None,
    ) -> Fix:
        """`odometry` is the vehicle's 4×4 pose in any frame that is steady from one call to the next.

        `probabilities` has, by sensor, a row for each beam or point and a column for each of `map.classes`.
        """
        return self.step_frame(Frame(readings, time, cast("Pose | None", odometry)), probabilities)

    def step_frame(self, frame: Frame, probabilities: Mapping[str, ArrayLike] | None = None) -> Fix:
        self._check(frame, probabilities or {})
        odometry, time = checked_pose(frame.pose), frame.time
        before, earlier, odometer = self._last or (time, flat(odometry), Odometer.at(odometry))
        odometer, step = odometer.moved_to(odometry, time - before), earlier.to(flat(odometry))
        motion, field = frame.motion or odometer.motion, self.likelihood.field
        self.beams = beams = beams_of(frame, self._plan, field, motion, probabilities or {}, self._recognise)
        self._last = time, flat(odometry), odometer
        self._start = self._start and self._start.then(step)
        for guess in self._guesses:
            guess.particles.move(step)
        if len(beams.ends) < MIN_BEAMS:
            return Fix(time, self._doubt(time), figures={"beams": len(beams.ends)})

        weigh = self.likelihood.of(beams)
        for guess in self._guesses:
            guess.estimate = guess.particles.observe(weigh)
        if self._start:
            self._guesses = [self._guess(self._start, self._count, weigh, 4 * self._sigma, math.radians(4))]
            self._found, self._ever_found, self._good_at, self._start = True, True, time, None
        novelty = min(step.size(lever=10 * self._sigma) / (NEW_VIEW_SIGMAS * self._sigma), 1.0)
        self._judge(novelty)
        if self._found:
            self._challenge(time, weigh)
        else:
            self._look(time, weigh)
        if not self._guesses:
            return Fix(time, self._doubt(time), figures={"beams": len(beams.ends)})

        (pose, spread, _), fit = self._guesses[0].estimate, self._guesses[0].fit
        figures = {"beams": len(beams.ends), **fit._asdict(), "spread": spread, "guesses": len(self._guesses)}
        if self._found and fit.hits >= MIN_HITS and fit.through <= MAX_THROUGH:
            self._good_at = time
            if spread <= MAX_SPREAD_SIGMAS * self._sigma:
                return Fix(time, "tracking", moved_to(odometry, pose), figures)
        return Fix(time, self._doubt(time), figures=figures)

    def _check(self, frame: Frame, probabilities: Mapping[str, ArrayLike]) -> None:
        names = [sensor.name for sensor in self._plan.rig.sensors]
        for name in (*frame.readings, *probabilities):
            if name not in names:
                raise GridfuseError(f"the rig has no sensor named {name!r}; it has {', '.join(names)}")
        if probabilities and not self.map.classes:
            raise GridfuseError(f"{self.map.name}: has no classes for the beams' probabilities to be matched with")
        if not math.isfinite(frame.time):
            raise GridfuseError(f"a frame's time must be finite, not {frame.time}")

    def _searched(self, time: float, weigh: Weigh) -> list[_Guess]:
        self._searched_at = time
        if not self._search and not self.notes:
            try:
                self._search = Search(self.likelihood.field)
            except GridfuseError as error:
                self.notes.append(f"the map is not searched, to check the pose or to find it again: {error}")
        poses = self._search.candidates(self.beams.ends, WINDOWS - 1) if self._search else []
        return [self._guess(pose, _GUESS_PARTICLES, weigh, 2 * self._sigma, math.radians(1.5)) for pose in poses]

    def _challenge(self, time: float, weigh: Weigh) -> None:
        """A wrong pose can fit tolerably. So when the fit falls, the map is searched for a far better one."""
        merit = self._guesses[0].fit.merit
        self._usual_merit += max(merit - self._usual_merit, 0) / 10
        if merit < self._usual_merit - FALL and abs(time - self._searched_at) >= PATIENCE:
            rivals = (self.likelihood.fit(self.beams, guess.estimate.pose) for guess in self._searched(time, weigh))
            self._usual_merit = merit
            if any(rival.merit > max(merit + FALL, CHANCE) for rival in rivals):
                self._lose()

    def _lose(self) -> None:
        self._found, self._searched_at, self._guesses[0].evidence = False, -math.inf, 0.0

    def _doubt(self, time: float) -> Status:
        if self._found and abs(time - self._good_at) > PATIENCE:
            self._lose()
        return "uncertain" if self._found else "lost" if self._ever_found else "searching"

    def _guess(self, pose: Placement, count: int, weigh: Weigh, metres: float, radians: float) -> _Guess:
        particles = ParticleFilter(pose, count, self._random, MotionNoise())
        return _Guess(particles, particles.settle(weigh, metres, radians))

    def _judge(self, novelty: float) -> None:
        for guess in self._guesses:
            guess.fit = self.likelihood.fit(self.beams, guess.estimate.pose)
            guess.evidence += novelty * (guess.fit.merit - CHANCE)

    def _look(self, time: float, weigh: Weigh) -> None:
        """Rival guesses run side by side until one is left. A search that starts afresh keeps only the leader."""
        leader = self._guesses[:1]
        if (
            not (leader and min(leader[0].evidence, leader[0].fit.merit - CHANCE) > 0)
            and abs(time - self._searched_at) >= PATIENCE
        ):
            self._guesses = leader + self._searched(time, weigh)
            for guess in self._guesses:
                guess.evidence = 0.0
            self._judge(1.0)
        ranked, self._guesses = sorted(self._guesses, key=lambda guess: -guess.evidence), []
        for guess in ranked:
            steps = (kept.estimate.pose.to(guess.estimate.pose) for kept in self._guesses)
            distinct = all(step.size(lever=10 * self._sigma) > MAX_SPREAD_SIGMAS * self._sigma for step in steps)
            if distinct and guess.evidence > ranked[0].evidence - LEAD:
                self._guesses.append(guess)
        if len(self._guesses) == 1 and self._guesses[0].evidence >= PROOF:
            self._found = self._ever_found = True
            self._usual_merit, self._searched_at = self._guesses[0].fit.merit, -math.inf
            self._guesses[0].particles.resample(self._count)
