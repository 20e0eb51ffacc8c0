"""Rows of numbers in text. They are parsed in C, as NumPy's parser takes most of the time of reading such a cloud."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import library

_DECLARATION = """uint32_t gf_read_rows(const char *text, const int32_t *places, uint32_t columns, float *out,
                                        uint32_t width, uint32_t rows, size_t *stop);"""


def read_rows(text: bytes, columns: Sequence[int], count: int) -> NDArray[np.float32]:
    """Those columns of the first `count` rows. Raises ValueError."""
    ffi, parser = library.load_helper("text", _DECLARATION, ("ports/text",))
    places = np.full(max(columns) + 1, -1, np.int32)
    places[list(columns)] = range(len(columns))
    rows, stop = np.empty((count, len(columns)), np.float32), ffi.new("size_t *")
    order, out = ffi.from_buffer("int32_t[]", places), ffi.from_buffer("float[]", rows)
    read = parser.gf_read_rows(text, order, len(places), out, len(columns), count, stop)
    if read == count:
        return rows
    line, ended, _ = text[stop[0] : stop[0] + 4096].partition(b"\n")
    if ended or len(line) == 4096:
        shown = line[:60].decode(errors="replace").strip()
        raise ValueError(f"its points are not rows of numbers with spaces between: point {read + 1} is {shown!r}")
    raise ValueError(f"truncated after {read} of {count} points")
