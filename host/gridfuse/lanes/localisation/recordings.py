"""A recording's GPS and odometry, in a lane map's frame."""

from __future__ import annotations

import cmath
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ...semantics.mapping.drives import RecordedDrive
from ...semantics.mapping.pictures import load_rig
from ...sources import open_source
from ...sources.base import Source
from ...sources.kitti import find_drive
from ...sources.live.address import is_live
from ...sources.motion.choice import Place, Poses
from ...sources.motion.outline import Placement
from ..georeference import Georeference

ToDegrees = Callable[[float, float], tuple[float, float]]
_OXTS_ACCURACY = 23


class Drive(NamedTuple):
    source: Source
    to_degrees: ToDegrees | None = None
    """The latitude and longitude of a place in the poses' frame, where they come from GPS."""
    gps_error: float | None = None
    """What the receiver says of itself."""


def open_drive(path: Path, choice: Rig | Place | None, poses: Poses, topics: Sequence[str] = ()) -> Drive:
    """It may be a video or a folder of pictures, with no LIDAR."""
    rig = None if choice is None else load_rig(choice if isinstance(choice, Rig | str) else Path(choice))
    if is_live(path):
        return Drive(open_source(path, rig, poses, topics=topics))
    opened, error = RecordedDrive(path, rig, poses, topics).open(), None
    if opened.to_degrees and not poses.file:
        with suppress(GridfuseError, OSError, ValueError, IndexError):
            first = min((find_drive(path) / "oxts" / "data").glob("*.txt"))
            error = min(max(float(first.read_text(encoding="utf-8-sig").split()[_OXTS_ACCURACY]), 0.01), 30)
    return Drive(opened.source, opened.to_degrees, error)


def in_map(pose: Placement, to_degrees: ToDegrees, earth: Georeference) -> Placement:
    """The heading goes through the projection too, since the two frames' norths differ."""
    ends = pose.shift, pose.shift + cmath.rect(1, pose.yaw)
    here, ahead = (complex(*earth.to_local(*to_degrees(end.real, end.imag))) for end in ends)
    return Placement(here, cmath.phase(ahead - here))
