"""A CSV with a row for each picture, as people write them and as Udacity's simulator does."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from itertools import chain, islice
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ...sources.cameras.pictures import SUFFIXES
from ...sources.entries import Entry
from ...sources.text import csv_cells, numbered_lines
from ..retina import MODEL_CAR_LOCK
from .drive import Controls, Drive, NoDrive, Scale, unit_named
from .listed import Pictures, Record, limited, listed_samples

HEADER_LINES = 30
UDACITY_LOCK = 0.17
"""Its stick ends at 25° of a full-size car's wheels."""
_UDACITY = ["center", "left", "right", "steering", "throttle", "brake", "speed"]
_UDACITY_TIME = re.compile(r"(\d{4}(?:_\d\d){5}_\d{3})\.\w+$")
_PICTURE = ("file", "filename", "image", "img", "picture", "center", "centre", "path", "cam", "frame", "name")
_STEERING = ("curvature", "steering", "steer", "angle")
_TIME = ("t", "time", "timestamp", "stamp", "seconds", "milliseconds")


class _Columns(NamedTuple):
    separator: str
    names: list[str]
    picture: int
    steering: int
    time: int | None


def read_table(table: Entry, folders: Sequence[Entry], controls: Controls) -> Drive:
    """The pictures are looked for in `folders`."""
    columns, lines = _layout(table, controls)
    udacity, notes = columns.names[:4] == _UDACITY[:4], list[str]()
    unit = unit_named(columns.names[columns.steering])
    scale = Scale(controls, unit, notes, table, UDACITY_LOCK if udacity else MODEL_CAR_LOCK)
    records = _in_seconds(list(limited(_records(table, lines, columns, scale), table)))
    samples = listed_samples(records, Pictures(folders), table, notes)
    kind = "Udacity simulator log" if udacity else "pictures with a CSV"
    return Drive(PurePath(table.name).stem, kind, samples.__iter__, len(samples), scale.full_lock, notes)


def _layout(table: Entry, controls: Controls) -> tuple[_Columns, Iterator[tuple[int, str]]]:
    """The columns, and the lines from the first that names a picture."""
    lines = ((number, line) for number, line in numbered_lines(table) if not line.startswith("#"))
    above: list[str] = []
    for number, line in islice(lines, HEADER_LINES):
        for separator in ";\t|, ":
            cells = csv_cells(line, separator)
            shown = [place for place, cell in enumerate(cells) if cell.lower().endswith(SUFFIXES)]
            if len(cells) > 1 and shown and (separator != " " or "," not in line):
                names = _names([csv_cells(text.lower(), separator) for text in above], cells, shown)
                picture = _column(table, names, controls.camera, _PICTURE, shown, "--camera", shown[0])
                others = [place for place in range(len(names)) if place not in shown]
                steering = _column(table, names, controls.steering, _STEERING, others, "--steering")
                time = next((place for place in others if set(_words(names[place])[:1]) & set(_TIME)), None)
                return _Columns(separator, names, picture, steering, time), chain([(number, line)], lines)
        above.append(line)
    raise NoDrive(
        f"{table}: none of its first {HEADER_LINES} lines names a picture; expected a header such as "
        "file,t,steering and rows such as frames/0.jpg,0.05,-0.3"
    )


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", name)


def _names(above: list[list[str]], cells: list[str], shown: list[int]) -> list[str]:
    """From the nearest line above that reads as a header, or else by the row's shape."""
    headers = [row for row in reversed(above) if sum(bool(_words(cell)) for cell in row) > 1]
    if headers:
        return next((row for row in headers if re.search("|".join(_STEERING), " ".join(row))), headers[0])
    if shown[:1] == [0] and len(cells) == len(_UDACITY) and (len(shown) == 3 or _UDACITY_TIME.search(cells[0])):
        return _UDACITY
    return ["file" if place in shown else "steering" for place in range(2)] if len(cells) == 2 else []


def _column(
    table: Entry,
    names: list[str],
    asked: str | None,
    known: Sequence[str],
    places: list[int],
    option: str,
    otherwise: int | None = None,
) -> int:
    if not names:
        raise GridfuseError(f"{table}: add a first row that names its columns, such as file,t,steering")
    if asked and asked.lower() in names:
        return names.index(asked.lower())
    for word in () if asked else known:
        found = [place for place in places if place < len(names) and word in names[place]]
        found = [place for place in found if names[place] == word] or found
        if len(found) == 1:
            return found[0]
        if found and otherwise is None:
            break
    if otherwise is None or asked:
        wanted = f"has no column {asked!r}" if asked else "has no one column that is plainly the steering"
        raise GridfuseError(f"{table}: {wanted}; give {option} one of: {', '.join(filter(None, names))[:400]}")
    return otherwise


def _records(table: Entry, lines: Iterator[tuple[int, str]], columns: _Columns, scale: Scale) -> Iterator[Record]:
    for number, line in lines:
        place, cells = f"{table}: line {number}", csv_cells(line, columns.separator)
        if not any(cells) or [cell.lower() for cell in cells] == columns.names:
            continue
        if any(cells[len(columns.names) :]):
            raise GridfuseError(f"{place}: has {len(cells)} cells for {len(columns.names)} columns; write 0.5, not 0,5")
        cells += [""] * (len(columns.names) - len(cells))
        picture, steering = cells[columns.picture], cells[columns.steering]
        curvature = scale.curvature(_number(steering, "steering", place), place) if steering else None
        yield Record(place, picture, _time(cells, columns, place), curvature)


def _number(text: str, what: str, place: str) -> float:
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise GridfuseError(f"{place}: the {what} {text[:40]!r} is not a number") from None


def _time(cells: list[str], columns: _Columns, place: str) -> float | None:
    try:
        if columns.time is None:
            named = _UDACITY_TIME.search(cells[columns.picture])
            moment = datetime.strptime(named[1], "%Y_%m_%d_%H_%M_%S_%f") if named else None
            return moment.replace(tzinfo=timezone.utc).timestamp() if moment else None
        if ":" in (text := cells[columns.time]):
            return int(np.datetime64(text.removesuffix("Z"), "us").astype(np.int64)) / 1e6
    except ValueError:
        raise GridfuseError(f"{place}: its time is neither a number nor as in 2024-05-17 13:04:32.335") from None
    if not abs(time := _number(text, "time", place)) < 1e20:
        raise GridfuseError(f"{place}: the time is {text[:40]}")
    return time


def _in_seconds(records: list[Record]) -> list[Record]:
    """No camera for driving takes 3 s for a picture: such times are in milliseconds, or smaller units."""
    times, divisor = [record.time for record in records if record.time is not None], 1.0
    step = float(np.median(np.abs(np.diff(times)))) if len(times) > 1 else 0.0
    while step / divisor >= 3:
        divisor *= 1000
    return [record if record.time is None else record._replace(time=record.time / divisor) for record in records]
