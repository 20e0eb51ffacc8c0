"""summary.json: what a run did, and which files it wrote."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridfuse_codegen import __version__
from gridfuse_codegen.documents import parse_json, read_limited

from .alert_log import AlertLog

FILE = "summary.json"
MAX_BYTES = 64 << 20


@dataclass(frozen=True)
class Timings:
    """Wall-clock seconds. The sinks work beside the rest, so the parts can add up to more than the total."""

    total_s: float
    setup_s: float
    """Opening the source and the link, with the C build if it was not cached."""
    source_s: float
    link_s: float
    sinks_s: float
    recording_s: float
    """How long the frames took to record."""
    frames_per_s: float
    """Without the set-up, like `real_time_factor`."""
    real_time_factor: float


@dataclass(frozen=True)
class Summary:
    input: str
    simulated: bool
    frames: int
    dropped: int
    """Frames that were lost on the link, or that a live run had no time for; they are not among `frames`."""
    interrupted: bool
    error: str | None
    grid_sha256: str
    """Over the bytes of every frame's fused `index`, in order."""
    ignored_points: int
    most_objects: int
    alerts: AlertLog
    timings: Timings
    link: dict[str, int | str]
    notes: list[str]
    files: list[str]
    rig: dict[str, Any]
    sensors: dict[str, dict[str, int | str]] = dataclasses.field(default_factory=dict)
    """The counters of live sensors, by name."""
    classifier: dict[str, str] = dataclasses.field(default_factory=dict)
    """`where` it ran, host or edge, and its `provider`; empty if it did not."""
    v2x: dict[str, int | str] = dataclasses.field(default_factory=dict)
    """The counters of the messages that were sent, received and dropped."""

    def save(self, folder: Path) -> None:
        save(folder, dataclasses.asdict(self))


def save(folder: Path, content: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what it wrote. The "files" of `content` are those that --overwrite may later replace."""
    summary = {"gridfuse": __version__, **content}
    (folder / FILE).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    return summary


def earlier_summary(folder: Path) -> dict[str, Any]:
    """The summary that gridfuse left in a folder; empty if there is none, or if another program wrote it."""
    try:
        content = parse_json(read_limited(folder / FILE, MAX_BYTES, "a summary"))
    except ValueError:
        return {}
    ours = isinstance(content, dict) and "gridfuse" in content and isinstance(content.get("files"), list)
    return content if ours else {}
