"""trajectory.txt, status.jsonl and summary.json, for any method of localisation."""

from __future__ import annotations

import json
import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from ..ego_motion import heading_of
from ..interrupts import StopRequest
from ..readings import Pose
from ..sinks import summary_json
from ..sources.base import Source
from ..sources.transforms import to_quaternion
from .fixes import Fix, Method

TRAJECTORY, STATUS = "trajectory.txt", "status.jsonl"
FILES = (TRAJECTORY, STATUS, summary_json.FILE)


@dataclass
class Stretch:
    """Consecutive frames with one status."""

    status: str
    first: int
    last: int


@dataclass
class Report:
    input: str
    map: str
    files: list[str]
    frames: int = 0
    statuses: dict[str, int] = field(default_factory=Counter)
    """How many frames had each."""
    stretches: list[Stretch] = field(default_factory=list)
    signal: int | None = None
    """The one that ended the run early."""
    error: str | None = None
    seconds: float = 0.0
    settings: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def count(self, fix: Fix) -> None:
        if not self.stretches or self.stretches[-1].status != fix.status:
            self.stretches.append(Stretch(fix.status, self.frames, self.frames))
        self.stretches[-1].last = self.frames
        self.statuses[fix.status] += 1
        self.frames += 1


def record(
    source: Source,
    method: Method,
    folder: Path,
    report: Report,
    frames: int | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> None:
    """Localises every frame and fills in `report`. After a failure, the files hold the frames before it."""
    # `run --poses` takes a file's poses for the first sensor's.
    mount = np.array(source.rig.sensors[0].mount)
    expected, began = min(filter(None, (frames, source.frame_count)), default=None), time.perf_counter()
    try:
        with (
            StopRequest() as stop,
            (folder / TRAJECTORY).open("w", encoding="utf-8", buffering=1) as trajectory,
            (folder / STATUS).open("w", encoding="utf-8", buffering=1) as status,
        ):
            trajectory.write("# timestamp tx ty tz qx qy qz qw\n")
            for frame in islice(source.frames(), frames):
                fix = method.step_frame(frame)
                stop.patience = 1  # so that a signal does not fall between the two files
                status.write(json.dumps(_status_line(report.frames, fix)) + "\n")
                if fix.pose is not None:
                    trajectory.write(tum_line(fix.time, fix.pose @ mount))
                report.count(fix)
                stop.patience = 0
                if progress:
                    progress(report.frames, expected)
                if stop.signal:
                    raise KeyboardInterrupt
    except KeyboardInterrupt:
        report.signal = stop.signal or signal.SIGINT
    except Exception as error:
        report.error = str(error)
        raise
    finally:
        report.seconds = round(time.perf_counter() - began, 3)
        report.settings, report.statuses = dict(method.settings), dict(report.statuses)
        report.notes += [*source.notes, *method.notes]
        summary_json.save(folder, asdict(report))
    method.finish(folder)


def tum_line(seconds: float, pose: Pose) -> str:
    position, quaternion = (f"{metres:.4f}" for metres in pose[:3, 3]), (f"{part:.8f}" for part in to_quaternion(pose))
    return " ".join([f"{seconds:.6f}", *position, *quaternion]) + "\n"


def _status_line(number: int, fix: Fix) -> dict[str, object]:
    pose = {} if fix.pose is None else {"x": fix.pose.item(0, 3), "y": fix.pose.item(1, 3), "yaw": heading_of(fix.pose)}
    figures = {name: round(value, 5) for name, value in {**pose, **fix.figures}.items()}
    return {"frame": number, "t": fix.time, "status": fix.status, **figures, **fix.details}
