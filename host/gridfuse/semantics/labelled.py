"""Pictures with a class id for each pixel, in folders or zip files."""

from __future__ import annotations

import zipfile
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePath

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ..readings import Pixels
from ..sources.cameras.pictures import SUFFIXES, unpacked
from ..sources.entries import Entry, content_of, entries_of, open_zip
from . import classes as class_file
from .classes import UNLABELLED, ClassSet

_IMAGE_FOLDERS, _LABEL_FOLDERS = ("images",), ("labels", "masks", "annotations")
_MAX_DEPTH = 8
_LAYOUT = "expected the folders images and labels, with a labels/NAME.png of class ids for each picture"


@dataclass(frozen=True)
class LabelledPicture:
    picture: Entry
    labels: Entry

    @property
    def name(self) -> str:
        return PurePath(self.picture.name).stem

    def read(self, classes: ClassSet) -> tuple[Pixels, NDArray[np.uint8]]:
        """The id after the last class's means no label, as 255 does."""
        rgb = unpacked(content_of(self.picture), str(self.picture), shown=True)
        try:
            with PIL.Image.open(BytesIO(content_of(self.labels)), formats=["PNG"]) as file:
                if file.size != rgb.shape[1::-1]:
                    raise ValueError(f"it is {file.width}×{file.height}, its picture {rgb.shape[1]}×{rgb.shape[0]}")
                ids = np.asarray(file.convert("RGB") if len(file.getbands()) > 1 else file).astype(np.int32)
        except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
            raise GridfuseError(f"{self.labels}: cannot be used as a PNG of class ids: {error}") from None
        if ids.ndim == 3:
            if (ids != ids[..., :1]).any():
                raise GridfuseError(f"{self.labels}: holds colours; save it as grey or with a palette, with class ids")
            ids = ids[..., 0]
        if (strays := np.argwhere((ids > len(classes)) & (ids != UNLABELLED))).size:
            row, column = strays[0]
            raise GridfuseError(
                f"{self.labels}: the pixel at x={column}, y={row} is {ids[row, column]}, but the classes are 0 to "
                f"{len(classes) - 1}, and {len(classes)} or {UNLABELLED} means no label"
            )
        return rgb, np.where(ids < len(classes), ids, UNLABELLED).astype(np.uint8)


def find_split(data: Path, *names: str) -> Path | None:
    """The first of these that `data` holds as a folder or a zip file."""
    entries = {entry.name.lower(): entry for entry in data.iterdir()} if data.is_dir() else {}
    return next(
        (entries[key] for name in names for key in (name.lower(), f"{name}.zip".lower()) if key in entries), None
    )


def classes_beside(data: Path) -> ClassSet | None:
    """From the classes.csv in `data` or in the folder that holds it."""
    files = [folder / class_file.FILE for folder in (data, data.absolute().parent)]
    return next((ClassSet.load(file) for file in files if file.is_file()), None)


def labelled_pictures(data: Path) -> list[LabelledPicture]:
    try:
        images, labels = _folders(data if data.is_dir() else zipfile.Path(open_zip(data)), data)
    except OSError as error:
        raise GridfuseError(f"{data}: {error.strerror}") from None
    answers = {PurePath(name).stem: file for name, file in entries_of(labels).items() if name.endswith(".png")}
    found = []
    for name, file in entries_of(images).items():
        if name.endswith(SUFFIXES):
            if PurePath(name).stem not in answers:
                raise GridfuseError(f"{file}: has no {PurePath(file.name).stem}.png in {labels}")
            found.append(LabelledPicture(file, answers[PurePath(name).stem]))
    if not found:
        raise GridfuseError(f"{images}: holds no pictures")
    return found


def _folders(root: Entry, data: Path, depth: int = 0) -> tuple[Entry, Entry]:
    folders = {name: entry for name, entry in entries_of(root).items() if entry.is_dir()}
    images, labels = (
        [folders[name] for name in names if name in folders] for names in (_IMAGE_FOLDERS, _LABEL_FOLDERS)
    )
    if images and labels:
        return images[0], labels[0]
    if root is data and (annotations := data.with_name(f"{data.name or '_'}annot")).is_dir():  # SegNet's CamVid
        return data, annotations
    if len(folders) == 1 and not images and not labels and depth < _MAX_DEPTH:
        return _folders(folders.popitem()[1], data, depth + 1)
    raise GridfuseError(f"{data}: {_LAYOUT}")
