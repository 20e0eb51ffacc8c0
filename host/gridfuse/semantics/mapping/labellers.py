"""Where a view's class ids come from."""

from __future__ import annotations

import functools
import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
import PIL.Image

from gridfuse_codegen.errors import GridfuseError

from ...readings import Image
from ..classes import CAMVID, UNLABELLED, ClassSet
from .kernels import Bytes

if TYPE_CHECKING:
    from ..segmenter import Segmenter


class Labeller(Protocol):
    """Small enough to send to a worker. Its `repr` changes with anything that changes its labels."""

    @property
    def classes(self) -> ClassSet: ...

    def labels(self, image: Image) -> Bytes:
        """Class ids, at the picture's size or a plain scale of it. Any id past the classes says nothing."""


@dataclass(frozen=True)
class Segmented:
    """The votes of many views smooth more than a picture's own CRF would, so that is left out."""

    model: str | None
    classes: ClassSet
    input_scale: str
    digest: str

    @classmethod
    def by(
        cls, model: str | Path | None = None, classes: ClassSet | None = None, input_scale: str = "unit"
    ) -> Segmented:
        from ..segmenter import Segmenter

        found = Segmenter(model, classes=classes, input_scale=input_scale)
        digest = hashlib.sha256(found.path.read_bytes()).hexdigest()
        name = "boosted" if str(model) == "boosted" else str(found.path.absolute())
        return cls(name if model else None, found.classes, input_scale, digest)

    def labels(self, image: Image) -> Bytes:
        return _segmenter(self).labels(image.pixels())


@functools.lru_cache(maxsize=1)
def _segmenter(choice: Segmented) -> Segmenter:
    from ..segmenter import Segmenter

    return Segmenter(choice.model, solver="none", classes=choice.classes, input_scale=choice.input_scale)


@dataclass(frozen=True)
class AlreadyLabelled:
    """The pictures are class ids, in grey or with a palette, as `gridfuse segment` writes them."""

    classes: ClassSet = CAMVID

    def labels(self, image: Image) -> Bytes:
        pixels = image.pixels()
        ids = pixels[..., 0]
        if image.packed and (picture := PIL.Image.open(io.BytesIO(image.packed()))).mode == "P":
            ids = np.asarray(picture)
        elif (ids != pixels[..., 1]).any():
            raise GridfuseError(f"the picture at {image.time:.3f} s holds colours, not class ids; leave out --labelled")
        if (strays := ids[(ids > len(self.classes)) & (ids != UNLABELLED)]).size:
            raise GridfuseError(
                f"the picture at {image.time:.3f} s holds id {strays[0]}, but the classes are 0 to "
                f"{len(self.classes) - 1}; list yours with --classes"
            )
        return np.array(ids, order="C")
