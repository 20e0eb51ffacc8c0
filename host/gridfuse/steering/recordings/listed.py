"""Drives whose pictures are files that a list names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gridfuse_codegen.errors import GridfuseError

from ...sources.cameras.pictures import packed_image
from ...sources.entries import Entry, content_of
from ...sources.recording import Tally
from .drive import RATE_HZ, Sample

MAX_RECORDS = 1_000_000


class Record(NamedTuple):
    place: str
    picture: str
    time: float | None
    curvature: float | None


class Pictures:
    """Finds files that may have been listed on another computer: by ever shorter ends of their paths."""

    def __init__(self, folders: Sequence[Entry]) -> None:
        self._folders = list(folders)

    def find(self, name: str) -> Entry | None:
        parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")][-16:]
        parts = parts[max((place + 1 for place, part in enumerate(parts) if part == ".."), default=0) :]
        for start in range(len(parts)):
            for folder in self._folders:
                try:
                    if (file := folder / "/".join(parts[start:])).is_file():
                        return file
                except (OSError, ValueError):
                    continue
        return None


def listed_samples(records: Iterable[Record], pictures: Pictures, origin: object, notes: list[str]) -> list[Sample]:
    """A record without its picture is left out: deleting pictures is how people drop bad driving."""
    samples, missing, first = list[Sample](), Tally(notes), ""
    for number, record in enumerate(limited(records, origin)):
        if (file := pictures.find(record.picture)) is None:
            missing.add(problem := f"{record.place}: the picture {record.picture[-80:]!r} is not there")
            first = first or problem
        else:
            time = number / RATE_HZ if record.time is None else record.time
            samples.append(Sample(packed_image(time, partial(content_of, file), str(file)), record.curvature))
    if not samples:
        raise GridfuseError(f"{first}, nor is any other" if first else "\n".join([f"{origin}: has no records", *notes]))
    return samples


def limited(records: Iterable[Record], origin: object) -> Iterator[Record]:
    for number, record in enumerate(records):
        if number == MAX_RECORDS:
            raise GridfuseError(f"{origin}: has over {MAX_RECORDS} records; cut it into parts")
        yield record
