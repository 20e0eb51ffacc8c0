"""gridfuse's own run.mcap. Its frames are given back untouched, so the results are the same bytes."""

from __future__ import annotations

import base64
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gridfuse_codegen.documents import parse_json
from gridfuse_codegen.rig import Rig

from ..readings import Frame, Image, Reading, Scan
from ..sinks.run_images import image_topic
from ..sinks.run_inputs import FRAME_FIELDS, FRAME_TOPIC, RIG_TOPIC
from .base import FrameSeries
from .binding import bind
from .cameras.matching import fitted
from .cameras.pictures import packed_image
from .cameras.recorded import RecordedImages
from .formats import head_of
from .recording import CameraStream, NoLidar, Recording, Stream, Sweep
from .ros.storage import Damage
from .ros2 import MCAP_MAGIC


class RunFile(Recording):
    format = "gridfuse run"

    def __init__(self, path: Path) -> None:
        from .ros.mcap_file import McapFile

        super().__init__(path)
        self._file = McapFile(path)
        self.contents = {name: f"{topic.count} × {topic.type}" for name, topic in self._file.topics.items()}
        self.has_poses = True
        if not (self._file.has_summary or self._file.damage):
            self.note(f"{path}: the run did not finish; this is what it had written")
        try:
            table = next(_json(m.data) for m in self._file.in_file_order() if m.topic == RIG_TOPIC)
            count = self._file.topics[FRAME_TOPIC].count
        except (StopIteration, KeyError, ValueError, Damage):
            cause = (
                f"it is truncated or corrupt: {self._file.damage}"
                if self._file.damage
                else "it ran with --no-inputs, or live without --inputs"
            )
            message = f"{path}: this run of gridfuse holds no scans to replay, as {cause}"
            raise NoLidar(message, self.format, self.contents) from None
        self.rig = Rig.from_dict(table, origin=f"the rig in {path}")
        self.streams = [Stream(s.name, count=count, mount=np.array(s.mount)) for s in self.rig.sensors]

    def frames(self) -> Iterator[Frame]:
        clouds: dict[str, bytes] = {}
        try:
            for message in self._file.in_file_order():
                if message.topic == FRAME_TOPIC:
                    yield _frame(_json(message.data), clouds)
                else:
                    clouds[message.topic] = message.data
        except (Damage, ValueError, KeyError, TypeError) as damage:
            self.note(f"{self.path}: truncated or corrupt: {damage}")

    def sweeps(self, streams: Collection[str], with_poses: bool) -> Iterator[Sweep]:
        counts = dict.fromkeys(streams, -1)
        for frame in self.frames():
            for name in filter(counts.__contains__, frame.readings):
                counts[name] += 1
                pose = frame.reading_poses.get(name, frame.pose) if with_poses else None
                yield Sweep(name, counts[name], frame.time, frame.readings[name], pose)

    def cameras(self) -> list[CameraStream]:
        named = enumerate(self.rig.cameras if self.rig else ())
        topics = {camera.name: self._file.topics.get(image_topic(number)) for number, camera in named}
        return [CameraStream(name, name, count=topic.count) for name, topic in topics.items() if topic]

    def images(self, camera: str, rate_hz: float) -> Iterator[Image]:
        return (frame.images[camera] for frame in self.frames() if camera in frame.images)


class Rerun(FrameSeries):
    """A run's frames as a Source, under its own rig or another."""

    def __init__(self, file: RunFile, rig: Rig) -> None:
        self._file, self.path, self.rig, self.notes = file, file.path, rig, file.notes
        self.frame_count = file.streams[0].count
        self._names = {stream.name: name for name, stream in bind(rig, file).items()}
        stored = {stream.name for stream in file.cameras()}
        self._kept = [camera for camera in rig.cameras if camera.name in stored and (camera.live or not camera.source)]
        others = [camera for camera in rig.cameras if camera not in self._kept]
        self._images = RecordedImages(file, rig, others, self.frame_count)

    def frames(self) -> Iterator[Frame]:
        return self._images.added_to(map(self._renamed, self._file.frames()))

    def _renamed(self, frame: Frame) -> Frame:
        by_sensor = {key: value for key, value in vars(frame).items() if isinstance(value, dict)}
        renamed: dict[str, Any] = {
            key: {self._names[name]: entry for name, entry in table.items() if name in self._names}
            for key, table in by_sensor.items()
        }
        renamed["images"] = {c.name: fitted(c, frame.images[c.name]) for c in self._kept if c.name in frame.images}
        return replace(frame, **renamed)


def images_of(frame_message: bytes, latest: Mapping[str, bytes]) -> dict[str, Image]:
    """The images of a frame, given its message on FRAME_TOPIC and the latest message of every other topic."""
    return _images(_json(frame_message), latest)


def _images(content: dict[str, Any], latest: Mapping[str, bytes]) -> dict[str, Image]:
    def image(entry: dict[str, Any]) -> Image:
        picture = latest[entry["topic"]][-entry["bytes"] :]  # a CompressedImage ends with it
        origin = f"the image of {entry['topic']} at {entry['time']:.3f} s"
        return replace(
            packed_image(entry["time"], lambda: picture, origin), pose=entry["pose"] and np.array(entry["pose"])
        )

    return {name: image(entry) for name, entry in content.get("images", {}).items()}


def _json(message: bytes) -> Any:
    """A std_msgs/String is eight bytes, its text and a NUL."""
    return parse_json(message[8:].rstrip(b"\0"))


def _frame(content: dict[str, Any], clouds: Mapping[str, bytes]) -> Frame:
    fields = {key: content[key] for key in FRAME_FIELDS if key in content}
    fields["pose"] = fields["pose"] and np.array(fields["pose"], np.float64)
    fields["reading_poses"] = {name: np.array(pose, np.float64) for name, pose in fields["reading_poses"].items()}
    fields["motion"] = fields["motion"] and tuple(fields["motion"])
    fields["images"] = _images(content, clouds)
    return Frame({name: _reading(entry, clouds) for name, entry in content["readings"].items()}, **fields)


def _reading(entry: dict[str, Any], clouds: Mapping[str, bytes]) -> Reading:
    if "topic" in entry:
        # A PointCloud2 ends with its points and one flag.
        message, (count, width) = clouds[entry["topic"]], entry["shape"]
        return np.ndarray((count, width), "<f4", message, len(message) - 1 - 4 * count * width)
    packed = entry.pop("ranges")
    ranges = np.frombuffer(base64.b64decode(packed["base64"]), packed["type"]).reshape(packed["shape"])
    return Scan(ranges, **entry)


def claims(path: Path) -> bool:
    head = head_of(path, 64)
    return head.startswith(MCAP_MAGIC) and b"gridfuse " in head


read = RunFile
