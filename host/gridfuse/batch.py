"""Replays many recordings through the main job, each as a task of its own."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import filelock

from gridfuse_codegen import __version__
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from . import pipeline
from .rig_choice import choose_rig
from .sinks.output_folder import DRAFT_PREFIX
from .sinks.summary_json import earlier_summary
from .sinks.whole_file import write_whole
from .sources.motion.choice import KEYWORDS
from .tasks import Progress, default_workers, running_in

FILE = "batch.json"
_STATE = ".batch"


@dataclass(frozen=True)
class Outcome:
    input: str
    folder: str
    """Within the batch's."""
    status: str
    """ "done", "kept" from an earlier batch, or "failed"."""
    frames: int = 0
    grid_sha256: str | None = None
    error: str | None = None


def run_batch(
    recordings: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    rig: Rig | str | os.PathLike[str] | None = None,
    poses: str = "auto",
    topics: Sequence[str] = (),
    frames: int | None = None,
    classes: bool = True,
    inputs: bool = True,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> list[Outcome]:
    """As `gridfuse.run` on each, into a folder of its own in `out`. One that fails does not stop the others.

    A result that is whole, and of the same files and options, is kept; so the same call resumes a stopped batch.
    """
    out, paths = Path(out).absolute(), list(dict.fromkeys(Path(each).resolve() for each in recordings))
    if poses.lower() not in KEYWORDS:
        raise GridfuseError(f"a batch's --poses is one of {', '.join(KEYWORDS)}; a pose file fits only one recording")
    if missing := [path for path in paths if not path.exists()]:
        raise GridfuseError(f"{missing[0]}: No such file or directory")
    if (out / FILE).exists() and not (out / _STATE).is_dir():
        raise GridfuseError(f"{out / FILE}: already exists, and is not gridfuse's; choose another --out")
    options = {"rig": rig and choose_rig(rig), "poses": poses, "topics": tuple(topics), "frames": frames}
    options |= {"classes": classes, "inputs": inputs}
    with running_in(out, workers or default_workers(len(paths)), scheduler, progress) as runner:
        (out / _STATE).mkdir(exist_ok=True)
        (out / FILE).unlink(missing_ok=True)
        tasks = [partial(_replay, path, folder, options, overwrite) for path, folder in _folders(paths, out).items()]
        outcomes = runner.run("Recordings", tasks)
        content = {"gridfuse": __version__, "runs": [asdict(outcome) for outcome in outcomes]}
        write_whole(out / FILE, (json.dumps(content, indent=2) + "\n").encode())
    return outcomes


def _folders(paths: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Each is named as its recording is, with a hash of the whole path if another recording has that name."""
    owners: dict[str, str] = {}
    folders = {}
    for path in paths:
        name = (path.name if path.is_dir() else path.stem).lstrip(".")
        owner = owners.setdefault(name.lower(), earlier_summary(out / name).get("input", str(path)))
        if owner != str(path) or name in ("", FILE):
            name += "-" + hashlib.sha256(bytes(path)).hexdigest()[:8]
        folders[path] = out / name
    return folders


def _stamp(recording: Path, out: Path, options: dict[str, Any]) -> str:
    """Changes with the options, and with any file's size or date."""
    files = sorted(file for file in (recording, *recording.rglob("*")) if file.is_file() and out not in file.parents)
    facts = [(str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    return hashlib.sha256(repr((__version__, options, facts)).encode()).hexdigest()


def _replay(recording: Path, folder: Path, options: dict[str, Any], overwrite: bool) -> Outcome:
    """The state's file says "started" while the folder is the batch's to replace, and then holds its stamp."""
    state, outcome = folder.parent / _STATE / folder.name, partial(Outcome, str(recording), folder.name)
    try:
        with filelock.FileLock(f"{state}.lock"):  # a worker that was given up for dead may still be writing
            stamp, before = _stamp(recording, folder.parent, options), state.read_text() if state.exists() else ""
            earlier = earlier_summary(folder)
            if before == stamp and earlier and all((folder / name).is_file() for name in earlier["files"]):
                return outcome("kept", earlier["frames"], earlier["grid_sha256"])
            if earlier and before not in ("started", stamp) and not overwrite:
                raise GridfuseError(f"{folder}: holds a result of other files or options; add --overwrite")
            if before == "started":
                for draft in folder.glob(f"{DRAFT_PREFIX}*"):
                    shutil.rmtree(draft)
                for name in () if earlier else pipeline.FILES:  # it was killed while it put them in place
                    (folder / name).unlink(missing_ok=True)
            elif not earlier and any((folder / name).exists() for name in pipeline.FILES):
                raise GridfuseError(f"{folder}: holds files that are not gridfuse's; move them")
            write_whole(state, b"started")
            summary = pipeline.run(recording, folder, overwrite=True, **options)
            write_whole(state, stamp.encode())
            return outcome("done", summary.frames, summary.grid_sha256)
    except (GridfuseError, OSError) as error:
        return outcome("failed", error=str(error))
