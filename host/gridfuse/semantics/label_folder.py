"""The folder that `gridfuse segment` fills: class ids, overlays, and what the ids mean."""

from __future__ import annotations

import os
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from PIL import Image

from gridfuse_codegen.errors import GridfuseError

from ..readings import Pixels
from ..sinks.whole_file import refuse_existing
from . import classes as class_file
from .classes import ClassSet
from .crf import Labels
from .overlay import legend, overlay

OVERLAYS = "overlays"


class LabelFolder:
    """Refuses at once if a result of `pictures` would replace one of them, another result or, unasked, any file."""

    def __init__(self, path: Path, pictures: Sequence[Path], classes: ClassSet, overwrite: bool) -> None:
        self.path, self._classes, self._listed = path, classes, False
        if path.exists() and not path.is_dir():
            raise GridfuseError(f"{path}: is a file, but --out names a folder")
        inputs, stems = {picture.resolve() for picture in pictures}, dict[str, Path]()
        for picture in pictures:
            if (twin := stems.setdefault(picture.stem.casefold(), picture)) != picture:
                raise GridfuseError(f"{twin} and {picture} would both give {picture.stem}.png; give each its own --out")
            for file in self._files_of(picture.stem):
                if file.resolve() in inputs:
                    raise GridfuseError(f"{file}: is one of the inputs, so it is never replaced; choose another --out")
                refuse_existing(file, overwrite)
        listing = path / class_file.FILE
        if listing.exists() and not overwrite and ClassSet.load(listing) != classes:
            raise GridfuseError(f"{listing}: lists other classes; choose another --out, or add --overwrite")
        self._keeps_listing = listing.exists() and not overwrite

    def add(self, stem: str, rgb: Pixels, labels: Labels) -> None:
        if not self._listed:
            (self.path / OVERLAYS).mkdir(parents=True, exist_ok=True)
            if not self._keeps_listing:
                _put(self.path / class_file.FILE, self._classes.to_csv().encode())
            _put(self.path / OVERLAYS / "legend.png", _packed(legend(self._classes), "PNG"))
            self._listed = True
        ids_file, overlay_file = self._files_of(stem)
        _put(overlay_file, _packed(overlay(rgb, labels, self._classes), "JPEG"))
        _put(ids_file, _packed(labels, "PNG"))

    def _files_of(self, stem: str) -> tuple[Path, Path]:
        return self.path / f"{stem}.png", self.path / OVERLAYS / f"{stem}.jpg"


def _packed(pixels: Pixels, kind: str) -> bytes:
    Image.fromarray(pixels).save(content := BytesIO(), kind, quality=90, compress_level=3)
    return content.getvalue()


def _put(file: Path, content: bytes) -> None:
    draft = file.with_name(f".unfinished-{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    except OSError as error:
        raise GridfuseError(f"{file}: cannot write: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
