"""Lines of the small text files that go with recordings, and the times in them or in file names."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from .entries import ZIP_ERRORS, Entry

MAX_LINE = 1 << 16
MAX_LINES_IN_ZIP = 2_000_000
TIME_FILES = ("timestamps.txt", "times.txt")
_EPOCH_TIME = re.compile(r"(?<!\d)(1\d{9})(?:[._]?(\d{3,9})|\.(\d+))?(?!\d)")


def line_too_long(path: Entry, number: int) -> GridfuseError:
    return GridfuseError(f"{path}: line {number} is too long; the limit is {MAX_LINE} characters")


def numbered_lines(path: Entry) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers from 1."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise line_too_long(path, number)
                if number > MAX_LINES_IN_ZIP and not isinstance(path, Path):
                    raise GridfuseError(f"{path}: has too many lines; the limit in a zip file is {MAX_LINES_IN_ZIP:,}")
                if line := line.strip():
                    yield number, line
    except OSError as error:
        raise GridfuseError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise GridfuseError(f"{path}: not UTF-8 text; save the file as UTF-8") from None
    except GridfuseError:
        raise
    except ZIP_ERRORS as error:
        raise GridfuseError(f"{path}: its zip file is damaged: {error}") from None


def csv_cells(line: str, separator: str) -> list[str]:
    """Of one line of a CSV file, stripped. Python 3.10's reader fails on a NUL."""
    rows = csv.reader([line.replace("\0", "\N{REPLACEMENT CHARACTER}")], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows)]


def read_times(path: Path, numbers: list[int]) -> list[float]:
    """Seconds since 1970 for the scans or images with these numbers. The list is shorter where the file is cut."""
    lines = [(number, line) for number, line in numbered_lines(path) if line[0].isdigit()]
    if len(lines) > 1 and len(lines[-1][1]) < len(lines[-2][1]) and len(lines) < len(numbers):
        lines.pop()
    if len(lines) > len(numbers):  # some scans were removed, and their lines kept
        lines = [lines[number] for number in numbers if number < len(lines)]
    times = []
    for number, line in lines:
        try:
            is_date = ":" in line
            times.append(int(np.datetime64(line, "ns").astype(np.int64)) / 1e9 if is_date else float(line))
        except ValueError:
            if number == lines[-1][0] and times:
                break
            raise GridfuseError(
                f"{path}: line {number}: {line[:40]!r} is not a time such as 2011-09-26 13:04:32.335337762"
            ) from None
    return times


def named_times(files: list[Path]) -> list[float]:
    """Seconds since 1970, where each file's name has a time of its own."""
    named = [found for file in files if (found := _EPOCH_TIME.search(file.stem))]
    times = [float(f"{found[1]}.{found[2] or found[3] or 0}") for found in named]
    return times if len(set(times)) == len(files) else []


def natural_order(file: Path) -> list[str | int]:
    """scan_2 comes before scan_10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", file.stem.lower()))]
