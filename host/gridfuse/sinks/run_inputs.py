"""The part of run.mcap that a replay needs: the rig, and every frame exactly as it went in."""

from __future__ import annotations

import base64
import json
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gridfuse_codegen.rig import Rig

from ..readings import Frame, Scan
from . import camera_messages, ros_messages
from .run_images import TF_STATIC, RunImages

RIG_TOPIC = "/gridfuse/rig"
FRAME_TOPIC = "/gridfuse/frame"
POINTS_TOPIC = "/gridfuse/points_"
"""Followed by the sensor's number."""
FRAME_FIELDS = ("time", "pose", "reading_poses", "reading_times", "motion", "silent")
_TEXT, _CLOUD = "std_msgs/String", "sensor_msgs/PointCloud2"


class RunInputs:
    """Holds each frame from when the source gives it until its scene is written, on another thread."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self._waiting: deque[tuple[int, Frame]] = deque()
        self._images = RunImages(rig.cameras)
        self._started = False

    def noted(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for number, frame in enumerate(frames):
            self._waiting.append((number, frame))
            yield frame

    def messages(self, frame_number: int, stamp: ros_messages.Stamp) -> Iterator[tuple[str, str, bytes]]:
        """Topic, type and content. A frame's own message comes after its clouds, so one that is there is whole."""
        number, frame = self._waiting.popleft()
        while number < frame_number:  # lost on the link
            number, frame = self._waiting.popleft()
        if not self._started:
            self._started = True
            yield RIG_TOPIC, _TEXT, ros_messages.text(json.dumps(self.rig.to_dict()))
            if self.rig.cameras:
                yield TF_STATIC, "tf2_msgs/TFMessage", camera_messages.optical_frames(stamp, self.rig.cameras)
        readings: dict[str, Any] = {}
        for name, reading in frame.readings.items():
            if isinstance(reading, Scan):
                readings[name] = vars(reading) | {"ranges": _packed(reading.ranges)}
                continue
            with np.errstate(over="ignore"):
                points = np.ascontiguousarray(reading, "<f4")
            points, sensor = points if points.size else points.reshape(0, 3), self.rig.sensor_number(name)
            readings[name] = {"topic": f"{POINTS_TOPIC}{sensor}", "shape": points.shape}
            yield readings[name]["topic"], _CLOUD, ros_messages.point_cloud(stamp, sensor, points)
        content = {key: value for key, value in vars(frame).items() if key in FRAME_FIELDS} | {"readings": readings}
        if frame.images:
            yield from self._images.messages(frame, stamp, content.setdefault("images", {}))
        yield FRAME_TOPIC, _TEXT, ros_messages.text(json.dumps(content, default=_plain))


def _packed(ranges: Any) -> dict[str, Any]:
    """A LaserScan would round a scan's angles, and has no layers."""
    array = np.asarray(ranges)
    array = array.astype("<f4" if array.dtype == np.float32 else "<f8")
    return {"type": array.dtype.str, "shape": array.shape, "base64": base64.b64encode(array.tobytes()).decode()}


def _plain(value: Any) -> Any:
    return dict(value) if hasattr(value, "items") else np.asarray(value).tolist()
