"""The whole of `gridfuse localise`: the kind of map chooses the method, and the outputs are the same for all."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..rig_choice import choose_rig
from ..sinks.output_folder import OutputFolder
from ..sources import open_source
from ..sources.base import Live, Source
from ..sources.motion import Poses, chosen
from .fixes import Method
from .outputs import FILES, Report, record

Place = str | os.PathLike[str]
_LANE_MAPS = (".osm", ".pbf", ".gz", ".bz2", ".xml", ".json")


@dataclass(frozen=True)
class Choices:
    """None leaves a choice to the method."""

    start: Sequence[float] | None = None
    model: str | None = None
    particles: int | None = None
    sigma: float | None = None
    seed: int = 0
    probabilities: Place | None = None
    segmenter: Place | None = None
    camera: bool = True


@dataclass(frozen=True)
class LaneChoices:
    gps: Place | None = None
    """An NMEA log or a serial port. Without it, the poses are both GPS and odometry."""
    gps_error: float | None = None
    map_error: float | None = None
    overrides: Place | None = None
    cuda: bool = False


def is_lane_map(map: Place) -> bool:
    name = os.fspath(map).lower()
    return "://" in name or (name.endswith(_LANE_MAPS) and not _is_manifest(Path(map)))


def _is_manifest(path: Path) -> bool:
    """Argoverse 2 calls a map by the name of a semantic map's manifest."""
    return path.name == "map.json" and not (path.is_file() and b'"lane_segments"' in path.read_bytes())


def localise(
    recording: Place | Source,
    map: Place,
    out: Place,
    *,
    start: Sequence[float] | None = None,
    rig: Rig | Place | None = None,
    poses: Poses | Place | None = None,
    poses_frame: str | None = None,
    topics: Sequence[str] = (),
    model: str | None = None,
    particles: int | None = None,
    sigma: float | None = None,
    seed: int = 0,
    probabilities: Place | None = None,
    segmenter: Place | None = None,
    camera: bool = True,
    gps: Place | None = None,
    gps_error: float | None = None,
    map_error: float | None = None,
    overrides: Place | None = None,
    cuda: bool = False,
    frames: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
) -> Report:
    """Localise a recording in a map, and write trajectory.txt, status.jsonl, summary.json and pictures into `out`.

    `start` is the vehicle's (x, y, heading in radians) at the first frame. `poses` is its odometry, as for `run`.
    `probabilities` is a folder of .npy files, one for each frame, that take the place of the camera.
    `gps`, `gps_error`, `map_error`, `overrides` and `cuda` are for a lane map: see docs/lane-localisation.md.
    Ctrl-C ends the run early with valid outputs, and is noted in the report's `signal`.
    """
    if frames is not None and frames < 1:
        raise GridfuseError(f"frames must be 1 or more, not {frames}")
    for_scans = Choices(start, model, particles, sigma, seed, probabilities, segmenter, camera)
    for_lanes = LaneChoices(gps, gps_error, map_error, overrides, cuda)
    unused = for_scans if (by_lanes := is_lane_map(map)) else for_lanes
    if given := [each.name for each in fields(unused) if getattr(unused, each.name) != each.default]:
        option = "no-camera" if given[0] == "camera" else given[0].replace("_", "-")
        raise GridfuseError(
            f"--{option} is {'not ' * by_lanes}for lane maps, and {map} is {'not ' * (not by_lanes)}one"
        )
    named = isinstance(recording, str | os.PathLike)
    if not named and (rig is not None or poses is not None):
        raise GridfuseError("an open source brings its own rig and poses; leave out `rig` and `poses`")
    name = os.fspath(recording) if isinstance(recording, str | os.PathLike) else type(recording).__name__
    if by_lanes:
        from ..lanes.localisation import method as lanes
        from ..lanes.localisation.recordings import Drive, open_drive
    else:
        from . import by_scans
    files = [*FILES, *(lanes.FILES if by_lanes else by_scans.FILES)]
    folder, report = OutputFolder(Path(out), files, overwrite), Report(name, os.fspath(map), files)
    with ExitStack() as opened:
        if not isinstance(recording, str | os.PathLike):
            source = recording
        elif by_lanes:
            source = (drive := open_drive(Path(recording), rig, chosen(poses, poses_frame), topics)).source
        else:
            rig = None if rig is None else choose_rig(rig)
            source = open_source(Path(recording), rig, poses, poses_frame, topics=topics)
        if named and isinstance(source, Live):
            opened.callback(source.close)
        method: Method
        if by_lanes:
            method = opened.enter_context(closing(lanes.ByLanes(map, drive if named else Drive(source), for_lanes)))
        else:
            method = by_scans.ByScans(map, source, for_scans)
        with folder.draft(keep=lambda: report.frames > 0) as draft:
            record(source, method, draft, report, frames, progress)
            if not report.frames:
                raise KeyboardInterrupt if report.signal else GridfuseError(f"{name}: holds no frames")
    return report
