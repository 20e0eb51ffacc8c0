"""Makes or updates a map: a task for each drive, then for each tile, and one rename that puts the result in place."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from gridfuse_codegen import __version__
from gridfuse_codegen.errors import GridfuseError

from ...sinks.whole_file import PARTIAL
from ...tasks import LOCK, Progress, Runner, default_workers, running_in
from . import overview
from .drives import Drive, RecordedDrive
from .georeference import Georeference
from .geotiff import LAYERS
from .labellers import Labeller, Segmented
from .labelling import label_tile, merge_tile, neighbours
from .manifest import FILE, TILES, DriveRecord, Key, Manifest, key_of, name_of
from .settings import Settings
from .stored import SemanticMap
from .survey import Leg, leg_file, survey
from .votes import ENDING

Result = TypeVar("Result")
WORK = "unfinished-map"
_TILES_A_TASK = 4


@dataclass(frozen=True)
class Update:
    map: SemanticMap
    added: list[DriveRecord]
    notes: list[str]


class _Glance(NamedTuple):
    fingerprint: str
    shares_its_frame: bool
    start: Georeference | None
    resolution: float


def make_map(
    drives: Sequence[Drive | str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    labeller: Labeller | None = None,
    resolution: float | None = None,
    label_range: tuple[float, float] = (Settings.nearest, Settings.reach),
    hold_out: int = Settings.hold_out,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Update:
    """Add drives to the map in `out`, or start one. The same call resumes a job that was stopped.

    Give drives in the order of driving. `resolution` defaults to the map's, or else to the first drive's rig's.
    """
    folder, labeller = Path(out).absolute(), labeller or Segmented.by()
    given = [RecordedDrive(Path(each).absolute()) if isinstance(each, str | os.PathLike) else each for each in drives]
    if not given:
        raise GridfuseError("a map needs at least one drive")
    with _claimed(folder), running_in(folder, workers or default_workers(len(given)), scheduler, progress) as runner:
        glances = runner.run("Opening", [partial(_naming, drive, _glance) for drive in given])
        old = Manifest.load(folder) if (folder / FILE).exists() else None
        new, notes = _new_drives(given, glances, old)
        resolution = (old or glances[0]).resolution if resolution is None else resolution
        earth = old.georeference if old else glances[0].start
        settings = Settings(labeller.classes, resolution, *label_range, hold_out, earth)
        added: list[DriveRecord] = []
        if new:
            _check_fit(folder, old, settings, new)
            added = _add(folder, old, new, labeller, settings, runner, notes)
        stored = SemanticMap(folder)
        overview.write_overview(stored)
        _sweep_up(folder, stored.manifest, finished=bool(new))
    return Update(stored, added, notes)


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Refuses a folder in which others' files would be replaced, and leaves no empty one behind."""
    if folder.is_file():
        raise GridfuseError(f"{folder}: is a file, but --out names a folder")
    if not (folder / FILE).exists():
        for name in (*overview.FILES, *(() if (folder / WORK).is_dir() else [TILES])):
            if os.path.lexists(folder / name):
                raise GridfuseError(
                    f"{folder / name}: already exists, and is not of a semantic map; choose another --out"
                )
    existed = folder.exists()
    try:
        yield
    finally:
        if not existed and folder.is_dir() and {file.name for file in folder.iterdir()} <= {LOCK}:
            shutil.rmtree(folder)


def _naming(drive: Drive, work: Callable[[Drive], Result]) -> Result:
    try:
        return work(drive)
    except GridfuseError as error:
        raise GridfuseError(str(error) if drive.name in str(error) else f"{drive.name}: {error}") from None


def _glance(drive: Drive) -> _Glance:
    opened = drive.open()
    start = opened.to_degrees and Georeference(*opened.to_degrees(0, 0))
    return _Glance(opened.fingerprint(), opened.shares_its_frame, start, opened.source.rig.grid.resolution)


def _new_drives(
    drives: Sequence[Drive], glances: Sequence[_Glance], old: Manifest | None
) -> tuple[list[tuple[Drive, _Glance]], list[str]]:
    known, new, notes = {each.fingerprint: each.name for each in old.drives} if old else {}, [], []
    for drive, glance in zip(drives, glances, strict=True):
        if glance.fingerprint in known:
            notes.append(f"{drive.name}: is not counted again; the map has it as {known[glance.fingerprint]}")
        else:
            known[glance.fingerprint] = drive.name
            new.append((drive, glance))
    return new, notes


def _check_fit(folder: Path, old: Manifest | None, settings: Settings, new: Sequence[tuple[Drive, _Glance]]) -> None:
    if old and not old.drives:
        raise GridfuseError(f"{folder}: this map was written from arrays, and has no votes to add to")
    if old and old.resolution != settings.resolution:
        raise GridfuseError(f"{folder}: this map's cells are {old.resolution:g} m; leave out --resolution")
    if old and old.class_set.names != settings.classes.names:
        raise GridfuseError(f"{folder}: this map has other classes ({', '.join(old.class_set.names)}); use its model")
    for drive, glance in new[0 if old else 1 :]:
        if not glance.shares_its_frame or (glance.start and not settings.georeference):
            cause = "it is placed by GPS, and the map is not" if glance.start else "its poses start from where it did"
            raise GridfuseError(
                f"{drive.name}: nothing says where it lies on the map: {cause}. Give --poses in the map's frame, "
                "such as those that `gridfuse localise` finds"
            )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr((__version__, parts)).encode()).hexdigest()[:12]


def _add(
    folder: Path,
    old: Manifest | None,
    new: Sequence[tuple[Drive, _Glance]],
    labeller: Labeller,
    settings: Settings,
    runner: Runner,
    notes: list[str],
) -> list[DriveRecord]:
    (folder / WORK).mkdir(exist_ok=True)
    places = [folder / WORK / _digest(glance.fingerprint, drive.recipe, labeller, settings) for drive, glance in new]
    work = [partial(survey, labeller=labeller, settings=settings, folder=place) for place in places]
    surveys = runner.run("Drives", [partial(_naming, drive, job) for (drive, _), job in zip(new, work, strict=True)])

    added, sources = [], dict[Key, list[Path]]()
    for (drive, glance), place, legs in zip(new, places, surveys, strict=True):
        notes += dict.fromkeys(note for leg in legs for note in leg.notes)
        added.append(_record(drive, glance, legs))
        for number, leg in enumerate(legs):
            for name in leg.tiles:
                sources.setdefault(key_of(name), []).append(leg_file(place, number, name))
    classes = json.loads(settings.classes.to_json())
    old = old or Manifest(resolution=settings.resolution, georeference=settings.georeference, classes=classes)
    for key in {other for own in sources for other in neighbours(own)}:  # a tile's rim depends on its neighbours
        if stem := old.stem(key):
            sources[key] = [folder / f"{stem}{ENDING}", *sources.get(key, [])]
    revision = _digest(old.drives, [place.name for place in places])
    (folder / TILES / revision).mkdir(parents=True, exist_ok=True)
    tiles = old.tiles | dict.fromkeys(map(name_of, sources), revision)
    manifest = old.model_copy(update={"tiles": dict(sorted(tiles.items())), "drives": [*old.drives, *added]})

    keys, count = sorted(sources), len(settings.classes)
    merges = [partial(merge_tile, folder / f"{manifest.stem(key)}{ENDING}", sources[key], count) for key in keys]
    _in_bunches(runner, "Adding votes", merges)
    labellings = [partial(label_tile, folder, manifest.only(neighbours(key)), key) for key in keys]
    tallies = old.tallies | dict(zip(map(name_of, keys), _in_bunches(runner, "Tiles", labellings), strict=True))
    manifest.model_copy(update={"tallies": dict(sorted(tallies.items()))}).save(folder)
    return added


def _record(drive: Drive, glance: _Glance, legs: Sequence[Leg]) -> DriveRecord:
    frames, views, metres = (sum(getattr(leg, field) for leg in legs) for field in ("frames", "views", "metres"))
    if not views or not any(leg.tiles for leg in legs):
        cause = "no view shows any ground; check the camera's mount" if views else "none of its frames has a picture"
        raise GridfuseError("\n".join([f"{drive.name}: {cause}", *legs[-1].notes]))
    return DriveRecord(
        name=drive.name, fingerprint=glance.fingerprint, frames=frames, views=views, metres=round(metres, 1)
    )


def _in_bunches(runner: Runner, what: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    bunches = [partial(_each, tasks[first : first + _TILES_A_TASK]) for first in range(0, len(tasks), _TILES_A_TASK)]
    return [result for results in runner.run(what, bunches) for result in results]


def _each(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    return [task() for task in tasks]


def _sweep_up(folder: Path, manifest: Manifest, finished: bool) -> None:
    """Remove the tiles that were replaced, and once a job has finished, what is left of any that did not."""
    endings = (ENDING, PARTIAL, *(f".{layer}.tif" for layer in LAYERS))
    for revision in (folder / TILES).glob("*/"):
        for file in revision.glob("*"):
            if file.name.endswith(endings) and manifest.tiles.get(file.name.partition(".")[0]) != revision.name:
                file.unlink()
        with suppress(OSError):
            revision.rmdir()
    if finished:
        shutil.rmtree(folder / WORK, ignore_errors=True)
