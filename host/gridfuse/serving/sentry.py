"""Tells from raw readings, at little cost, whether anything has come into a still scene."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.rig import Rig, Sensor

from ..readings import Frame, Pose, Scan
from ..scan_encoding import as_points

POINTS_TO_WAKE, FRAMES_TO_ADD = 3, 3
"""So many new returns in one place, within so many frames. Fewer may be dust or rain."""
_TABLE_BITS = 22
_STRIDES = np.array([1, 509, 509 * 503, 0], np.float32)
_VOXEL_CELLS, _PLACE_CELLS, _MARGIN_CELLS = 2, 5, 5
_CORNERS = np.array(list(product((-0.25, 0.25), repeat=3)), np.float32)
_MOST_SUSPECTS = 500
Points = NDArray[np.floating[Any]]


class Sentry:
    """Remembers, in a hash table for each sensor, which voxels gave returns."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._per_voxel = rig, np.float32(1 / (_VOXEL_CELLS * rig.grid.resolution))
        self._reach = (np.array(rig.grid.size) / 2 + _MARGIN_CELLS) * rig.grid.resolution
        self._known: dict[str, NDArray[np.bool_]] = {}
        self._noted: list[tuple[str, NDArray[np.int32]]] = []
        self._recent: deque[Counter[tuple[int, ...]]] = deque(maxlen=FRAMES_TO_ADD * len(rig.sensors))

    def forget(self) -> None:
        self._known.clear()

    def note(self, frame: Frame) -> None:
        self._noted += [(sensor.name, _keys(points * self._per_voxel)) for sensor, points in self._clouds(frame)]

    def settle(self, learn: bool) -> None:
        """What was noted is learnt only if it proved to be still, or an arrival's first steps would hide the next."""
        for name, keys in self._noted if learn else ():
            if name not in self._known:
                self._known[name] = np.zeros(1 << _TABLE_BITS, bool)
            self._known[name][keys] = True
        self._noted.clear()
        self._recent.clear()

    def sees_a_change(self, frame: Frame, pose: Pose) -> bool:
        """Against what it has learnt, which this leaves as it is: so even a creeping thing is noticed in the end."""
        for sensor, points in self._clouds(frame):
            if (known := self._known.get(sensor.name)) is None:
                return True
            new = points[np.flatnonzero(~known.take(_keys(points * self._per_voxel))), :3]
            to_grid = pose[:3, :3] @ np.array(sensor.mount)[:3]
            placed = new @ to_grid[:, :3].T + to_grid[:, 3]
            matters = (np.abs(placed[:, :2]) < self._reach).all(axis=1)
            if not sensor.planar:  # with room for a slope, and none for treetops
                matters &= placed[:, 2] < self._rig.grid.height_band[1] + 0.1 * np.hypot(*placed[:, :2].T)
            if matters.sum() > _MOST_SUSPECTS:
                return True
            # Noise moves the return of a still surface just across a voxel's side.
            around = (new[matters, None] * self._per_voxel + _CORNERS).reshape(-1, 3)
            alone = ~known.take(_keys(around)).reshape(-1, len(_CORNERS)).any(axis=1)
            places = placed[matters][alone, :2] // (_PLACE_CELLS * self._rig.grid.resolution)
            self._recent.append(Counter(map(tuple, places.tolist())))
        return max(sum(self._recent, Counter()).values(), default=0) >= POINTS_TO_WAKE

    def _clouds(self, frame: Frame) -> Iterator[tuple[Sensor, Points]]:
        for sensor in self._rig.sensors:
            reading = frame.readings.get(sensor.name)
            if isinstance(reading, Scan):
                yield sensor, as_points(reading, np.atleast_2d(np.asarray(reading.ranges, float)), sensor)
            elif reading is not None:
                yield sensor, np.asarray(reading, np.float32)


def _keys(voxels: Points) -> NDArray[np.int32]:
    with np.errstate(invalid="ignore"):  # beams with no return all share one key
        return (np.floor(voxels) @ _STRIDES[: voxels.shape[1]]).astype(np.int32) & ((1 << _TABLE_BITS) - 1)
