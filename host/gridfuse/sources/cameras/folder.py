"""A folder of pictures: timed by a list or by their names, or else one to a frame."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

from ...readings import Image
from ..text import read_times
from .matching import Finder, Nearest
from .pictures import SUFFIXES, file_image

_TIME_FILES = ("timestamps.txt", "times.txt")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def picture_files(folder: Path) -> list[Path]:
    """In the order of the last number in their names."""
    files = (file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES and not file.name.startswith("."))
    return sorted(files, key=lambda file: (number_of(file), file.name))


def number_of(file: Path) -> float:
    return float(["0", *_NUMBER.findall(file.stem)][-1])


def listed_times(folder: Path, files: list[Path]) -> list[float]:
    """From a list in the folder or beside it. Pictures past its end have no time."""
    lists = (place / name for place in (folder, folder.parent) for name in _TIME_FILES)
    found = next(filter(Path.is_file, lists), None)
    return read_times(found, [int(number_of(file)) for file in files]) if found else []


def folder_finder(
    folder: Path, offset: float, frame_count: int | None, note: Callable[[str], None]
) -> tuple[Callable[[], Finder], Iterator[Image]]:
    """What makes a Finder, and the images."""
    files = picture_files(folder / "data" if (folder / "data").is_dir() else folder)
    if not files:
        raise GridfuseError(f"{folder}: holds no pictures ({', '.join(SUFFIXES)})")
    first = (file_image(0.0, file) for file in files)
    if times := listed_times(files[0].parent, files) or _named_times(files):
        return lambda: Nearest(lambda _: map(file_image, times, files), offset), first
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


def _named_times(files: list[Path]) -> list[float]:
    """Names such as 1700000000.125.png, or whole milli-, micro- or nanoseconds since 1970."""
    numbers = [number_of(file) for file in files]
    if all("." in file.stem for file in files) and len(set(numbers)) == len(files) and any(n % 1 for n in numbers):
        return numbers
    unit = next((unit for unit in (1, 1e3, 1e6, 1e9) if 1e9 <= numbers[0] / unit < 5e9), None)
    return [number / unit for number in numbers] if unit else []
