"""A folder of PCD, PLY, .bin or .npy files with a scan in each, or one such file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from .clouds.arrays import bin_width, read_bin, read_npy
from .clouds.fields import MAX_BYTES, Cloud
from .clouds.pcd import read_pcd
from .clouds.ply import read_ply
from .formats import CLOUD_SUFFIXES
from .recording import Recording, Stream, Sweep, Tally
from .text import TIME_FILES, named_times, natural_order, read_times

STREAM = "lidar"


class CloudFiles(Recording):
    format = "point cloud files"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        files = _clouds_in(path) if path.is_dir() else [path]
        self._suffix = Counter(file.suffix.lower() for file in files).most_common(1)[0][0]
        self._files = sorted((file for file in files if file.suffix.lower() == self._suffix), key=natural_order)
        if len(self._files) < len(files):
            self.note(f"{path}: its {self._suffix} files are read, and {len(files) - len(self._files)} others are not")
        self._width = self._bin_width() if self._suffix == ".bin" else 0
        self._numbers = _numbers(self._files)
        self._times = self._read_times()
        self.has_times = bool(self._times)
        if path.is_dir():
            self.poses_file = min(path.glob("poses*.txt"), default=None)
        kind = f"{self._suffix} files" + (f" of {self._width} float32 numbers a point" if self._width else "")
        self.streams = [Stream(STREAM, count=len(self._files), numbers=self._numbers, kind=kind)]

    def _bin_width(self) -> int:
        fullest = max(self._files[:20], key=lambda file: file.stat().st_size)
        try:
            return bin_width(fullest)
        except ValueError as error:
            raise GridfuseError(f"{fullest}: {error}") from None

    def _read_times(self) -> list[float]:
        places = (self.path, self.path.resolve().parent) if self.path.is_dir() else ()
        for file in (place / name for place in places for name in TIME_FILES if (place / name).is_file()):
            if len(times := read_times(file, self._numbers)) == len(self._files):
                return times
            self.note(f"{file}: is not used, as it has {len(times)} times for {len(self._files)} scans")
        if not (times := named_times(self._files)):
            return []
        self._files = [file for _, file in sorted(zip(times, self._files, strict=True))]
        return sorted(times)

    def _cloud(self, path: Path) -> Cloud:
        if not self._width and path.stat().st_size == 0:
            raise ValueError("the file is empty")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is too large; the limit for a scan is {MAX_BYTES >> 20} MiB")
        if self._suffix in (".bin", ".npy"):
            return read_bin(path, self._width) if self._width else read_npy(path)
        with path.open("rb") as file:
            return read_pcd(file) if self._suffix == ".pcd" else read_ply(file)

    def sweeps(self, streams: Collection[str], with_poses: bool) -> Iterator[Sweep]:
        broken = Tally(self.notes)
        for place, file in enumerate(self._files):
            try:
                points, layers, remark = self._cloud(file)
            except ValueError as error:
                if len(self._files) == 1:
                    raise GridfuseError(f"{file}: {error}") from None
                broken.add(f"{file}: {error}; this scan is left out")
                continue
            if remark:
                self.note(f"{self.path}: {remark}")
            yield Sweep(STREAM, self._numbers[place], self._times[place] if self._times else None, points, None, layers)


def _numbers(files: list[Path]) -> list[int]:
    """The numbers in the names where they count the scans, so that a missing file leaves its gap in time."""
    numbers = [int(found[-1]) for file in files if (found := re.findall(r"[0-9]+", file.stem))]
    counted = len(numbers) == len(files) > 1 and max(numbers) < 10**9
    if counted and (steps := np.diff(numbers)).min() > 0 and np.median(steps) < 2:
        return [number - (numbers[0] == 1) for number in numbers]
    return list(range(len(files)))


def _clouds_in(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if not file.name.startswith(".") and _is_cloud(file)]


def _is_cloud(path: Path) -> bool:
    return path.suffix.lower() in CLOUD_SUFFIXES and path.is_file()


def claims(path: Path) -> bool:
    return len(_clouds_in(path)) > 1 if path.is_dir() else _is_cloud(path)


read = CloudFiles
