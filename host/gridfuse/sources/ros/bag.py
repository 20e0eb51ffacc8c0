"""A ROS 1 or ROS 2 bag as a recording: its LIDAR topics, placed by tf or odometry."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gridfuse_codegen.calibration.intrinsics import Calibration
from gridfuse_codegen.errors import GridfuseError

from ...readings import Image, Pose
from ..recording import CameraStream, NoLidar, Recording, Stream, Sweep, Tally
from ..timeline import SLACK, PoseBuffer
from ..transforms import from_rpy, inverse, to_rpy
from .cameras import BagCameras
from .files import BagFiles, time_of
from .messages import (
    LIDAR_TYPES,
    TF_TYPES,
    VELODYNE_TYPE,
    Measured,
    frame_name,
    pose_of,
    stamp_of,
)
from .tf_tree import TfTree

SURVEY_SECONDS = (2, 15)
"""How much of the start is read for the frames: at least, and at most while a topic has not appeared."""
PATIENCE_SECONDS = 2
"""How long a sweep waits for the transforms of its time."""
MAX_WAITING = 256
OTHER_LIDARS = {"PandarScan": "Hesai's", "PacketMsg": "Ouster's", "CustomMsg": "Livox's", "NebulaPackets": "Nebula's"}


class Bag(Recording):
    format = "ROS bag"

    def __init__(self, files: BagFiles) -> None:
        super().__init__(files.path)
        self._files, self._topics = files, files.topics
        self.notes, self.contents = files.notes, files.contents
        lidars = self._files.of_type([*LIDAR_TYPES, VELODYNE_TYPE])
        if not lidars:
            raise self._no_lidar()
        self._readers: dict[str, Callable[[Any], Measured]] = {}
        self._tf_topics = self._files.of_type(TF_TYPES)
        self._tree = TfTree()
        self._frames: dict[str, str] = {}
        self._odometry: str | None = None
        self._odometry_to_body = np.eye(4)
        self._choose_poses(lidars, self._survey(lidars))

    def _no_lidar(self) -> GridfuseError:
        lines = [
            f"{self.path}: has no {', '.join(LIDAR_TYPES)} or {VELODYNE_TYPE} messages; it holds {self._files.listed}"
        ]
        for name in self._files.of_type(OTHER_LIDARS):
            lines.append(
                f"{name} is {OTHER_LIDARS[self._topics[name].type]} own format, which gridfuse does not decode; "
                "record the PointCloud2 topic of its driver"
            )
        return NoLidar("\n".join([*lines, *self.notes]), self.format, self.contents)

    def _stream(self, name: str, mount: Pose | None) -> Stream:
        kind, settings = self._topics[name].type, {}
        if kind == VELODYNE_TYPE:
            from .velodyne_scans import VelodyneScans

            try:
                scans = VelodyneScans(
                    lambda: (content for _, content in self._files.decoded([name]) if content is not None)
                )
            except GridfuseError as error:
                raise GridfuseError(f"{self.path}: {name}: {error}") from None
            self._readers[name], kind, settings = scans, scans.decoder.model, scans.settings
            self.notes += [f"{self.path}: {name}: {text}" for text in scans.decoder.notes]
        else:
            self._readers[name] = LIDAR_TYPES[kind]
        return Stream(name, self._frames[name], self._topics[name].count, mount, settings, kind=kind)

    def _survey(self, lidars: list[str]) -> dict[str, tuple[str, str]]:
        """Learns the tf tree and each LIDAR's frame. Returns each odometry topic's world and body frames."""
        odometry: dict[str, tuple[str, str]] = {}
        topics = [*lidars, *self._tf_topics, *self._files.of_type(["Odometry"])]
        awaited = {name: self._topics[name].count if _is_static(name) else 1 for name in topics}
        start = None
        for message, content in self._files.decoded(topics):
            if content is None:
                continue
            awaited[message.topic] -= 1
            if message.topic in lidars:
                self._frames.setdefault(message.topic, frame_name(content.header.frame_id))
                start = message.logged if start is None else start
            elif message.topic in self._tf_topics:
                add_transforms(self._tree, message.topic, content)
            else:
                odometry[message.topic] = frame_name(content.header.frame_id), frame_name(content.child_frame_id)
            seconds = 0 if start is None else (message.logged - start) / 1e9
            complete = max(awaited.values()) <= 0
            if seconds > SURVEY_SECONDS[not complete] or (complete and not self._tf_topics):
                break
        for name in lidars:
            if name not in self._frames:
                self._frames[name] = frame_name(late.header.frame_id) if (late := self._files.first(name)) else ""
        return odometry

    def _choose_poses(self, lidars: list[str], odometry: dict[str, tuple[str, str]]) -> None:
        tree = self._tree
        frame = max((self._frames[name] for name in lidars), key=lambda frame: len(tree.ancestry(frame)))
        self._world, self._body = tree.world_of(frame), tree.body_of(frame)
        # Odometry serves where tf has no world frame, or only one that may jump.
        choices = sorted(odometry, key=lambda name: ("odom" not in odometry[name][0], len(name), name))
        if choices and (not self._world or ("odom" not in self._world and "odom" in odometry[choices[0]][0])):
            self._world, self._odometry = None, choices[0]
            if len(choices) > 1:
                self.note(f"{self.path}: of the odometry topics {', '.join(choices)}, {choices[0]} is used")
            moved = odometry[choices[0]][1] or self._body
            if (link := tree.mount(self._body, moved)) is None:
                self.note(f"{self.path}: no tf from {moved} to {frame}; the rig's mount places the sensor")
                self._body = moved
            else:
                self._odometry_to_body = link
        self.has_poses = bool(self._world or self._odometry)
        world = self._world or (odometry[self._odometry][0] if self._odometry else "")
        self.poses_drift = world.rpartition("/")[2].lower() not in ("map", "earth", "utm", "enu")
        # Where a sensor hangs right under the world frame, the body is a level frame at its place.
        level = np.eye(4)
        if self._world and self._body == frame and (first := tree.mount(frame, self._world)) is not None:
            level = from_rpy((0.0, 0.0, 0.0), *to_rpy(first)[:2])
        for name in lidars:
            frame = self._frames[name]
            mount = tree.mount(frame, self._body) if self.has_poses or tree.knows(frame) else None
            self.streams.append(self._stream(name, None if mount is None else level @ mount))

    def sweeps(self, streams: Collection[str], with_poses: bool) -> Iterator[Sweep]:
        placing = with_poses and self.has_poses
        pose_topics = [] if not placing else [self._odometry] if self._odometry else self._tf_topics
        tree, odometry = self._tree.rewound(), PoseBuffer()
        counts, waiting = dict.fromkeys(streams, -1), deque[tuple[int, Sweep]]()
        broken, unplaced = Tally(self.notes), Tally(self.notes)

        def ready(now: float) -> Iterator[Sweep]:
            while waiting:
                logged, sweep = waiting[0]
                overdue = now - logged > PATIENCE_SECONDS * 1e9 or len(waiting) > MAX_WAITING
                pose = self._body_pose(sweep, tree, odometry, SLACK if overdue else 0.0) if placing else None
                if placing and pose is None and not overdue:
                    return
                waiting.popleft()
                if placing and pose is None:
                    source = self._odometry or f"tf from {self._world}"
                    unplaced.add(
                        f"{self.path}: no {source} near {sweep.stream} at {sweep.time:.3f} s, which is left out"
                    )
                else:
                    yield replace(sweep, pose=pose)

        for message, content in self._files.decoded([*streams, *pose_topics]):
            topic = message.topic
            if topic in counts:
                counts[topic] += 1
            try:
                if content is None:
                    raise ValueError("it cannot be decoded")
                if topic in counts:
                    reading, layers, time = self._readers[topic](content)
                    sweep = Sweep(topic, counts[topic], time or time_of(message, content), reading, None, layers)
                    waiting.append((message.logged, sweep))
                elif topic == self._odometry:
                    pose = content.pose.pose
                    odometry.add(time_of(message, content), pose_of(pose.position, pose.orientation))
                else:
                    add_transforms(tree, topic, content)
            except ValueError as error:
                broken.add(f"{self.path}: the {topic} message at {message.logged / 1e9:.3f} s is left out: {error}")
            yield from ready(message.logged)
        yield from ready(np.inf)

    @cached_property
    def _cameras(self) -> BagCameras:
        return BagCameras(self._topics, self._files.first, self._tree)

    def cameras(self) -> list[CameraStream]:
        return self._cameras.streams

    def calibration(self, camera: CameraStream, lidar: Stream) -> Calibration | None:
        return self._cameras.calibration(camera, lidar)

    def images(self, camera: str, rate_hz: float) -> Iterator[Image]:
        return (image for _, image in self._files.images(camera))

    def _body_pose(self, sweep: Sweep, tree: TfTree, odometry: PoseBuffer, slack: float) -> Pose | None:
        time = (sweep.time or 0.0) + self.time_offsets.get(sweep.stream, 0.0)
        stream = next(stream for stream in self.streams if stream.name == sweep.stream)
        if self._world is None:
            pose = odometry.at(time, slack)
            return None if pose is None else pose @ self._odometry_to_body
        if stream.mount is None or self._world not in tree.ancestry(stream.frame_id):
            return tree.pose(self._body, self._world, self._body, time, slack)
        # By way of the sensor, so that one that tilts or turns on the vehicle is still put in its place.
        pose = tree.pose(stream.frame_id, self._world, self._body, time, slack)
        return None if pose is None else pose @ inverse(stream.mount)


def _is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


def add_transforms(tree: TfTree, topic: str, content: Any) -> None:
    for stamped in content.transforms:
        try:
            pose = pose_of(stamped.transform.translation, stamped.transform.rotation)
        except ValueError:
            continue  # as tf itself does; a scan that is left without a pose is reported
        time = None if _is_static(topic) else stamp_of(stamped.header)
        tree.add(frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id), pose, time)
