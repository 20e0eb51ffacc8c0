"""What any kind of localisation says of a frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from ..readings import Frame, Pose

Status = Literal["searching", "tracking", "uncertain", "lost"]


@dataclass(frozen=True, eq=False)
class Fix:
    time: float
    status: Status
    pose: Pose | None = None
    """Vehicle to map. It is None unless the status is "tracking"."""
    figures: Mapping[str, float] = field(default_factory=dict)
    """What the status rests on."""
    details: Mapping[str, object] = field(default_factory=dict)
    """More for status.jsonl, written as it is."""


class Method(Protocol):
    """A way to localise in one kind of map."""

    @property
    def notes(self) -> Sequence[str]: ...

    @property
    def settings(self) -> Mapping[str, object]:
        """For summary.json."""

    def step_frame(self, frame: Frame) -> Fix: ...

    def finish(self, folder: Path) -> None:
        """Writes the files of its own, such as pictures."""
