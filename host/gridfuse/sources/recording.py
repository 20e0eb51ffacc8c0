"""What a format's reader offers. Binding, rig inference, pose files and frames are built on top, once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gridfuse_codegen.calibration.intrinsics import Calibration
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..readings import Image, Pose, Reading


@dataclass(frozen=True, eq=False)
class Stream:
    """One LIDAR of a recording."""

    name: str
    """Its topic, or the format's word for it."""
    frame_id: str = ""
    count: int | None = None
    mount: Pose | None = None
    """Sensor to the body whose poses the recording holds. None where it does not say."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Keys of a rig's [[sensor]] table that the format knows, and which need not be inferred."""
    numbers: Sequence[int] = ()
    """Every sweep's number, ascending, for a format in which they need not be 0, 1, 2 and so on."""
    kind: str = ""
    """The sensor's model, or the type of its messages."""


@dataclass(frozen=True, eq=False)
class CameraStream:
    """One series of images in a recording."""

    name: str
    """Its topic or folder."""
    camera: str
    """What an inferred rig calls its camera."""
    frame_id: str = ""
    count: int | None = None
    kind: str = ""


@dataclass(frozen=True, eq=False)
class Sweep:
    """One reading of one stream."""

    stream: str
    number: int
    """Its place in the stream, from 0. A reading that is missing leaves a gap."""
    time: float | None
    reading: Reading
    pose: Pose | None = None
    """Body to world."""
    layers: int | None = None
    """How many layers a cloud has, where the format says."""


class NoLidar(GridfuseError):
    """A file of a known kind that has no LIDAR which gridfuse can read."""

    def __init__(self, message: str, format: str = "", contents: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.format, self.contents = format, dict(contents or {})


class Recording(ABC):
    """A file or folder of LIDAR readings."""

    format = "recording"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.streams: list[Stream] = []
        self.notes: list[str] = []
        self.contents: dict[str, str] = {}
        """Everything in it, LIDAR or not, for `info`: what each topic or sender holds."""
        self.rig: Rig | None = None
        """The whole rig, for a format that holds one."""
        self.time_offsets: dict[str, float] = {}
        """By stream: what will be added to its times, for a format that looks its poses up by time."""
        self.has_times = True
        self.has_poses = False
        self.poses_drift = True
        """False where its poses are in a frame that is tied to the world, such as map."""
        self.poses_file: Path | None = None
        """A pose file that lies with the recording, for when it has no poses of its own."""

    @abstractmethod
    def sweeps(self, streams: Collection[str], with_poses: bool) -> Iterator[Sweep]:
        """Stream the readings from the start, in the order of recording. It may be called many times."""

    def cameras(self) -> list[CameraStream]:
        return []

    def calibration(self, camera: CameraStream, lidar: Stream) -> Calibration | None:
        """None for images that an inferred rig should pass over. Raises GridfuseError where it is not known."""
        return None

    def images(self, camera: str, rate_hz: float) -> Iterator[Image]:
        """Stream a camera's images from the start. `rate_hz` is that at which scans without times are replayed."""
        return iter(())

    def sensor_to_camera(self) -> Pose | None:
        """The first sensor's calibration against the camera, for files of camera poses."""
        return None

    def note(self, text: str) -> None:
        """Tell the user, once however often the recording is read."""
        if text not in self.notes:
            self.notes.append(text)


class Tally:
    """A single note for a fault that may recur: its first case, and how many there were."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._first = ""
        self._place = 0
        self.count = 0

    def add(self, text: str) -> None:
        self.count += 1
        if self.count > 1:
            self._notes[self._place] = f"{self._first} (and {self.count - 1} more)"
            return
        earlier = [place for place, note in enumerate(self._notes) if note.startswith(text)]
        self._first, self._place = text, earlier[0] if earlier else len(self._notes)
        if not earlier:
            self._notes.append(text)
