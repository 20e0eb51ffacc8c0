"""CARMEN logs: FLASER, RLASER, ROBOTLASER and RAWLASER with ODOM."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..readings import Pose, Scan
from .recording import Recording, Stream, Sweep, Tally
from .timeline import Timeline
from .transforms import from_rpy, inverse
from .unpacking import UNPACK_ERRORS, open_unpacked

# A log may hold one scanner's data under several names; the first that is there is read.
MESSAGES = {
    "front": ("ROBOTLASER1", "FLASER", "ROBOTLASER0", "RAWLASER1"),
    "rear": ("ROBOTLASER2", "RLASER", "RAWLASER2"),
}
SURVEYED_LINES = 2000
MAX_LINE = 1 << 20
_LARGEST_NUMBER = 1e9
DEFAULT_RANGE = 80.0
# What SICK scanners send for "no return" in their shorter-range modes; in the usual one it is above 81.8 m.
ERROR_CODES = ((8.1825, 8.1915), (32.75, 32.77), (50.0, 51.2))
_SIGNATURE = re.compile(
    r"^(# ?CARMEN|# message_name|PARAM \w|(ODOM|[FR]LASER|R(OBOT|AW)LASER\d)\s+-?\d)", re.IGNORECASE
)


@dataclass(frozen=True)
class _Laser:
    scan: Scan
    time: float
    laser_pose: Pose | None
    robot_pose: Pose | None


def _open(path: Path) -> TextIO:
    return TextIOWrapper(open_unpacked(path), encoding="utf-8-sig", errors="replace")


def _number(word: str) -> float:
    if not abs(value := float(word)) <= _LARGEST_NUMBER:
        raise ValueError("not a length or an angle")
    return value


def _pose(words: list[str]) -> Pose:
    x, y, heading = map(_number, words)
    return from_rpy((x, y, 0.0), yaw=heading)


def _time(words: list[str]) -> float:
    """Every line ends with the sender's time, its host and the logger's time. Converters leave the first at 0."""
    return float(np.asarray_chkfinite(float(words[-3]) or float(words[-1])))


def _angles(count: int) -> tuple[float, float]:
    """The old messages leave the angles to be told from the count. 180, 360 and 400 lack the last beam."""
    span = math.radians(100 if count in (400, 401) else 180)
    return -span / 2, span / (count if count in (1, 180, 360, 400) else count - 1)


def _laser(words: list[str], stated_range: float | None) -> _Laser:
    old = words[0] in ("FLASER", "RLASER")
    first = 2 if old else 9
    count = int(words[first - 1])
    ranges, rest = np.array(words[first : first + count], dtype=np.float64), words[first + count :]
    start, step = _angles(count) if old else (float(words[2]), float(words[4]))
    if not old:
        stated_range = float(words[5])
        if rest[0].isdecimal() and (words[0].startswith("RAW") or len(rest) > 14):  # early logs have no remissions
            rest = rest[1 + int(rest[0]) :]
    if count < 1 or len(rest) not in ((9,) if old else (3,) if words[0].startswith("RAW") else (13, 14)):
        raise ValueError("the line is incomplete")
    if not (abs(start) < 100 and 0 < abs(step) < 100):
        raise ValueError("the angles are not radians")
    # "No return" lies a little under the stated maximum, as 81.83 does under 81.92.
    limit, top = 0.995 * stated_range if stated_range else DEFAULT_RANGE, ranges.max()
    limit = min(limit, DEFAULT_RANGE, *(low - 0.001 for low, high in ERROR_CODES if low <= top <= high))
    poses = (_pose(rest[:3]), _pose(rest[3:6])) if len(rest) > 3 else (None, None)
    return _Laser(Scan(ranges, start, step, 0.0, limit), _time(words), *poses)


class CarmenLog(Recording):
    format = "CARMEN log"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._settings: dict[str, float] = {}
        firsts = self._survey()
        self._kinds: dict[str, tuple[str, Pose]] = {}
        """By message name: its stream, and the robot's pose relative to the pose that the message gives."""
        for side, kinds in MESSAGES.items():
            if kind := next((kind for kind in kinds if kind in firsts), None):
                self._add_stream(side, kind, firsts[kind])
        if not self.streams:
            cause = f"{path}: a CARMEN log with no whole FLASER, RLASER, ROBOTLASER or RAWLASER line"
            raise GridfuseError("\n".join([cause, *self.notes]))

    def _survey(self) -> dict[str, _Laser]:
        firsts: dict[str, _Laser] = {}
        for number, words in self._lines():
            try:
                if words[0] == "PARAM":
                    self._settings[words[1].lower()] = _number(words[2])
                elif words[0] not in firsts and any(words[0] in kinds for kinds in MESSAGES.values()):
                    firsts[words[0]] = _laser(words, None)
                elif words[0] in ("LASER3", "LASER4", "RAWLASER3", "RAWLASER4"):
                    self.note(f"{self.path}: {words[0]} is not read, as the log does not say where it points")
            except (ValueError, IndexError):
                continue  # a setting that is not a number, or a line that `sweeps` will report
            self.has_poses |= words[0] == "ODOM"
            if number > SURVEYED_LINES and firsts:
                break
        return firsts

    def _add_stream(self, side: str, kind: str, first: _Laser) -> None:
        ahead, aside, turn = (
            self._settings.get(f"robot_{side}laser_{key}offset", 0.0) for key in ("", "side_", "angular_")
        )
        rear = side == "rear"
        mount = from_rpy((-abs(ahead) if rear else ahead, aside, 0.0), yaw=turn or math.pi * rear)
        to_robot = np.eye(4)
        if first.laser_pose is not None and first.robot_pose is not None:
            self.has_poses = True
            offset = inverse(first.robot_pose) @ first.laser_pose
            # Older logs write the robot's pose twice. In corrected logs the two poses are unrelated.
            if not np.allclose(offset, np.eye(4), atol=1e-4) and not (kind == "RLASER" and offset[0, 0] > 0):
                mount = offset if math.hypot(*offset[:2, 3]) < 2 and not ahead else mount
                to_robot = inverse(mount)
        self._kinds[kind] = side, to_robot
        self.streams.append(Stream(side, mount=mount, kind=kind))

    def _lines(self) -> Iterator[tuple[int, list[str]]]:
        number = 0
        with _open(self.path) as file:
            try:
                for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                    if words := line.split():
                        yield number, [words[0].upper(), *words[1:]]
            except UNPACK_ERRORS as error:
                self.note(f"{self.path}: truncated or corrupt; reading stopped after line {number} ({error})")

    def _odometry(self) -> Iterator[tuple[float, Pose]]:
        for _, words in self._lines():
            if words[0] == "ODOM" and len(words) == 10:
                try:
                    yield _time(words), _pose(words[1:4])
                except ValueError:
                    continue

    def sweeps(self, streams: Collection[str], with_poses: bool) -> Iterator[Sweep]:
        odometry, counts = Timeline(self._odometry), dict.fromkeys(streams, -1)
        broken, unplaced = Tally(self.notes), Tally(self.notes)
        for number, words in self._lines():
            side, to_robot = self._kinds.get(words[0], ("", np.eye(4)))
            if side not in counts:
                continue
            counts[side] += 1
            try:
                laser = _laser(words, self._settings.get(f"robot_{side}_laser_max"))
            except (ValueError, IndexError):
                broken.add(f"{self.path}: line {number}: this {words[0]} line is truncated or corrupt, and is left out")
                continue
            pose = None
            if with_poses and self.has_poses:
                pose = odometry.at(laser.time) if laser.laser_pose is None else laser.laser_pose @ to_robot
                if pose is None:
                    unplaced.add(f"{self.path}: line {number}: no ODOM near this scan's time, so it is left out")
                    continue
            yield Sweep(side, counts[side], laser.time, laser.scan, pose)


def claims(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with _open(path) as file:
            return any(map(_SIGNATURE.match, islice(iter(lambda: file.readline(1024), ""), 50)))
    except UNPACK_ERRORS:
        return bool({".clf", ".log"} & set(path.suffixes))  # cut in its first compressed block, as reading will say


read = CarmenLog
