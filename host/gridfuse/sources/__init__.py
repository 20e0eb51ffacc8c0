"""Recordings in, frames out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gridfuse_codegen.rig import Rig

    from .base import Source
    from .motion.choice import Place, Poses


def open_source(
    path: Path,
    rig: Rig | None = None,
    poses: Poses | Place | None = None,
    poses_frame: str | None = None,
    *,
    topics: Sequence[str] = (),
) -> Source:
    """Open a recording, a folder that holds exactly one, or live sensors. Without a rig, one is inferred.

    `poses` replaces the recording's own poses: "lidar", "standing", a file, or a `Poses`. `poses_frame` says whose
    poses a file holds: the first sensor's, the vehicle's or a camera's. `topics` names the LIDARs to read.
    """
    from .formats import open_recording
    from .live.address import is_live
    from .motion import chosen
    from .replay import Replay
    from .rig_fit import fitted_rig
    from .run_file import Rerun, RunFile

    choice = chosen(poses, poses_frame)
    if is_live(Path(path)):
        from .live.opening import open_live

        return open_live(str(path), rig, choice)
    recording = open_recording(Path(path))
    rig = fitted_rig(recording, rig, topics)
    if isinstance(recording, RunFile) and choice.keyword in ("auto", "recorded"):
        return Rerun(recording, rig)
    return Replay(recording, rig, choice)
