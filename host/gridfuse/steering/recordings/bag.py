"""A ROS bag's images and steering commands, which are matched on the recorder's clock: most commands have no stamp."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from gridfuse_codegen.errors import GridfuseError

from ...sources.recording import Tally
from ...sources.ros.cameras import BagCameras
from ...sources.ros.files import BagFiles
from ...sources.ros.tf_tree import TfTree
from .drive import Controls, Drive, Sample, Scale, Unit, unit_named

HOLD_SECONDS = 0.5
"""How long a command holds when no other follows."""
MIN_SPEED = 0.05
"""Below this, in m/s, a Twist tells no curvature."""
_UNITS: dict[str, Unit | None] = {
    "AckermannDriveStamped": "radians",
    "AckermannDrive": "radians",
    "Twist": "curvature",
    "TwistStamped": "curvature",
    "Float32": None,
    "Float64": None,
}


def steering_topics(files: BagFiles) -> list[str]:
    """Those of the most telling type. A plain number counts only if its name says that it steers."""
    named = [name for name in files.of_type(("Float32", "Float64")) if re.search("steer|curvature", name.lower())]
    ackermann = files.of_type(("AckermannDriveStamped", "AckermannDrive"))
    return ackermann or named or files.of_type(("Twist", "TwistStamped"))


class Commands:
    """The driver's curvature by time."""

    def __init__(self, files: BagFiles, controls: Controls) -> None:
        offered = files.of_type(_UNITS)
        self.topic = _chosen(files, controls.steering, steering_topics(files), offered, "steering", "--steering")
        unit = _UNITS[files.topics[self.topic].type] or unit_named(self.topic)
        scale, broken = Scale(controls, unit, files.notes, files.path), Tally(files.notes)
        commands = []
        for message, content in files.decoded([self.topic]):
            place = f"{files.path}: the {self.topic} message at {message.logged / 1e9:.3f} s"
            value = math.nan if content is None else _value(content, controls.unit or unit)
            if value is not None and not math.isfinite(value):
                broken.add(f"{place} has no number that can be read")
                value = None
            commands.append((message.logged / 1e9, None if value is None else scale.curvature(value, place)))
        commands.sort(key=lambda command: command[0])
        self._times, self._curvatures = [time for time, _ in commands], [curvature for _, curvature in commands]
        self.full_lock = scale.full_lock

    def at(self, logged: float) -> float | None:
        latest = bisect_right(self._times, logged) - 1
        return self._curvatures[latest] if latest >= 0 and logged - self._times[latest] <= HOLD_SECONDS else None


def read_bag(files: BagFiles, controls: Controls, steered: bool) -> Drive:
    """Unless it must be `steered`, a bag may do without one plain topic of steering."""
    streams = BagCameras(files.topics, files.first, TfTree()).streams
    best = list({stream.camera: stream.name for stream in reversed(streams)}.values())
    forward = [name for name in best if re.search("front|forward|cent(er|re)", name.lower())]
    topic = _chosen(files, controls.camera, forward or best, [s.name for s in streams], "images", "--camera")
    commands = Commands(files, controls) if steered or controls.steering or len(steering_topics(files)) == 1 else None

    def samples() -> Iterator[Sample]:
        return (Sample(image, commands.at(logged) if commands else None) for logged, image in files.images(topic))

    lock = commands.full_lock if commands else None
    return Drive(files.path.stem, "ROS bag", samples, files.topics[topic].count, lock, files.notes)


def _chosen(files: BagFiles, asked: str | None, likely: list[str], offered: list[str], what: str, option: str) -> str:
    found = [name for name in offered if name.strip("/") == asked.strip("/")] if asked else likely
    if len(found) == 1:
        return found[0]
    if not offered:
        instead = "; a network on a LIDAR needs --retina grid" * (option == "--camera")
        raise GridfuseError(f"{files.path}: has no {what} that gridfuse reads; it holds {files.listed}{instead}")
    cause = f"has no {what} on {asked}" if asked else f"no one topic is plainly the {what}"
    raise GridfuseError(f"{files.path}: {cause}; give {option} one of: {', '.join(offered[:30])}")


def _value(content: Any, unit: Unit) -> float | None:
    """None while the vehicle stands or backs."""
    command = getattr(content, "drive", None) or getattr(content, "twist", content)
    if hasattr(command, "steering_angle"):
        return None if command.speed < 0 else float(command.steering_angle)
    if not hasattr(command, "angular"):
        return float(command.data)
    if command.linear.x < MIN_SPEED:
        return None
    # Many model cars put their stick or wheel angle where a Twist has its yaw rate.
    return float(command.angular.z / (command.linear.x if unit == "curvature" else 1))
