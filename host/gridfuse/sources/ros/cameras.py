"""A bag's cameras: its image topics, each with its CameraInfo and its place in tf."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from gridfuse_codegen.calibration.intrinsics import Calibration, from_document
from gridfuse_codegen.errors import GridfuseError

from ...readings import Pose
from ..recording import CameraStream, Stream
from ..transforms import SENSOR_TO_OPTICAL
from .images import encoding_of, is_depth
from .messages import frame_name
from .storage import Topic
from .tf_tree import TfTree

IMAGE_TYPES = ("Image", "CompressedImage")


class BagCameras:
    def __init__(self, topics: Mapping[str, Topic], first: Callable[[str], Any], tree: TfTree) -> None:
        """`first` gives a topic's first message that can be decoded, or None."""
        self._topics, self._first, self._tree = topics, first, tree
        found = {name: first(name) for name, topic in topics.items() if topic.type in IMAGE_TYPES}
        self.streams = []
        # Of the topics of one camera, colour goes before grey, and what is compressed already before what is not.
        for name in sorted(found, key=lambda n: ("mono" in encoding_of(found[n]), topics[n].type == "Image", n)):
            if not is_depth(message := found[name]):
                frame = frame_name(message.header.frame_id) if message else ""
                camera = name.rpartition("/image")[0].strip("/") or name.strip("/")
                self.streams.append(CameraStream(name, camera[-128:], frame, topics[name].count, encoding_of(message)))

    @cached_property
    def _infos(self) -> dict[str, Any]:
        found = {name: self._first(name) for name, topic in self._topics.items() if topic.type == "CameraInfo"}
        return {name: info for name, info in found.items() if info}

    def calibration(self, stream: CameraStream, lidar: Stream) -> Calibration | None:
        """None for a further topic of a camera that has been given out."""
        if (name := self._info_for(stream)) is None:
            raise GridfuseError("it has no CameraInfo; give a rig with a [[camera]] table for it")
        if next(other for other in self.streams if self._info_for(other) == name) is not stream:
            return None
        info = self._infos[name]
        frame = frame_name(info.header.frame_id) or stream.frame_id
        # kitti2bag calls its rectified images image_raw.
        try:
            keys = from_document(_document(info), "rect" if stream.name.startswith("/kitti/") else stream.name).keys
        except ValueError as error:
            raise GridfuseError(f"{name}: {error}") from None
        mount = self._tree.mount(frame, lidar.frame_id) if self._tree.knows(frame) else None
        if mount is None:
            return Calibration(keys)
        # No camera for driving looks straight up: such a frame is the camera's body, as simulators name it.
        upright = (mount if lidar.mount is None else lidar.mount @ mount)[2, 2] > 0.8 and "optical" not in frame
        return Calibration(keys, (mount if upright else mount @ SENSOR_TO_OPTICAL) @ self._baseline(name))

    def _info_for(self, stream: CameraStream) -> str | None:
        """The one in the nearest namespace above the images, or else the only one of their frame."""
        space = stream.name
        while "/" in space:
            space = space.rpartition("/")[0]
            beside = [name for name in self._infos if name.rpartition("/")[0] == space]
            if len(beside) == 1 and (space or self._frame(beside[0]) == stream.frame_id or self._is_at_top(stream)):
                return beside[0]
        alike = [name for name in self._infos if self._frame(name) == stream.frame_id]
        return alike[0] if len(alike) == 1 else None

    def _is_at_top(self, stream: CameraStream) -> bool:
        return "/" not in stream.name.removesuffix("/compressed").strip("/")

    def _frame(self, info_topic: str) -> str:
        return frame_name(self._infos[info_topic].header.frame_id)

    def _baseline(self, name: str) -> Pose:
        """The second camera of a stereo pair may name the first one's frame, and say in P how far it is from it."""
        shift, projection = np.eye(4), _document(self._infos[name])["p"]
        if projection[0] and sum(self._frame(other) == self._frame(name) for other in self._infos) > 1:
            shift[1, 3] = projection[3] / projection[0]
        return shift


def _document(info: Any) -> dict[str, Any]:
    """ROS 1 names its matrices in upper case."""
    return {key.lower(): v.tolist() if isinstance(v, np.ndarray) else v for key, v in asdict(info).items()}
