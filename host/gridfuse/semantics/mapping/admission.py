"""Which drives a map still lacks, and whether they can join it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

from ...earth import Georeference
from .drives import Drive
from .manifest import DriveRecord, Manifest
from .settings import Settings


@dataclass(frozen=True)
class Candidate:
    """A drive, with what its first frames tell."""

    drive: Drive
    fingerprint: str
    shares_its_frame: bool
    start: Georeference | None
    resolution: float
    cut_at: int | None
    """The number of frames that are asked for, if it may have more."""
    first_frame: int = 0


@contextmanager
def blamed_on(drive: Drive) -> Iterator[None]:
    try:
        yield
    except GridfuseError as error:
        raise GridfuseError(str(error) if drive.name in str(error) else f"{drive.name}: {error}") from None


def candidate(drive: Drive) -> Candidate:
    with blamed_on(drive):
        opened = drive.open()
        start = Georeference(*opened.to_degrees(0, 0)) if opened.to_degrees else None
        resolution, length = opened.source.rig.grid.resolution, opened.source.frame_count
        cut_at = None if opened.limit is None or (length and length <= opened.limit) else opened.limit
        return Candidate(drive, opened.fingerprint(), opened.shares_its_frame, start, resolution, cut_at)


def lacking(candidates: Sequence[Candidate], records: Sequence[DriveRecord]) -> tuple[list[Candidate], list[str]]:
    """Those with frames that the map does not have, and a note on each of the others."""
    new, notes = dict[str, Candidate](), []
    for each in candidates:
        earlier = [record for record in records if record.fingerprint == each.fingerprint]
        mapped = sum(record.frames for record in earlier)
        if each.fingerprint in new:
            notes.append(
                f"{each.drive.name}: is not counted again; it is the same as {new[each.fingerprint].drive.name}"
            )
        elif earlier and not (earlier[-1].goes_on and (each.cut_at is None or each.cut_at > mapped)):
            notes.append(f"{each.drive.name}: is not counted again; the map has it as {earlier[0].name}")
        else:
            new[each.fingerprint] = replace(each, first_frame=mapped)
    return list(new.values()), notes


def check_fit(folder: Path, old: Manifest | None, settings: Settings, new: Sequence[Candidate]) -> None:
    if old and not old.drives:
        raise GridfuseError(f"{folder}: this map was written from arrays, and has no votes to add to")
    if old and old.resolution != settings.resolution:
        raise GridfuseError(f"{folder}: this map's cells are {old.resolution:g} m; leave out --resolution")
    if old and old.class_set.names != settings.classes.names:
        raise GridfuseError(f"{folder}: this map has other classes ({', '.join(old.class_set.names)}); use its model")
    founder = old.drives[0].fingerprint if old else new[0].fingerprint
    for each in new:
        if (not each.shares_its_frame and each.fingerprint != founder) or (each.start and not settings.georeference):
            cause = "it is placed by GPS, and the map is not" if each.start else "its poses start from where it did"
            raise GridfuseError(
                f"{each.drive.name}: nothing says where it lies on the map: {cause}. Give --poses in the map's frame, "
                "such as those that `gridfuse localise` finds"
            )
