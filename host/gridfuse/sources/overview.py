"""What a file or folder holds, for `gridfuse info`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..readings import Scan
from .formats import open_recording
from .recording import NoLidar, Recording, Stream
from .rig_fit import fitted_rig

MAX_POINTS_READ = 200_000_000
"""Of each LIDAR, so that the answer for a recording of hours comes in seconds."""


def overview(path: Path) -> dict[str, Any]:
    """Plain values, ready for JSON. `problem` says why `run` would not take it as it is."""
    result: dict[str, Any] = {
        "path": str(path),
        "format": None,
        "lidars": [],
        "cameras": [],
        "contents": {},
        "poses": None,
    }
    result |= {"rig": None, "problem": None, "notes": []}
    try:
        recording = open_recording(path)
    except NoLidar as error:
        return result | {"format": error.format, "contents": error.contents, "problem": str(error)}
    try:
        result["lidars"] = [_lidar(recording, stream) for stream in recording.streams]
        result["cameras"] = [
            {"name": camera.name, "kind": camera.kind, "frame": camera.frame_id, "images": camera.count}
            for camera in recording.cameras()
        ]
        result["rig"] = fitted_rig(recording, None).to_dict()
    except GridfuseError as error:
        if not result["lidars"]:
            raise
        result["problem"] = str(error)
    poses = "its own" if recording.has_poses else recording.poses_file and recording.poses_file.name
    found = {"path": str(recording.path), "format": recording.format, "contents": recording.contents, "poses": poses}
    return result | found | {"notes": recording.notes}


def _lidar(recording: Recording, stream: Stream) -> dict[str, Any]:
    scans, points, first, last = 0, 0, None, None
    for sweep in recording.sweeps([stream.name], with_poses=False):
        scans += 1
        points += np.size(sweep.reading.ranges) if isinstance(sweep.reading, Scan) else len(sweep.reading)
        if sweep.time is not None:
            first, last = sweep.time if first is None else first, sweep.time
        if points > MAX_POINTS_READ:
            break
    whole = points <= MAX_POINTS_READ
    return {
        "name": stream.name,
        "kind": stream.kind,
        "frame": stream.frame_id,
        "scans": scans if whole else stream.count,
        "scans_read": scans,
        "points_per_scan": round(points / max(scans, 1)),
        "start_s": first,
        "duration_s": round(last - first, 3) if whole and first is not None and last is not None else None,
    }
