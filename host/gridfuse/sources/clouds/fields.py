"""A cloud's named fields, of any type and byte order, to the points that gridfuse takes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_POINTS = 1 << 22
MAX_BYTES = 1 << 30
"""Of a file, and of its points once they are unpacked."""
MAX_HEADER_LINES = 1000
_INTENSITY = ("intensity", "scalar_intensity", "reflectivity", "i")
_RING = ("ring", "channel")
_PLAIN = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])


class Cloud(NamedTuple):
    points: NDArray[np.float32]
    layers: int | None = None
    remark: str | None = None


def wanted_fields(names: Collection[str]) -> list[str]:
    """x, y and z, then the intensity and the ring if they are there. Raises ValueError without the first three."""
    if not {"x", "y", "z"} <= set(names):
        raise ValueError(f"it needs the fields x, y and z, and has {', '.join(names)[:200] or 'none'}")
    return ["x", "y", "z", *(found[0] for group in (_INTENSITY, _RING) if (found := [n for n in group if n in names]))]


def cloud_of(names: Collection[str], column: Callable[[str], Any], shape: tuple[int, int]) -> Cloud:
    """`column` gives a field by its lower-case name, with a value for each of `shape`'s points."""
    wanted = wanted_fields(names)
    ring = wanted.pop() if wanted[-1] in _RING else None
    points = np.empty((*shape, len(wanted)), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # a float64 too large for float32 becomes inf: no return
        for place, name in enumerate(wanted):
            points[:, :, place] = column(name).reshape(shape)
        layers = min(shape)
        if layers <= 1 and ring:
            # A prime stride meets every ring, whether the points are stored by ring or by firing.
            rings = column(ring).reshape(-1)[:: 7 if points.size > 40_000 else 1]
            layers = int(np.count_nonzero(np.bincount(rings.astype(np.uint16))))
    return Cloud(points.reshape(-1, len(wanted)), layers if 1 < layers <= 1024 else None)


def cloud_of_table(table: NDArray[np.void], shape: tuple[int, int]) -> Cloud:
    if table.dtype == _PLAIN and min(shape) == 1:
        return Cloud(np.ascontiguousarray(table).view("<f4").reshape(-1, 4))
    names = {name.lower(): name for name in table.dtype.names or ()}
    return cloud_of(names, lambda name: table[names[name]], shape)


def checked_count(count: int) -> int:
    if not 0 <= count <= MAX_POINTS:
        raise ValueError(f"it has {count} points; the limit for a scan is {MAX_POINTS}")
    return count
