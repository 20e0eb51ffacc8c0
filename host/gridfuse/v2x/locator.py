"""When and where on Earth each scene is.

A GPS does not give the poses. It ties the world that they are in to the Earth, so its jumps never reach the tracker,
and the poses carry the place from one fix to the next.
"""

from __future__ import annotations

import cmath
import math
import time
from collections import deque
from typing import NamedTuple

from gridfuse_codegen.v2x_settings import V2xSettings

from ..earth import east_north
from ..ego_motion import Odometer
from ..planar import facing, position_of
from ..readings import Motion, Pose
from ..results import Scene
from ..sources.motion.gps import Fix, Gps
from ..sources.timeline import CLOCK_RESET, PoseBuffer
from .geodesy import Tie, direction_of
from .messages import CLOCK_NOT_SET, YEAR_2004, is_clock_set, its_time

FIX_HOLDS_S = 2.5
HEADING_HOLDS_M = 50.0
SURVEY_HOLDS_M = 500.0
"""How far a vehicle may drive from a surveyed start."""
POLE_HOLDS_M = 1.0
_HALF_SPAN_S, _COURSE_FROM_M_S, _BASELINE_M = 0.1, 1.0, 5.0
_USUAL_LAG_S, _LONGEST_LAG_S = 0.08, 0.25


class Whereabouts(NamedTuple):
    time_ms: int
    tie: Tie
    motion: Motion


class Locator:
    def __init__(self, settings: V2xSettings, gps: Gps | None, live: bool) -> None:
        self._settings, self._gps, self._live = settings, gps, live
        self.trouble = "no scene has come yet"
        """Why the last scene could not be placed; empty if it was."""
        self._lags: deque[float] = deque(maxlen=50)
        self._to_utc: float | None = None
        self._latest, self._was_at, self._odometer = -math.inf, 0j, Odometer(0.0, 0.0, 0.0)

    def locate(self, scene: Scene) -> Whereabouts | None:
        """Scenes must come in order."""
        now, pose = self._utc(scene), scene.pose
        if abs(now - self._latest) > 2 * CLOCK_RESET:
            self._start(pose)
        elif now > self._latest:
            self._driven += abs(position_of(pose) - self._was_at)
            self._odometer = self._odometer.moved_to(pose, now - self._latest)
        self._latest, self._was_at = now, position_of(pose)
        self._poses.add(now, pose)
        tie = self._by_gps(self._gps, now) if self._gps else self._by_survey(pose)
        tie = tie if is_clock_set(now) else CLOCK_NOT_SET
        self.trouble = tie if isinstance(tie, str) else ""
        return None if isinstance(tie, str) else Whereabouts(its_time(now), tie, self._odometer.motion)

    def _start(self, pose: Pose) -> None:
        if math.isinf(self._latest):
            self._first_pose, self._driven = pose, 0.0
        self._poses, self._odometer = PoseBuffer(), Odometer.at(pose)
        self._fix: Fix | None = None
        self._antenna = 0j
        self._x_axis: complex | None = None
        self._driven_at_heading = 0.0
        self._mark: tuple[Fix, complex] | None = None
        self._disagrees = False

    def _utc(self, scene: Scene) -> float:
        if self._live and not (scene.stale and self._lags):
            # A live scene's time follows its sensor's clock, which drifts. The freshest scene shows by how much.
            lag = (self._gps.now() if self._gps else time.time()) - scene.time
            if self._lags and lag > min(self._lags) + CLOCK_RESET:
                self._lags.clear()
            self._lags.append(lag)
            if not 0 <= min(self._lags) - (self._to_utc or 0.0) <= _LONGEST_LAG_S:
                self._to_utc = min(self._lags) - _USUAL_LAG_S
        elif self._to_utc is None and scene.time < YEAR_2004:
            self._to_utc = (self._gps.now() if self._gps else time.time()) - scene.time
        return scene.time + (self._to_utc or 0.0)

    def _by_survey(self, pose: Pose) -> Tie | str:
        settings, start = self._settings, position_of(self._first_pose)
        if settings.position is None or settings.heading_deg is None:
            return "[v2x] has neither gps nor position"
        if settings.standing and abs(position_of(pose) - start) > POLE_HOLDS_M:
            return 'it has left its surveyed position; a vehicle needs gps, or station_type = "car"'
        if not settings.standing and self._driven > SURVEY_HOLDS_M:
            return f"it has driven {SURVEY_HOLDS_M:g} m from its surveyed start; give gps"
        return Tie(start, settings.position, direction_of(settings.heading_deg) / facing(self._first_pose))

    def _by_gps(self, gps: Gps, now: float) -> Tie | str:
        fix = gps.latest(now - _HALF_SPAN_S)
        if fix and fix != self._fix and (pose := self._poses.at(fix.time, _HALF_SPAN_S)) is not None:
            self._fix, self._antenna = fix, self._antenna_of(pose)
            if (x_axis := self._measured_axis(fix, pose)) is not None:
                self._x_axis, self._driven_at_heading = x_axis, self._driven
        if self._fix is None or not 0 <= now - self._fix.time <= FIX_HOLDS_S:
            return gps.diagnosis()
        if self._disagrees:
            return "the GPS and the poses disagree about the speed"
        if self._x_axis is None or self._driven - self._driven_at_heading > HEADING_HOLDS_M:
            return "the heading is unknown until the vehicle moves; on a pole, give heading_deg"
        return Tie(self._antenna, self._fix.degrees, self._x_axis)

    def _antenna_of(self, pose: Pose) -> complex:
        return position_of(pose) + complex(*self._settings.antenna) * facing(pose)

    def _measured_axis(self, fix: Fix, pose: Pose) -> complex | None:
        """A course is compared with the way that the poses went, so it also holds in reverse."""
        before, after = (self._poses.at(fix.time + offset) for offset in (-_HALF_SPAN_S, _HALF_SPAN_S - 1e-3))
        velocity = None
        if before is not None and after is not None and fix.speed is not None:
            velocity = (self._antenna_of(after) - self._antenna_of(before)) / (2 * _HALF_SPAN_S)
            self._disagrees = abs(abs(velocity) - fix.speed) > 2 + 0.3 * fix.speed
        if fix.heading is not None:
            return cmath.rect(1, fix.heading) / facing(pose)
        if self._settings.heading_deg is not None and self._settings.standing:
            return direction_of(self._settings.heading_deg) / facing(pose)
        if fix.course is not None and fix.speed is not None:
            if velocity is not None and min(fix.speed, abs(velocity)) > _COURSE_FROM_M_S:
                return cmath.rect(1, fix.course - cmath.phase(velocity))
            return None
        mark, was_at = self._mark = self._mark or (fix, self._antenna)
        if abs(self._antenna - was_at) < _BASELINE_M:
            return None
        self._mark = fix, self._antenna
        return cmath.rect(1, cmath.phase(east_north(fix.degrees, mark.degrees) / (self._antenna - was_at)))
