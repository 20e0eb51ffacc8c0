"""The evidence along tracks, kept by the edge's own C."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import library as shared_library
from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from .. import vision_library
from ..camera_model import view_of
from ..edge_data import CLASS_DTYPE
from ..readings import Image, Pixels
from ..results import Scene, with_classes
from .inputs import PATCH_SHAPE, Sight


@dataclass(frozen=True, eq=False)
class Crop:
    pixels: Pixels
    """The whole picture."""
    box: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Looks:
    """The objects of one scene that are due for a look. Either all have a patch and a motion, or none."""

    batch: Any
    pictures: Sequence[tuple[Camera, Image]]
    ids: list[int]
    patches: NDArray[np.float32]
    motions: NDArray[np.float32]

    def crops(self, broken: Callable[[GridfuseError], None]) -> dict[int, Crop]:
        """By object id. This decodes the pictures that are needed; a broken one is reported, and shows nothing."""
        views = [self.batch.views[look] for look in range(len(self.ids))]
        decoded = {}
        for view in set(views) - {-1}:
            try:
                decoded[view] = self.pictures[view][1].pixels()
            except GridfuseError as error:
                broken(error)
        crops = {}
        for look, view in enumerate(views):
            if view in decoded:
                scales = np.tile(np.divide(decoded[view].shape[1::-1], self.pictures[view][0].size), 2)
                crops[self.ids[look]] = Crop(decoded[view], tuple((scales * list(self.batch.boxes[look])).tolist()))
            else:
                self.batch.views[look] = -1
        return crops


class Book:
    def __init__(self, cameras: Sequence[Camera]) -> None:
        self._cameras = cameras
        self._ffi, self._library = vision_library.load()
        self._book = shared_library.allocate(self._library.gf_evidence_book_bytes())

    def choose(self, scene: Scene) -> Looks | None:
        pictures = [(camera, scene.images[camera.name]) for camera in self._cameras if camera.name in scene.images]
        views = [view_of(*picture, scene.time, scene.pose, scene.grid.origin) for picture in pictures]
        sight = Sight(scene.grid, scene.objects, views, scene.time, with_cells="grid" not in scene.absent)
        batch = self._ffi.new("gf_batch *")
        if not self._library.gf_choose_looks(self._book, sight.pointer, batch):
            return None
        patches, motions = (
            np.frombuffer(self._ffi.buffer(rows), np.float32).reshape(-1, *shape)[: batch.patch_count].copy()
            for rows, shape in ((batch.patches, PATCH_SHAPE), (batch.motions, (3,)))
        )
        return Looks(batch, pictures, list(batch.ids[0 : batch.count]), patches, motions)

    def absorb(self, looks: Looks, by_crop: NDArray[np.float32], by_patch: NDArray[np.float32]) -> None:
        self._library.gf_absorb(self._book, looks.batch, *map(self._ffi.from_buffer, (by_crop, by_patch)))

    def labelled(self, scene: Scene) -> Scene:
        rows = np.empty(len(scene.objects), CLASS_DTYPE)
        sight = Sight(scene.grid, scene.objects, time=scene.time)
        count = self._library.gf_track_classes(self._book, sight.pointer, self._ffi.from_buffer(rows))
        return dataclasses.replace(scene, objects=with_classes(scene.objects, rows[:count]))
