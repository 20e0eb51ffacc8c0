"""The Point Cloud Library's PCD files: ascii, binary and binary_compressed."""

from __future__ import annotations

import struct
from itertools import accumulate
from typing import Any, BinaryIO

import numpy as np

from .body import binary_rows, header_lines, text_rows
from .fields import MAX_BYTES, Cloud, checked_count, cloud_of, wanted_fields

_MOST_EXPANSION = 100  # LZF copies at most 264 bytes for 3


def read_pcd(file: BinaryIO) -> Cloud:
    header: dict[str, list[str]] = {}
    for key, *values in header_lines(file):
        header[key] = values
        if key == "data":
            break
    try:
        names = header.get("fields") or header["columns"]
        counts = [int(count) for count in header.get("count", ["1"] * len(names))]
        kinds = [np.dtype(f"<{kind}{size}") for kind, size in zip(header["type"], header["size"], strict=True)]
        height, encoding = int(header.get("height", ["1"])[0]), header["data"][0]
        count = int(header["points"][0]) if "points" in header else height * int(header["width"][0])
        if not len(names) == len(counts) == len(kinds) or not all(0 < n < 1 << 16 for n in counts):
            raise ValueError
        if any(kind.kind not in "iuf" for kind in kinds):
            raise ValueError
        viewpoint = [float(value) for value in header.get("viewpoint", [])]
    except KeyError as error:
        raise ValueError(f"its header has no {error.args[0].upper()} line") from None
    except (ValueError, TypeError, IndexError, SyntaxError):
        raise ValueError("its header's FIELDS, SIZE, TYPE, COUNT, HEIGHT and POINTS do not fit together") from None
    checked_count(count)
    shape = (height, count // height) if height > 0 and count % height == 0 else (1, count)
    places = [names.index(name) for name in wanted_fields(names)]
    offsets = [0, *accumulate(kind.itemsize * n for kind, n in zip(kinds, counts, strict=True))]
    fields = {names[place]: (kinds[place], offsets[place]) for place in places}

    if count == 0:
        cloud = Cloud(np.empty((0, 3), np.float32))
    elif encoding == "ascii":
        cloud = text_rows(file, {names[place]: sum(counts[:place]) for place in places}, shape)
    elif encoding == "binary":
        formats, starts = zip(*fields.values(), strict=True)
        row: Any = {"names": list(fields), "formats": formats, "offsets": starts, "itemsize": offsets[-1]}
        cloud = binary_rows(file, np.dtype(row), shape)
    elif encoding == "binary_compressed":
        data = _decompressed(file, count * offsets[-1])  # field by field, not point by point
        cloud = cloud_of(fields, lambda n: np.frombuffer(data, fields[n][0], count, fields[n][1] * count), shape)
    else:
        raise ValueError(f"its DATA is {encoding[:30]!r}, not ascii, binary or binary_compressed")
    if viewpoint not in ([], [0, 0, 0, 1, 0, 0, 0]):
        return cloud._replace(remark="VIEWPOINT is ignored; the points are taken to be in the sensor's frame")
    return cloud


def _decompressed(file: BinaryIO, size: int) -> bytes:
    import lzf

    if size > MAX_BYTES:
        raise ValueError(f"its points unpack to {size} bytes; the limit for a scan is {MAX_BYTES >> 20} MiB")
    try:
        packed_size, stated = struct.unpack("<II", file.read(8))
        packed = file.read()[:packed_size]
        data = lzf.decompress(packed, size) if stated == size <= _MOST_EXPANSION * len(packed) else None
    except (ValueError, struct.error):
        data = None
    if data is None or len(data) != size:
        raise ValueError("its compressed points are truncated or corrupt")
    return bytes(data)
