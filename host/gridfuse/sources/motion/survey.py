"""Reads ahead of a run, and finds by scan matching where its frames were really taken."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gridfuse_codegen.board import load_board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.rig import Rig

from ...ego_motion import Odometer
from ...planar import Places
from ...readings import Frame, Motion, Pose
from .atlas import RECENT, Atlas
from .odometry import DOUBTFUL_BELOW, LOST_BELOW, MIN_POINTS, PLANAR_CELL
from .outline import STILL, Fit, Outline, Placement, flat
from .pose_graph import Key
from .search import searched
from .view import View, view_of
from .wheels import Wheels

LEVEL = math.cos(math.radians(8))
LEVER = 2.0
"""Metres. In the spacings, a turn counts as the way that it moves a point so far off."""
FIX_SPACING, KEY_SPACING = 0.12, 0.45
"""Metres between the frames that are matched, and between those that are kept."""
KEYS_AHEAD, FRAMES_AHEAD = 1200, 30_000
"""How far the survey leads the run. A revisit can straighten only that much of the way."""
REVISIT_EVERY = 3
"""Keys."""
WHEEL_SLACK = 0.15
"""The share of a step by which the odometry is expected to be out."""
SLIP, SLIP_TURN = 0.6, math.radians(20)
"""How far the odometry may be out between two matches."""
PAIRS, MIN_PAIRS, MIN_GAIN = 12, 4, 0.2
"""The poses drift if, over the last pairs of keys, they miss that share of the points that matching lines up."""


class Fix(NamedTuple):
    number: int
    """The frame's."""
    own: Placement
    true: Placement | None
    """None while the recording's poses are right."""


class _Match(NamedTuple):
    number: int
    own: Placement
    key: Key
    step: Placement
    """From the key."""
    moved: Placement = STILL
    """From the match before."""
    frames: int = 1
    """Since that."""

    @property
    def placement(self) -> Placement:
        return self.key.placement.then(self.step)

    def coasted(self, number: int) -> Placement:
        """The way to that frame at the same pace."""
        return self.moved.times((number - self.number) / self.frames)

    def is_stale(self, number: int, own: Placement) -> bool:
        """Odometry may stall while the vehicle goes on. Once both have stopped, passers-by cannot move it."""
        coasting = self.moved.size(LEVER) > FIX_SPACING / 2 and self.coasted(number).size(LEVER) > 1.2 * FIX_SPACING
        return coasting or self.own.to(own).size(LEVER) > FIX_SPACING


class Survey:
    def __init__(self, rig: Rig) -> None:
        self._plan = make_plan(rig, load_board("host"))
        self._level = {sensor.name for sensor in rig.sensors if abs(sensor.mount[2][2]) > LEVEL}
        self._atlas: Atlas | None = None
        self._outline: Outline | None = None
        self._matches: deque[_Match] = deque()
        self._pairs: deque[tuple[float, float]] = deque(maxlen=PAIRS)
        self._wheels, self._fit, self._keys = Wheels(), Fit(STILL, 0.0), 0
        self.drifts = False
        self.lost = 0

    def fixes(self, frames: Iterable[Frame]) -> Iterator[Fix]:
        """For some of the frames, in order."""
        with suppress(GridfuseError):  # the run meets the same fault when it gets there, and keeps what came before
            yield from self._followed(frames)
        if self._atlas:
            yield from self._released(self._atlas, self._atlas.free)

    def _followed(self, frames: Iterable[Frame]) -> Iterator[Fix]:
        last: _Match | None = None
        odometer, time = None, 0.0
        for number, frame in enumerate(frames):
            pose = np.eye(4) if frame.pose is None else frame.pose
            odometer = odometer.moved_to(pose, frame.time - time) if odometer else Odometer.at(pose)
            own, time = flat(pose), frame.time
            if last is None or last.is_stale(number, own):
                view = self._view(frame, pose, odometer.motion)
                if len(view.obstacles) >= MIN_POINTS:
                    last = self._matched(number, own, view, last)
                    self._matches.append(last)
            if self._atlas and self._matches:
                if self._atlas.free > KEYS_AHEAD or number - self._matches[0].number > FRAMES_AHEAD:
                    yield from self._released(self._atlas, math.ceil(self._atlas.free / 4))
            elif number % FRAMES_AHEAD == FRAMES_AHEAD - 1:  # nothing is being matched, and the run is waiting
                yield Fix(number, own, last.placement.then(last.own.to(own)) if last and self.drifts else None)

    def _view(self, frame: Frame, pose: Pose, motion: Motion) -> View:
        """From above. A scanner that looks up or down sees another outline from each place, and is left out."""
        up = pose.item(2, 2)
        level = {name: scan for name, scan in frame.readings.items() if name in self._level and abs(up) > LEVEL}
        view = view_of(replace(frame, readings=level), self._plan, motion, PLANAR_CELL)
        return view if up > 0 else replace(view, obstacles=view.obstacles.conj())

    def _matched(self, number: int, own: Placement, view: View, last: _Match | None) -> _Match:
        if last is None or self._atlas is None or self._outline is None:
            self._atlas = Atlas(Key(Outline.of(view.obstacles, PLANAR_CELL), own, own))
            self._outline = self._atlas.recent()
            return _Match(number, own, self._atlas.keys[0], STILL)
        places, key = view.sample, last.key
        claimed, was_fixed = last.own.to(own), self._fit.fixed
        self._fit = fit = self._best_fit(self._outline, places, last, self._wheels.corrected(claimed), number)
        step, moved = key.placement.to(fit.placement), last.placement.to(fit.placement)
        if fit.fixed and was_fixed:
            self._wheels.learn(claimed, moved)
        if step.size(LEVER) > KEY_SPACING or fit.share < DOUBTFUL_BELOW:
            key, step = Key(Outline.of(view.obstacles, PLANAR_CELL), fit.placement, own), STILL
            self._keep(self._atlas, key, fit, places)
        return _Match(number, own, key, step, moved, number - last.number)

    def _best_fit(self, outline: Outline, places: Places, last: _Match, wheels: Placement, number: int) -> Fit:
        """The odometry's step is the guess. Where that fits poorly, the last pace and a search are tried."""
        guess, paced = last.placement.then(wheels), last.placement.then(last.coasted(number))
        fit = outline.align(places, guess, slack=WHEEL_SLACK * (PLANAR_CELL + wheels.size(LEVER)))
        if fit.share < max(DOUBTFUL_BELOW, self._fit.share - 0.2):
            for other_guess in (paced, searched(outline.places, places, guess, SLIP, SLIP_TURN).placement):
                other = outline.align(places, other_guess)
                fit = other if other.share > fit.share + 0.1 else fit
        if fit.share < LOST_BELOW:
            self.lost += 1
            return Fit(guess, fit.share, [*np.eye(3)], fit.lever)
        return fit

    def _keep(self, atlas: Atlas, key: Key, fit: Fit, places: Places) -> None:
        atlas.add(key, fit)
        self._keys += 1
        if self._keys % REVISIT_EVERY == 0:
            tied = atlas.revisited(places)
            if not self.drifts:
                self._compare(key, places, tied or [atlas.keys[-RECENT:][0], atlas.keys[-RECENT // 3 :][0]])
        self._outline = atlas.recent()

    def _compare(self, key: Key, places: Places, others: list[Key]) -> None:
        for other in others:
            steps = other.placement.to(key.placement), other.own.to(key.own)
            matched, recorded = (other.outline.share(places, step) for step in steps)
            self._pairs.append((matched, recorded))
        matched, recorded = np.mean(self._pairs, axis=0)
        self.drifts = bool(len(self._pairs) >= MIN_PAIRS and matched - recorded > MIN_GAIN * max(matched, 0.4))

    def _released(self, atlas: Atlas, count: int) -> Iterator[Fix]:
        atlas.relax()
        atlas.settle(count, as_recorded=not self.drifts)
        self._outline, free = atlas.recent(), set(atlas.keys[atlas.settled :])
        while self._matches and self._matches[0].key not in free:
            match = self._matches.popleft()
            yield Fix(match.number, match.own, match.placement if self.drifts else None)
