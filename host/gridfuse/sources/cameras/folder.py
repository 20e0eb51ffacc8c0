"""A folder of pictures: timed by a list or by their names, or else one to a frame."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import starmap
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

from ...readings import Image
from ..text import TIME_FILES, named_times, natural_order, read_times
from .matching import Finder, Nearest
from .pictures import SUFFIXES, file_image


def picture_files(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES and not file.name.startswith("."))
    return sorted(files, key=natural_order)


def number_of(file: Path) -> int:
    return int(["0", *re.findall("[0-9]+", file.stem)][-1])


def listed_times(folder: Path, files: list[Path]) -> list[float]:
    """From a list in the folder or beside it. Pictures past its end have no time."""
    lists = (place / name for place in (folder, folder.parent) for name in TIME_FILES)
    found = next(filter(Path.is_file, lists), None)
    return read_times(found, list(map(number_of, files))) if found else []


def folder_finder(
    folder: Path, offset: float, frame_count: int | None, note: Callable[[str], None]
) -> tuple[Callable[[], Finder], Iterator[Image]]:
    """What makes a Finder, and the images."""
    files = picture_files(folder / "data" if (folder / "data").is_dir() else folder)
    if not files:
        raise GridfuseError(f"{folder}: holds no pictures ({', '.join(SUFFIXES)})")
    first = (file_image(0.0, file) for file in files)
    if times := named_times(files) or listed_times(files[0].parent, files):
        if len(times) != len(files):
            raise GridfuseError(f"{folder}: has {len(files)} pictures, but its list has {len(times)} times")
        timed = sorted(zip(times, files, strict=True))
        return lambda: Nearest(lambda _: starmap(file_image, timed), offset), first
    if len(files) != frame_count:
        raise GridfuseError(
            f"{folder}: its {len(files)} pictures have no times, and the recording has "
            f"{frame_count or 'an unknown number of'} frames; add a timestamps.txt with a line for each picture"
        )
    note(f"{folder}: its pictures have no times, so they go with the frames in order")

    def in_order() -> Finder:
        rest = iter(files)
        return lambda time: next((file_image(time + offset, file) for file in rest), None)

    return in_order, first
