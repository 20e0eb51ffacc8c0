"""What PCD and PLY files have in common: lines of header, then rows of points in text or binary."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np

from .fields import MAX_HEADER_LINES, Cloud, cloud_of, cloud_of_table, wanted_fields


def header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """Each line's words in lower case, without blank lines. The file is left just after the last line taken."""
    for _ in range(MAX_HEADER_LINES):
        if words := file.readline(4096).decode("utf-8-sig", "replace").lower().split():
            yield words
    raise ValueError("its header is cut short, or is not of this format")


def binary_rows(file: BinaryIO, row: np.dtype[Any], shape: tuple[int, int]) -> Cloud:
    count, start = shape[0] * shape[1], file.tell()
    held = (file.seek(0, io.SEEK_END) - start) // max(row.itemsize, 1)
    if held < count:
        raise ValueError(f"truncated after {max(held, 0)} of {count} points")
    file.seek(start)
    return cloud_of_table(np.frombuffer(file.read(count * row.itemsize), row, count), shape)


def text_rows(file: BinaryIO, columns: Mapping[str, int], shape: tuple[int, int]) -> Cloud:
    """`columns` says where in a row each field is."""
    from .text_numbers import read_rows

    wanted = wanted_fields(columns)
    rows = read_rows(file.read(), [columns[name] for name in wanted], shape[0] * shape[1])
    return cloud_of(wanted, lambda name: rows[:, wanted.index(name)], shape)
