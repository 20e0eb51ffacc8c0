"""Where beams get their class probabilities: a segmenter behind the rig's cameras, or the user's files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..camera_model import project
from ..readings import Frame
from ..sources.base import Source
from ..sources.cloud_shape import Points
from ..sources.recording import Tally
from ..sources.text import natural_order
from ..sources.transforms import inverse
from .beams import BadProbabilities, Probabilities


class CameraClasses:
    """Points that no camera sees get the uniform vector; where several do, the mean."""

    def __init__(self, rig: Rig, classes: Sequence[str], model: str | os.PathLike[str] | None = None) -> None:
        from ..semantics.segmenter import Segmenter

        self._cameras, self._segmenter = rig.cameras, Segmenter(model)
        theirs = [name.lower() for name in self._segmenter.classes.names]
        if sorted(theirs) != sorted(name.lower() for name in classes):
            raise GridfuseError(
                f"the map's classes are {', '.join(classes)}, but the segmenter's are {', '.join(theirs)}; give "
                "--segmenter the model that made the map, or add --no-camera"
            )
        self._order = [theirs.index(name.lower()) for name in classes]
        self.notes: list[str] = []
        self._broken = Tally(self.notes)

    def __call__(self, frame: Frame, points: Points) -> Probabilities:
        sums = np.full((len(points), len(self._order)), 1e-9)
        for camera in self._cameras:
            if (image := frame.images.get(camera.name)) is None:
                continue
            moved = np.eye(4) if image.pose is None or frame.pose is None else inverse(image.pose) @ frame.pose
            pixels = np.rint(project(camera, points @ moved[:3, :3].T + moved[:3, 3]))
            seen = ((pixels >= 0) & (pixels < camera.size)).all(axis=1)
            if not seen.any():
                continue
            try:
                picture = image.pixels()
            except GridfuseError as error:
                self._broken.add(f"{error}; that frame went by geometry")
                continue
            columns, rows = pixels[seen].astype(int).T
            sums[seen] += self._segmenter.probabilities(picture)[rows, columns][:, self._order]
        return np.asarray(sums / sums.sum(axis=1, keepdims=True))


class ArrayFiles:
    """A .npy file for each reading, in the order of their names. With several sensors, each has a subfolder."""

    def __init__(self, folder: Path, source: Source) -> None:
        if not folder.is_dir():
            raise GridfuseError(f"{folder}: no such folder; --probabilities names one with a .npy file for each scan")
        names = [sensor.name for sensor in source.rig.sensors]
        self._folders = {name: folder / name for name in names if (folder / name).is_dir()} or {names[0]: folder}
        self._files = {
            name: sorted((file for file in place.glob("[!.]*") if file.suffix.lower() == ".npy"), key=natural_order)
            for name, place in self._folders.items()
        }
        self._used = dict.fromkeys(self._files, 0)
        for name, files in self._files.items():
            if not files or (len(names) == 1 and source.frame_count not in (None, len(files))):
                scans = source.frame_count or "the"
                raise GridfuseError(f"{self._folders[name]}: has {len(files)} .npy files for {scans} scans of {name}")

    @property
    def notes(self) -> list[str]:
        return [
            f"{self._folders[name]}: {used} of its {len(self._files[name])} files were used, file n for frame n"
            for name, used in self._used.items()
            if used < len(self._files[name])
        ]

    @contextmanager
    def following(self, frame: Frame) -> Iterator[Mapping[str, ArrayLike]]:
        """The next array of each sensor in the frame. A complaint about one gets its file's name."""
        files, arrays = {}, {}
        for name in self._files.keys() & frame.readings.keys():
            if self._used[name] == len(self._files[name]):
                raise GridfuseError(f"{self._folders[name]}: has only {self._used[name]} .npy files; give one a scan")
            files[name] = self._files[name][self._used[name]]
            self._used[name] += 1
            try:
                arrays[name] = np.lib.format.open_memmap(files[name], "r")
            except (ValueError, OSError) as error:
                raise GridfuseError(f"{files[name]}: not an array as numpy.save writes it: {error}") from None
        try:
            yield arrays
        except BadProbabilities as error:
            raise GridfuseError(f"{files[error.sensor]}: {error}") from None
