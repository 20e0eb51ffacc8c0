"""Where a run's poses come from."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

KEYWORDS = ("auto", "lidar", "lidar3d", "recorded", "standing")
POSE_FRAMES = ("sensor", "vehicle", "camera")
Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Poses:
    """The source of the vehicle's motion, with what a file of it needs."""

    source: Place = "auto"
    """A pose file, an NMEA log, a CAN log, or one of `KEYWORDS`. "auto" is the recording's own, else "lidar"."""
    frame: str | None = None
    """Whose poses the file holds. The default is the first sensor's for a pose file, and the vehicle's for a log."""
    time_offset: float | str | None = None
    """Seconds to add to the file's times, or "start" if it starts with the first scan."""
    dbc: Place | None = None
    """For a CAN log. The default is the only DBC file beside it."""
    speed_signals: Sequence[str] = ()
    """Signals of a CAN log whose mean is the speed, each as [-][MESSAGE.]SIGNAL[:UNIT]. The default is to search."""
    yaw_signal: str | None = None

    @property
    def keyword(self) -> str | None:
        """None for a file. A `Path` is always a file."""
        return self.source.lower() if isinstance(self.source, str) and self.source.lower() in KEYWORDS else None

    @property
    def file(self) -> Path | None:
        return None if self.keyword else Path(self.source)

    @property
    def has_can_options(self) -> bool:
        return bool(self.dbc or self.speed_signals or self.yaw_signal)


def chosen(poses: Poses | Place | None, frame: str | None = None) -> Poses:
    """Checked, with `frame` in lower case and `time_offset` as a number where it is one."""
    choice = poses if isinstance(poses, Poses) else Poses("auto" if poses is None else poses)
    if not isinstance(choice.source, str | os.PathLike):
        raise GridfuseError(f"poses are a file, or {', '.join(KEYWORDS)}; give your own matrices to `Tracker.step`")
    frame = (frame or choice.frame or "").lower() or None
    if frame not in (*POSE_FRAMES, None):
        raise GridfuseError(f"--poses-frame is {frame!r}; choose from {', '.join(POSE_FRAMES)}")
    if choice.file and not choice.file.exists():
        raise GridfuseError(f"{choice.file}: No such file or directory; --poses takes a file, or {', '.join(KEYWORDS)}")
    if choice.keyword and (choice.has_can_options or choice.time_offset is not None):
        raise GridfuseError("--poses-offset, --dbc and the signals describe a file: name it with --poses FILE")
    signals = [choice.speed_signals] if isinstance(choice.speed_signals, str) else choice.speed_signals
    return replace(choice, frame=frame, time_offset=_offset(choice.time_offset), speed_signals=tuple(signals))


def _offset(given: float | str | None) -> float | str | None:
    if given is None or str(given).lower() == "start":
        return given and "start"
    try:
        if math.isfinite(seconds := float(given)):
            return seconds
    except ValueError:
        pass
    raise GridfuseError(f"--poses-offset is {given!r}; give seconds, such as -3600 or 0.25, or `start`")
