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
from typing import TypeVar

from gridfuse_codegen import __version__
from gridfuse_codegen.errors import GridfuseError

from ...sinks.whole_file import PARTIAL
from ...tasks import LOCK, Progress, Runner, default_workers, running_in
from . import overview
from .admission import Candidate, blamed_on, candidate, check_fit, lacking
from .drives import Drive, RecordedDrive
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
        candidates = runner.run("Opening", [partial(candidate, drive) for drive in given])
        old = Manifest.load(folder) if (folder / FILE).exists() else None
        new, notes = lacking(candidates, old.drives if old else [])
        resolution = (old or candidates[0]).resolution if resolution is None else resolution
        earth = old.georeference if old else candidates[0].start
        settings = Settings(labeller.classes, resolution, *label_range, hold_out, earth)
        added: list[DriveRecord] = []
        if new:
            check_fit(folder, old, settings, new)
            added = _add(folder, old, new, labeller, settings, runner, notes)
        stored = SemanticMap(folder)
        overview.write_overview(stored)
        _sweep_up(folder, stored.manifest)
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
        if not existed and folder.is_dir() and all(file.name == LOCK or file.is_dir() for file in folder.rglob("*")):
            shutil.rmtree(folder)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr((__version__, parts)).encode()).hexdigest()[:12]


def _add(
    folder: Path,
    old: Manifest | None,
    new: Sequence[Candidate],
    labeller: Labeller,
    settings: Settings,
    runner: Runner,
    notes: list[str],
) -> list[DriveRecord]:
    (folder / WORK).mkdir(exist_ok=True)
    recipes = [_digest(each.drive.recipe, each.first_frame, labeller, settings) for each in new]
    places = [folder / WORK / f"{each.fingerprint}-{recipe}" for each, recipe in zip(new, recipes, strict=True)]
    surveys = runner.run(
        "Drives", [partial(_survey, labeller, settings, *each) for each in zip(new, places, strict=True)]
    )

    added, sources = [], dict[Key, list[Path]]()
    for each, place, legs in zip(new, places, surveys, strict=True):
        notes += dict.fromkeys(note for leg in legs for note in leg.notes)
        added.append(_record(each, legs))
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


def _survey(labeller: Labeller, settings: Settings, new: Candidate, place: Path) -> list[Leg]:
    with blamed_on(new.drive):
        legs = survey(new.drive, labeller, settings, place, new.first_frame)
    if not new.first_frame and not any(leg.views and leg.tiles for leg in legs):
        shutil.rmtree(place)
        has_views = any(leg.views for leg in legs)
        cause = "no view shows any ground; check the camera's mount" if has_views else "no frame has a usable picture"
        raise GridfuseError("\n".join([f"{new.drive.name}: {cause}", *legs[-1].notes]))
    return legs


def _record(new: Candidate, legs: Sequence[Leg]) -> DriveRecord:
    frames = sum(leg.frames for leg in legs)
    return DriveRecord(
        name=new.drive.name,
        fingerprint=new.fingerprint,
        frames=frames,
        views=sum(leg.views for leg in legs),
        metres=round(sum(leg.metres for leg in legs), 1),
        goes_on=new.first_frame + frames == new.cut_at,
    )


def _in_bunches(runner: Runner, what: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    bunches = [partial(_each, tasks[first : first + _TILES_A_TASK]) for first in range(0, len(tasks), _TILES_A_TASK)]
    return [result for results in runner.run(what, bunches) for result in results]


def _each(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    return [task() for task in tasks]


def _sweep_up(folder: Path, manifest: Manifest) -> None:
    """Remove the tiles that were replaced, and the legs of the drives that the map now has."""
    endings = (ENDING, PARTIAL, *(f".{layer}.tif" for layer in LAYERS))
    for revision in (folder / TILES).glob("*/"):
        for file in revision.glob("*"):
            if file.name.endswith(endings) and manifest.tiles.get(file.name.partition(".")[0]) != revision.name:
                file.unlink()
        with suppress(OSError):
            revision.rmdir()
    for place in (place for drive in manifest.drives for place in (folder / WORK).glob(f"{drive.fingerprint}-*")):
        shutil.rmtree(place)
    with suppress(OSError):
        (folder / WORK).rmdir()
