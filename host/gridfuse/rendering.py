"""A picture or a film of a finished run."""

from __future__ import annotations

import math
import os
from contextlib import closing, nullcontext
from pathlib import Path

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from .finished_run import FinishedRun
from .sinks.animation import Artist
from .sinks.films import Gif, Mp4
from .sinks.whole_file import drafted_file, refuse_existing

FILMS = {".gif": Gif, ".mp4": Mp4}
MAX_CAPTION = 60


def render(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    start: float | None = None,
    end: float = math.inf,
    speed: float = 1.0,
    camera: str | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Draw a run as the PNG, GIF or MP4 that `out` names, and return what the user should be told.

    `start` and `end` are seconds from the first frame. A PNG shows the frame at `start`, or else the last.
    `camera` names the one whose picture goes on top, or is "none"; the default is the first that the run kept.
    """
    out, kind = Path(out), Path(out).suffix.lower()
    if kind not in (".png", *FILMS):
        raise GridfuseError(f"{out}: the name must end in .png, .gif or .mp4")
    if not 0.01 <= speed < math.inf:
        raise GridfuseError(f"the speed must be 0.01 or more, not {speed}")
    refuse_existing(out, overwrite)
    finished = FinishedRun(Path(run))
    with drafted_file(out) as draft:
        _draw(finished, _camera(finished, camera), draft, start, end, speed)
    return finished.notes


def _camera(run: FinishedRun, name: str | None) -> Camera | None:
    kept = {camera.name: camera for camera in run.cameras}
    if name is None:
        return next(iter(kept.values()), None)
    if name not in kept and name.lower() != "none":
        raise GridfuseError(f"{run.path}: has no pictures of a camera {name!r}; it has {', '.join(kept) or 'none'}")
    return kept.get(name)


def _draw(run: FinishedRun, camera: Camera | None, path: Path, start: float | None, end: float, speed: float) -> None:
    name = "simulated data" if run.summary.get("simulated") else Path(run.summary.get("input", "")).name
    artist = Artist(
        f"gridfuse on {name[:MAX_CAPTION]}" if name else "gridfuse", run.rig.footprint if run.rig else None, camera
    )
    film = FILMS[path.suffix](path) if path.suffix in FILMS else None
    first, seconds, found = None, 0.0, False
    with closing(film) if film else nullcontext():
        for scene in run.scenes():
            first = scene.time if first is None else first
            if (seconds := scene.time - first) > end + 1e-6:
                break
            artist.follow(scene)
            if start is not None and seconds < start - 1e-6:
                continue
            found = True
            if film is None and start is not None:
                break
            if film and film.wants(artist.played_s / speed):
                film.add(artist.draw(), artist.played_s / speed)
    if not found:
        cause = "holds no grid" if first is None else f"has no frame in that span; it reached {seconds:.1f} s"
        raise GridfuseError("\n".join([f"{run.path}: {cause}", *run.notes]))
    if film is None:
        artist.draw().save(path)
