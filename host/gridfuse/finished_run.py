"""Reads the scenes of a run back from its run.mcap, as exactly as pictures need them."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.typesys import Stores, get_typestore

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.documents import parse_json
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.records import CLASSES
from gridfuse_codegen.rig import Rig

from .edge_data import DYNAMIC_CELL_DTYPE
from .ego_motion import heading_of
from .results import Alert, FilteredGrid, Grid, Prediction, Remote, Risk, Scene, TrackedObject
from .seekable_mcap import SeekableMcap
from .sinks import ros_topics as topics
from .sinks.output_folder import unfinished_runs
from .sinks.ros_messages import DYNAMIC_POINT
from .sinks.run_images import image_topic
from .sinks.run_inputs import FRAME_TOPIC, RIG_TOPIC
from .sinks.run_mcap import FILE
from .sinks.summary_json import earlier_summary
from .sources import run_file
from .sources.ros.messages import UNDECODABLE, pose_of, stamp_of
from .sources.ros.storage import Damage, Message

_NO_SPREAD = ((0.0, 0.0), (0.0, 0.0))


class FinishedRun:
    """`path` is a run's folder or its run.mcap. A folder with no result may hold what a killed run left."""

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        self.path = path / FILE if path.is_dir() else path
        if not self.path.exists() and (left := unfinished_runs(path)):
            self.path = left[-1]
        if not self.path.exists() or not run_file.claims(self.path):
            raise GridfuseError(f"{path}: not a run of gridfuse; name the --out folder of a run, or its {FILE}")
        self._file = SeekableMcap(self.path)
        self._store = get_typestore(Stores.ROS2_HUMBLE)
        self._chunk = lru_cache(2)(lambda place: list(_frames(self._file.chunk(place))))
        self.summary = earlier_summary(self.path.parent) if self.path.name == FILE else {}
        if not self._file.has_summary:
            self.notes.append(f"{self.path}: the run did not finish; this is what it had written")

    @cached_property
    def rig(self) -> Rig | None:
        table = self.summary.get("rig")
        if table is None and RIG_TOPIC in self._file.topics:
            table = self._json(next(self._file.messages([RIG_TOPIC])).data)
        return None if table is None else Rig.from_dict(table, origin=f"the rig of {self.path}")

    @property
    def cameras(self) -> list[Camera]:
        """Those of which it kept pictures."""
        cameras = enumerate(self.rig.cameras if self.rig else ())
        return [camera for number, camera in cameras if image_topic(number) in self._file.topics]

    def scenes(self) -> Iterator[Scene]:
        """Those that have a grid."""
        number = 0
        try:
            for messages in _frames(self._file.in_file_order()):
                yield self._decoded(messages)
                number += 1
        except (Damage, *UNDECODABLE) as damage:
            self.notes.append(f"{self.path}: truncated or corrupt after {number} frames: {damage}")

    @property
    def times(self) -> NDArray[np.float64]:
        """Of each of `scenes`, without reading them."""
        return np.asarray(np.divide(self._index[0], 1e9))

    def scene(self, number: int) -> Scene:
        """One of `scenes`. Only its own chunk of the file is read."""
        places = self._index[1]
        try:
            return self._decoded(self._chunk(places[number])[number - bisect_left(places, places[number])])
        except (Damage, IndexError, OSError, *UNDECODABLE) as damage:
            raise GridfuseError(f"{self.path}: frame {number} is corrupt, or the file has changed: {damage}") from None

    @cached_property
    def _index(self) -> tuple[Sequence[int], Sequence[int]]:
        return self._file.index(topics.GRID)

    def _decoded(self, messages: Mapping[str, bytes]) -> Scene:
        parts: dict[str, Any] = {
            topic: self._store.deserialize_cdr(messages[topic], kind.replace("/", "/msg/"))
            for topic, kind in topics.TYPES.items()
            if topic in messages
        }
        if FRAME_TOPIC in messages:
            parts[FRAME_TOPIC] = run_file.images_of(messages[FRAME_TOPIC], messages)
            return replace(_scene(parts), silent=tuple(self._json(messages[FRAME_TOPIC]).get("silent", ())))
        return _scene(parts)

    def _json(self, message: bytes) -> Any:
        return parse_json(self._store.deserialize_cdr(message, "std_msgs/msg/String").data)  # type: ignore[attr-defined]


def _frames(messages: Iterable[Message]) -> Iterator[dict[str, bytes]]:
    """The messages of each frame that has a grid, by topic."""
    frame: dict[str, bytes] = {}
    for message in messages:
        if message.topic == topics.TF:
            if topics.GRID in frame:
                yield frame
            frame = {}
        frame[message.topic] = message.data
    if topics.GRID in frame:
        yield frame


def _scene(parts: Mapping[str, Any]) -> Scene:
    vehicle, info = parts[topics.TF].transforms[0], parts[topics.GRID].info

    def percentages(topic: str) -> Any:
        return parts[topic].data.reshape(info.height, info.width)

    cells = percentages(topics.GRID)
    origin = info.origin.position.x, info.origin.position.y
    grid = Grid((cells - 50) * (cells >= 0), origin, round(info.resolution, 6), log_odds_step=0.04)
    filtered = None
    if topics.DYNAMIC in parts:
        static, empty = (
            (percentages(t) * np.int16(255) // 100).astype(np.uint8) for t in (topics.STATIC, topics.EMPTY)
        )
        filtered = FilteredGrid(static, empty, _dynamic_cells(parts[topics.DYNAMIC]))
    objects = _objects(parts[topics.OBJECTS].markers) if topics.OBJECTS in parts else ()
    risk = _risk(parts[topics.RISK].status[0]) if topics.RISK in parts else None
    pose = pose_of(vehicle.transform.translation, vehicle.transform.rotation)
    return Scene(stamp_of(vehicle.header), pose, grid, objects, filtered, risk, images=parts.get(FRAME_TOPIC, {}))


def _dynamic_cells(cloud: Any) -> Any:
    points = np.frombuffer(cloud.data, DYNAMIC_POINT)
    cells = np.zeros(len(points), DYNAMIC_CELL_DTYPE)
    cells["cell"], cells["object_id"] = points["cell"], points["object_id"]
    for name, field, scale in (("vx_cm_s", "vx", 100), ("vy_cm_s", "vy", 100), ("mass", "probability", 255)):
        cells[name] = np.rint(points[field] * scale)
    return cells


def _objects(markers: list[Any]) -> tuple[TrackedObject, ...]:
    classes = {marker.id: _probabilities(marker.text) for marker in markers if marker.ns == "class"}

    labels = {marker.id: marker.text.split() for marker in markers if marker.ns == "id"}
    ways: dict[int, list[Prediction]] = {}
    for line in (marker for marker in markers if marker.ns == "prediction"):
        about, path = parse_json(line.text), tuple((point.x, point.y) for point in line.points[1:])
        way = Prediction(about["probability"], about["manoeuvre"], tuple(about["lanes"]), path)
        ways.setdefault(about["id"], []).append(way)

    def thing(box: Any, arrow: Any) -> TrackedObject:
        yaw, course = (heading_of(pose_of(m.pose.position, m.pose.orientation)) for m in (box, arrow))
        velocity = arrow.scale.x * math.cos(course), arrow.scale.x * math.sin(course)
        place, size = (box.pose.position.x, box.pose.position.y), (box.scale.x, box.scale.y)
        label = labels.get(box.id, ())
        remote = Remote(int(label[2]), label[1], 0.0) if len(label) == 3 else None
        bare = TrackedObject(box.id, *place, *velocity, *size, yaw, 0.0, 1.0, _NO_SPREAD, _NO_SPREAD, remote=remote)
        return replace(bare, probabilities=classes.get(box.id, ()), predictions=tuple(ways.get(box.id, ())))

    return tuple(map(thing, *([marker for marker in markers if marker.ns == space] for space in ("box", "velocity"))))


def _probabilities(text: str) -> tuple[float, ...]:
    """A marker has only the likeliest class, so the others share the rest."""
    name, percent = text.removesuffix("%").split()
    share = int(percent) / 100
    return tuple(share if kind == name else (1 - share) / (len(CLASSES) - 1) for kind in CLASSES)


def _risk(status: Any) -> Risk | None:
    if not status.values:
        return None
    *probability, seconds, seen_for = (float(entry.value) for entry in status.values)
    return Risk(tuple(probability), None if math.isinf(seconds) else seconds, Alert(status.level), seen_for)
