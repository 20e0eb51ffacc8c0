"""LIDAR odometry: the vehicle's poses from the readings alone, frame by frame and with no look-ahead."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from gridfuse_codegen.board import load_board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.rig import Rig

from ...ego_motion import STANDING, heading_of
from ...readings import Frame, Motion, Pose
from ..recording import Tally
from ..transforms import between, from_rpy, inverse
from .outline import Fit, Outline, Placement, flat
from .top_view import TopView
from .view import View, view_of

if TYPE_CHECKING:
    from .cloud_matcher import CloudMatcher

PLANAR_CELL, CLOUD_CELL = 0.05, 0.15
MIN_POINTS = 20
KEY_VIEWS, KEY_POINTS = 48, 12_000
"""The most earlier views that the next is laid over, and the most points in them."""
KEY_SPACING = 8
"""Cells."""
LOST_BELOW, DOUBTFUL_BELOW, UNSURE_BELOW = 0.3, 0.6, 0.75
"""Shares of a view that fit."""
GRACE = 5
"""Frames for which a passer-by may hide the wall that fixed the motion, before the user is told."""
RESCUE = 20
"""Frames that must fit well before KISS-ICP hands back."""
MAX_HIDDEN = 4.0
"""Seconds for which a standing sensor waits for what it saw before to come back into view."""
MAX_COAST = 1.0
"""Seconds for which the last speed is carried over a gap between frames."""
_NO_KISS_ICP = "KISS-ICP, which is not installed: it comes with gridfuse on Python 3.10 to 3.13"


class LidarOdometry:
    """The world is the vehicle's frame at the first reading. With `spatial`, KISS-ICP adds height, roll and pitch."""

    def __init__(self, rig: Rig, notes: list[str], spatial: bool = False) -> None:
        if spatial and all(sensor.planar for sensor in rig.sensors):
            raise GridfuseError("--poses lidar3d needs a sensor with several layers; use --poses lidar")
        self._spatial, self._has_kiss_icp = spatial, find_spec("kiss_icp") is not None
        if spatial and not self._has_kiss_icp:
            raise GridfuseError(f"--poses lidar3d needs {_NO_KISS_ICP}; use one of those, or --poses lidar")
        self._rig, self._plan = rig, make_plan(rig, load_board("host"))
        self._lost, self._loose, self._unsure, self._unaided = (Tally(notes) for _ in range(4))
        self._shares: deque[float] = deque(maxlen=GRACE)
        self._cell = PLANAR_CELL if all(sensor.planar for sensor in rig.sensors) else CLOUD_CELL
        self._keys: deque[tuple[Outline, Placement]] = deque(maxlen=KEY_VIEWS)
        self._outline: Outline | None = None
        self._clouds: CloudMatcher | None = None
        self._pose = self._key_pose = np.eye(4)
        self._step: tuple[Pose, float] | None = None
        """The last motion, and the seconds that it took."""
        self._earlier: Frame | None = None
        self._hidden_for, self._rescue = 0.0, 0
        self._standing, self._share, self._grace = True, 0.0, 0

    def placed(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for number, frame in enumerate(frames):
            if frame.readings:
                if self._earlier:
                    self._follow(number, self._earlier, frame)
                self._earlier = frame
            others = {name: self._pose @ self._travel(at - frame.time) for name, at in frame.reading_times.items()}
            pose = self._pose if frame is self._earlier else self._pose @ self._travel_since(frame)
            yield replace(frame, pose=pose, reading_poses=others)

    def _travel_since(self, frame: Frame) -> Pose:
        return self._travel(frame.time - self._earlier.time if self._earlier else 0.0)

    def _travel(self, seconds: float) -> Pose:
        if self._step is None or self._standing or abs(seconds) > MAX_COAST:
            return np.eye(4)
        return between(np.eye(4), self._step[0], seconds / self._step[1])

    @property
    def _motion(self) -> Motion:
        if self._step is None or self._standing:
            return STANDING
        step, seconds = self._step
        return step.item(0, 3) / seconds, step.item(1, 3) / seconds, heading_of(step) / seconds

    def _follow(self, number: int, earlier: Frame, frame: Frame) -> None:
        if self._outline is None:  # left until now, so that a single frame costs nothing
            self._remember(view_of(earlier, self._plan, STANDING, self._cell))
        view = view_of(frame, self._plan, self._motion, self._cell)
        guess = self._pose @ self._travel_since(frame)
        fit = self._best_fit(view, guess, earlier, frame)
        in_space = self._matched_in_space(number, view, fit, earlier, frame)
        if in_space is not None and self._rescue > 0:
            fit = Fit(flat(in_space), max(fit.share if fit else 0.0, LOST_BELOW), fit.loose if fit else [*np.eye(3)])
        if fit is None or fit.share < LOST_BELOW:
            cause = "too few obstacles are in view" if fit is None else "the scan does not fit the earlier ones"
            self._lost.add(
                f"LIDAR odometry lost track at frame {number}: {cause}. It went on at the last speed, so the map may "
                "be broken there; give poses with --poses FILE"
            )
            self._pose, self._hidden_for = guess, self._hidden_for + abs(frame.time - earlier.time)
            if not (self._standing and self._shares and self._hidden_for < MAX_HIDDEN):
                self._remember(view)
            return
        self._hidden_for = 0.0
        self._grace = GRACE if fit.fixed else self._grace - 1
        if self._grace < 0:
            self._loose.add(
                f"LIDAR odometry cannot tell the motion at frame {number}: the walls in view, as in a corridor, leave "
                "a direction open. The last speed along it is kept; give poses with --poses FILE"
            )
        pose = moved_to(guess, fit.placement)
        self._standing = self._stands(view, fit, rescued=in_space is not None and self._rescue > 0)
        if self._standing:
            pose = self._pose
        elif self._spatial and in_space is not None:
            pose = in_space
        seconds = frame.time - earlier.time
        if seconds > 0.25 / max(sensor.rate_hz for sensor in self._rig.sensors):
            self._step = inverse(self._pose) @ pose, seconds
        self._pose = pose
        self._doubt(number, fit)
        # A standing sensor keeps its view of the world, lest a passing lorry become part of it.
        stale = fit.share < DOUBTFUL_BELOW and not self._standing
        if stale or self._apart(flat(pose), flat(self._key_pose)) > KEY_SPACING * self._cell:
            self._remember(view)

    def _matched_in_space(self, number: int, view: View, fit: Fit | None, earlier: Frame, frame: Frame) -> Pose | None:
        """KISS-ICP runs when asked for, and takes over while the outline of a moving sensor's clouds fits poorly."""
        poor = (fit is None or fit.share < UNSURE_BELOW) and not self._seen_to_stand
        self._rescue = RESCUE if poor else self._rescue - 1
        if len(view.cloud) < MIN_POINTS or not (self._spatial or self._rescue > 0):
            self._clouds = None
            return None
        if not self._has_kiss_icp:
            self._unaided.add(
                f"LIDAR odometry fits poorly at frame {number}, so the motion may be wrong. It lacks {_NO_KISS_ICP}"
            )
            return None
        if self._clouds is None:
            from .cloud_matcher import CloudMatcher

            if len(before := view_of(earlier, self._plan, self._motion, self._cell).cloud) < MIN_POINTS:
                return None
            self._clouds = CloudMatcher(before, self._pose, self._travel_since(frame))
        return self._clouds.pose_of(view.cloud)

    @property
    def _seen_to_stand(self) -> bool:
        """A poor fit then only means that there are passers-by."""
        return bool(self._standing and self._shares and self._shares[-1] > UNSURE_BELOW)

    def _doubt(self, number: int, fit: Fit) -> None:
        if not self._seen_to_stand:
            self._shares.append(fit.share)
        if len(self._shares) == GRACE and (share := sum(self._shares) / GRACE) < UNSURE_BELOW:
            self._unsure.add(
                f"LIDAR odometry is unsure at frame {number}: only {share:.0%} of the scans fit, as among traffic or "
                "leaves, so the motion may be wrong; give poses with --poses FILE"
            )

    def _best_fit(self, view: View, guess: Pose, earlier: Frame, frame: Frame) -> Fit | None:
        if self._outline is None or len(view.obstacles) < MIN_POINTS:
            return None
        places = view.sample
        fit = self._outline.align(places, flat(guess))
        if fit.share < max(DOUBTFUL_BELOW, self._share - 0.15) or self._step is None:
            # A sudden turn, a gap, or a start at speed: search widely.
            before, now = (TopView(replace(f, pose=None), self._rig, 2 * self._cell) for f in (earlier, frame))
            searched = self._pose @ before.best_motion(now, heading_of(inverse(self._pose) @ guess))
            for start in (searched, self._pose):
                other = self._outline.align(places, flat(start))
                fit = other if other.share > fit.share + 0.05 and other.fixed else fit
        self._share = fit.share
        return fit

    def _stands(self, view: View, fit: Fit, rescued: bool) -> bool:
        """Noise and passers-by move the best fit a little. A creep adds up, and is followed once it is more."""
        here = flat(self._pose)
        cells, hidden = self._apart(fit.placement, here) / self._cell, fit.share < DOUBTFUL_BELOW and not rescued
        if self._standing and self._outline and cells > 0.4 and (cells < 2 or hidden):
            gain = self._outline.share(view.sample, fit.placement) - self._outline.share(view.sample, here)
            return gain < (0.15 if hidden else 0.02)
        return cells < (0.4 if self._standing else 0.07)

    def _apart(self, one: Placement, other: Placement) -> float:
        return one.to(other).size(lever=40 * self._cell)

    def _remember(self, view: View) -> None:
        if len(view.obstacles) < MIN_POINTS:
            return
        self._keys.append((Outline.of(view.obstacles, self._cell), flat(self._pose)))
        while len(self._keys) > 2 and sum(len(key.places) for key, _ in self._keys) > KEY_POINTS:
            self._keys.popleft()
        self._outline, self._key_pose = Outline.joined(self._keys), self._pose


def moved_to(pose: Pose, placement: Placement) -> Pose:
    """The same height, roll and pitch, at another place and heading."""
    result = from_rpy((0.0, 0.0, 0.0), yaw=placement.yaw - heading_of(pose)) @ pose
    result[:2, 3] = placement.shift.real, placement.shift.imag
    return result
