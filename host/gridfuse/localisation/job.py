"""The whole of `gridfuse localise`: the kind of map chooses the method, and the outputs are the same for all."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..rig_choice import choose_rig
from ..sinks.output_folder import OutputFolder
from ..sources import open_source
from ..sources.base import Live, Source
from ..sources.motion import Poses
from .fixes import Method
from .outputs import FILES, Report, record

Place = str | os.PathLike[str]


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


def method_for(map: Place) -> tuple[Callable[[Place, Source, Choices], Method], Sequence[str]]:
    """What opens the method for this kind of map, and the files that it adds to the outputs."""
    from . import by_scans

    return by_scans.ByScans, by_scans.FILES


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
    frames: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
) -> Report:
    """Localise a recording in a map, and write trajectory.txt, status.jsonl, summary.json and pictures into `out`.

    `start` is the vehicle's (x, y, heading in radians) at the first frame. `poses` is its odometry, as for `run`.
    `probabilities` is a folder of .npy files, one for each frame, that take the place of the camera.
    Ctrl-C ends the run early with valid outputs, and is noted in the report's `signal`.
    """
    if frames is not None and frames < 1:
        raise GridfuseError(f"frames must be 1 or more, not {frames}")
    open_method, own_files = method_for(map)
    files = [*FILES, *own_files]
    folder = OutputFolder(Path(out), files, overwrite)
    if isinstance(recording, str | os.PathLike):
        name, rig = os.fspath(recording), None if rig is None else choose_rig(rig)
        source = open_source(Path(recording), rig, poses, poses_frame, topics=topics)
    elif rig is None and poses is None:
        name, source = type(recording).__name__, recording
    else:
        raise GridfuseError("an open source brings its own rig and poses; leave out `rig` and `poses`")
    report = Report(name, os.fspath(map), files)
    with closing(source) if isinstance(source, Live) and source is not recording else nullcontext():
        method = open_method(
            map, source, Choices(start, model, particles, sigma, seed, probabilities, segmenter, camera)
        )
        with folder.draft(keep=lambda: report.frames > 0) as draft:
            record(source, method, draft, report, frames, progress)
            if not report.frames:
                raise KeyboardInterrupt if report.signal else GridfuseError(f"{name}: holds no frames")
    return report
