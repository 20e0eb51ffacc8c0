"""run.mcap: every frame's fused and filtered grids, vehicle pose, objects and risk, as standard ROS 2 messages."""

from __future__ import annotations

import math
from pathlib import Path
from typing import IO, cast

import numpy as np
from mcap.writer import CompressionType, Writer

from gridfuse_codegen import __version__

from ..results import Scene
from . import camera_messages
from .ros_topics import RosTopics
from .run_images import TF_STATIC
from .run_inputs import RunInputs
from .sealed_file import SealedFile

FILE = "run.mcap"
CHUNK_BYTES, CHUNK_SECONDS = 1 << 20, 0.5
"""A chunk is written with the frame that takes it past either."""
_NEVER = "{sec: 2147483647, nsec: 4294967295}"
_LATCHED = (
    f"- {{history: 3, depth: 0, reliability: 1, durability: 1, deadline: {_NEVER}, lifespan: {_NEVER}, liveliness: 1, "
    f"liveliness_lease_duration: {_NEVER}, avoid_ros_namespace_conventions: false}}"
)
"""The profile that rosbag2 records for /tf_static, whose subscribers take no other."""


class McapSink:
    def __init__(self, folder: Path, inputs: RunInputs | None = None) -> None:
        self._inputs = inputs
        sensors = inputs.rig.sensors if inputs else ()
        self._topics = RosTopics(mounts=[np.array(sensor.mount) for sensor in sensors])
        # zstd takes over three times as long as lz4 on clouds, and saves only a fifth more.
        compression = CompressionType.ZSTD if all(sensor.planar for sensor in sensors) else CompressionType.LZ4
        self._file = SealedFile(folder / FILE)
        # Chunks are ended here, between frames, so that a cut file holds only whole ones.
        self._writer = Writer(cast(IO[bytes], self._file), chunk_size=1 << 62, compression=compression)
        self._writer.start(profile="ros2", library=f"gridfuse {__version__}")
        self._schemas, self._channels = dict[str, int](), dict[str, int]()
        self._unsaved_bytes, self._saved_at = 0, math.inf

    def write(self, frame_number: int, scene: Scene) -> None:
        time, messages = self._topics.nanoseconds(scene), list(self._topics.messages(scene))
        if self._inputs:
            messages += self._inputs.messages(frame_number, divmod(time, 10**9))
        for topic, kind, message in messages:
            self._writer.add_message(self._channel(topic, kind), time, message, time, frame_number % 2**32)
            self._unsaved_bytes += len(message)
        if self._unsaved_bytes > CHUNK_BYTES or abs(scene.time - self._saved_at) >= CHUNK_SECONDS:
            self._writer.flush()  # type: ignore[no-untyped-call]
            self._unsaved_bytes, self._saved_at = 0, scene.time

    def close(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]
        self._file.close()

    def _channel(self, topic: str, kind: str) -> int:
        if kind not in self._schemas:
            definition = camera_messages.definition(kind).encode()
            self._schemas[kind] = self._writer.register_schema(kind.replace("/", "/msg/"), "ros2msg", definition)
        if topic not in self._channels:
            metadata = {
                "offered_qos_profiles": _LATCHED if topic == TF_STATIC else ""
            }  # "" plays with rosbag2's default
            self._channels[topic] = self._writer.register_channel(topic, "cdr", self._schemas[kind], metadata)
        return self._channels[topic]
