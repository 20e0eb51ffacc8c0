"""Classification on this machine."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..readings import Image, Pixels
from ..results import Scene
from ..rig_choice import choose_rig
from .book import Book, Crop, Looks
from .image_supply import ImageSupply
from .inputs import checked_picture, crop_input
from .network import Network, softmax

_Evidence = tuple[Looks, NDArray[np.float32], NDArray[np.float32]]


class Classifier:
    """Gives the objects of successive scenes their classes. The rig says where the cameras are.

    With `wait=False`, `label` returns at once with what is known so far, while a thread looks at the objects.
    """

    def __init__(
        self,
        rig: Rig | str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
        threads: int = 1,
        wait: bool = True,
    ) -> None:
        self._cameras = () if rig is None else choose_rig(rig).cameras
        self._model, self._threads = model, threads
        self._worker = None if wait else ThreadPoolExecutor(1, "gridfuse classifier")
        self._pending: Future[_Evidence] | None = None
        self.supply = ImageSupply()
        self.watcher: Callable[[Looks, dict[int, Crop]], None] = lambda looks, crops: None

    @cached_property
    def network(self) -> Network:
        return Network(self._model, self._threads)

    @cached_property
    def _book(self) -> Book:
        return Book(self._cameras)

    def label(self, scene: Scene, images: Mapping[str, Pixels | Image] | None = None) -> Scene:
        """The scene with classes on its objects. `images` are H×W×3 RGB arrays of its moment, by camera name."""
        if not isinstance(scene, Scene) or not isinstance(images, Mapping | None):
            raise GridfuseError("label takes one Scene, and may take its pictures as a dict by camera name")
        if images is not None:
            scene = dataclasses.replace(scene, images=self._checked(images, scene.time))
        waiting = self.supply.is_worth_waiting(scene.time, scene.images)
        if not scene.objects:
            return scene
        if self._pending and self._pending.done():
            pending, self._pending = self._pending, None
            self._book.absorb(*pending.result())
        if not (self._pending or waiting) and (looks := self._book.choose(scene)):
            if self._worker:
                self._pending = self._worker.submit(self._evidence, looks)
            else:
                self._book.absorb(*self._evidence(looks))
        return self._book.labelled(scene)

    def classify(self, crops: Iterable[ArrayLike]) -> NDArray[np.float32]:
        """The probabilities of `gridfuse.CLASSES` for pictures of one object each, with a margin of a tenth."""
        inputs = [crop_input(np.asarray(crop), self.network.side) for crop in crops]
        return softmax(self.network.evidence(inputs)[0])

    def close(self) -> None:
        if self._worker:
            self._worker.shutdown(wait=False)

    def _evidence(self, looks: Looks) -> _Evidence:
        crops = looks.crops(self.supply.note_broken)
        self.watcher(looks, crops)
        inputs = [crop_input(crop.pixels, self.network.side, crop.box) for crop in crops.values()]
        return looks, *self.network.evidence(inputs, looks.patches, looks.motions)

    def _checked(self, images: Mapping[str, Pixels | Image], time: float) -> dict[str, Image]:
        cameras = {camera.name: camera for camera in self._cameras}
        checked = {}
        for name, image in images.items():
            if name not in cameras:
                raise GridfuseError(f"the rig has no camera named {name!r}; it has {list(cameras) or 'none'}")
            if not isinstance(image, Image):
                pixels = checked_picture(np.array(image))  # a copy, since the caller may fill the array again
                if (misfit := cameras[name].misfit(pixels.shape[1], pixels.shape[0])) is not None:
                    raise GridfuseError(misfit)
                image = Image(time, pixels.view)
            checked[name] = image
        return checked
