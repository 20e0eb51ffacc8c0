"""What every source offers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from gridfuse_codegen.rig import Rig

from ..readings import Frame


class Source(Protocol):
    """A recording or a simulation, bound to a rig."""

    @property
    def rig(self) -> Rig:
        """The rig that it was opened with, or else the one that its contents suggest."""

    @property
    def frame_count(self) -> int | None:
        """How many frames to expect, where that is known without reading them all."""

    @property
    def notes(self) -> list[str]:
        """What the user should be told, such as where a truncated file stopped. It grows while frames are read."""

    def frames(self) -> Iterator[Frame]:
        """Stream the frames, holding only a few in memory."""


class FrameSeries:
    """Lets a source be iterated, from its start each time, and say what it is."""

    rig: Rig
    frame_count: int | None
    notes: list[str]

    def frames(self) -> Iterator[Frame]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def __repr__(self) -> str:
        names = [*(sensor.name for sensor in self.rig.sensors), *(camera.name for camera in self.rig.cameras)]
        return f"<{self.frame_count or 'Uncounted'} frames of {', '.join(names)}>"


@runtime_checkable
class Live(Protocol):
    """What a source has besides, when its sensors are sending now."""

    live: bool

    @property
    def dropped(self) -> int:
        """Frames that were left out because the run fell behind."""

    def health(self) -> dict[str, dict[str, int | str]]:
        """Each sensor's counters, for summary.json."""

    def close(self) -> None:
        """Releases the sensors."""
