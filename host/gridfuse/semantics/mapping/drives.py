"""The inputs of a map: how each is opened, what tells it from others, and where on the map it lies."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ...earth import Degrees, Georeference, east_north
from ...readings import Frame, Pose, Scan
from ...sources import open_source
from ...sources.base import Source
from ...sources.formats import open_recording
from ...sources.kitti import KittiDrive
from ...sources.live.address import is_live
from ...sources.motion import Poses, chosen, kind_of
from ...sources.motion.nmea import NmeaLog
from ...sources.recording import Recording
from ...sources.replay import Replay
from .pictures import open_pictures

MAX_STRETCH = 0.02
_TELLING_FRAMES = 3


@dataclass(frozen=True)
class OpenDrive:
    source: Source
    has_lidar: bool = True
    shares_its_frame: bool = True
    """False where the poses start from wherever the drive did, as odometry's do."""
    to_degrees: Callable[[float, float], Degrees] | None = None
    """The latitude and longitude of a place in the poses' frame, where they come from GPS."""
    limit: int | None = None

    def frames_in(self, earth: Georeference | None) -> Iterator[Frame]:
        frames = islice(self.source.frames(), self.limit)
        if earth is None or self.to_degrees is None:
            return frames
        return (self._shifted(frame, earth) for frame in frames)

    def _shifted(self, frame: Frame, earth: Georeference) -> Frame:
        def placed(pose: Pose) -> Pose:
            assert self.to_degrees
            degrees, pose = self.to_degrees(*pose[:2, 3].tolist()), pose.copy()
            if abs(Georeference(*degrees).stretch / earth.stretch - 1) > MAX_STRETCH:
                raise GridfuseError(
                    f"at latitude {degrees[0]:.3f} the drive is so far north or south of the map's origin, "
                    f"{earth.latitude:.3f}, that lengths would be over {MAX_STRETCH:.0%} off; start another map"
                )
            pose[:2, 3] = earth.to_world(*degrees)
            return pose

        return replace(
            frame,
            pose=None if frame.pose is None else placed(frame.pose),
            reading_poses={name: placed(pose) for name, pose in frame.reading_poses.items()},
            images={n: i if i.pose is None else replace(i, pose=placed(i.pose)) for n, i in frame.images.items()},
        )

    def fingerprint(self) -> str:
        """Of its length and first frames, so that a copy under another name is known for what it is."""
        digest = hashlib.sha256(str(self.source.frame_count).encode())
        for frame in islice(self.source.frames(), _TELLING_FRAMES):
            parts = [each.ranges if isinstance(each, Scan) else each for each in frame.readings.values()]
            for part in parts:
                digest.update(np.ascontiguousarray(part).tobytes())
            for image in frame.images.values():
                with suppress(GridfuseError):
                    digest.update(image.pixels().tobytes())
            if not any(map(np.size, parts)):  # drawn pictures may be alike on different roads
                digest.update(np.array(frame.pose, float).round(1).tobytes())
        return digest.hexdigest()[:24]


class Drive(Protocol):
    """Small enough to send to a worker, which opens it there."""

    @property
    def name(self) -> str: ...

    @property
    def recipe(self) -> str:
        """Changes with anything but its frames that changes its votes."""

    def open(self) -> OpenDrive: ...


@dataclass(frozen=True)
class SourceDrive:
    """An open source, whose poses are in the map's frame. Each call of its `frames` must start over."""

    source: Source
    has_lidar: bool = True
    name: str = "source"

    @property
    def recipe(self) -> str:
        return repr((self.source.rig, self.has_lidar))

    def open(self) -> OpenDrive:
        return OpenDrive(self.source, self.has_lidar)


@dataclass(frozen=True)
class RecordedDrive:
    path: Path
    rig: Rig | None = None
    poses: Poses = field(default_factory=Poses)
    topics: Sequence[str] = ()
    use_lidar: bool = True
    limit: int | None = None

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def recipe(self) -> str:
        written = self.poses.file and self.poses.file.stat().st_mtime_ns
        return repr((self, written))

    def open(self) -> OpenDrive:
        if is_live(self.path):
            raise GridfuseError("a map is made of recordings; record the drive with `gridfuse run --inputs` first")
        poses = chosen(self.poses)
        if pictures := open_pictures(self.path, self.rig, poses):
            recording, rig, poses = pictures
            source: Source = Replay(recording, rig, poses)
        else:
            recording, source = open_recording(self.path), open_source(self.path, self.rig, poses, topics=self.topics)
        if not source.rig.cameras:
            cause = "its rig has no camera, so nothing can be labelled; give a --rig with a [[camera]] table"
            raise GridfuseError("\n".join([f"{self.path}: {cause}", *source.notes]))
        to_degrees = _to_degrees(recording, poses)
        shares = bool(to_degrees) or _shares_its_frame(recording, poses)
        return OpenDrive(source, self.use_lidar and not pictures, shares, to_degrees, self.limit)


def _shares_its_frame(recording: Recording, poses: Poses) -> bool:
    if poses.file:
        return kind_of(poses.file) == "poses"
    tied = not recording.poses_drift if recording.has_poses else bool(recording.poses_file)
    return poses.keyword == "recorded" or (poses.keyword == "auto" and tied)


def _to_degrees(recording: Recording, poses: Poses) -> Callable[[float, float], Degrees] | None:
    if isinstance(recording, KittiDrive) and poses.keyword in ("auto", "recorded") and (start := recording.origin()):
        return Georeference(*start).to_degrees
    if not poses.file or kind_of(poses.file) != "nmea":
        return None
    origin = Georeference(*NmeaLog(poses.file, []).origin)

    def from_tangent_plane(x: float, y: float) -> Degrees:
        guess = goal = complex(x, y)
        for _ in range(4):  # the two projections differ by under 1 %, so each round gains two digits
            guess += goal - east_north(origin.to_degrees(guess.real, guess.imag), origin)
        return origin.to_degrees(guess.real, guess.imag)

    return from_tangent_plane
