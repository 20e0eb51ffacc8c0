"""Ties a run's world frame to a lane map."""

from __future__ import annotations

import cmath
import math
import os
from dataclasses import dataclass
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

from ...earth import Degrees, moved_by
from ...ego_motion import heading_of
from ...readings import Pose
from ...sources.formats import open_recording
from ...sources.kitti import KittiDrive
from ...sources.live.address import is_live
from ...sources.motion import Poses
from ...sources.motion.nmea import NmeaLog
from ...sources.motion.tracks import kind_of
from ..graph import LaneMap


@dataclass(frozen=True)
class Lanes:
    """A lane map for a run to predict on. Without `start` or `origin`, a GPS recording's own origin ties it."""

    map: str | os.PathLike[str] | LaneMap
    start: tuple[float, float, float] | None = None
    """The vehicle's first x, y and heading in the map, in metres and radians."""
    origin: Degrees | None = None
    """The latitude and longitude from which the world's x is east and its y north."""
    model: str | os.PathLike[str] | None = None
    overrides: Path | None = None
    """Corrections to an OpenStreetMap file."""


@dataclass(frozen=True)
class Placement:
    """A place in the map is `shift` + `turn` × the place in the world."""

    shift: complex
    turn: complex
    reason: str


def check(lanes: Lanes, lane_map: LaneMap) -> None:
    if lanes.start and lanes.origin:
        raise GridfuseError("--lanes-start and --lanes-origin both place the map; give one")
    if lanes.start and not math.isfinite(sum(lanes.start)):
        raise GridfuseError(f"--lanes-start must be finite, not {lanes.start}")
    if lanes.origin and not (abs(lanes.origin[0]) < 90 and abs(lanes.origin[1]) <= 180):
        raise GridfuseError(f"--lanes-origin is a latitude and a longitude in degrees, not {lanes.origin}")
    if lanes.origin and not lane_map.georeference:
        raise GridfuseError(f"{lanes.map}: has no latitudes or longitudes for --lanes-origin; use --lanes-start")


def recorded_origin(recording: Path, poses: Poses) -> Degrees | None:
    """Where the poses come from a GPS."""
    file = poses.file
    if not file and poses.keyword in ("auto", "recorded") and not is_live(recording):
        opened = open_recording(recording)
        if isinstance(opened, KittiDrive) and opened.has_poses:
            return opened.origin()
        file = None if opened.has_poses else opened.poses_file
    return NmeaLog(file, []).origin if file and kind_of(file) == "nmea" else None


def placed(lanes: Lanes, lane_map: LaneMap, recorded: Degrees | None, first: Pose) -> Placement:
    if lanes.start:
        x, y, heading = lanes.start
        turn = cmath.rect(1, heading - heading_of(first))
        return Placement(complex(x, y) - turn * complex(*first[:2, 3]), turn, "is placed by --lanes-start")
    if (origin := lanes.origin or recorded) and lane_map.georeference:
        shift, east = (complex(*lane_map.georeference.to_local(*moved_by(origin, step))) for step in (0j, 10 + 0j))
        reason = "is placed by the world's origin, {:.7f}, {:.7f}".format(*origin)
        return Placement(shift, (east - shift) / abs(east - shift), reason)
    return Placement(0j, 1 + 0j, "is taken to be in the world's frame (else give --lanes-start or --lanes-origin)")
