"""KITTI's calibration: a raw drive's calib_*_to_*.txt, and the one file of the object, tracking and odometry sets."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import GridfuseError
from ..mount import TO_OPTICAL
from ..settings import read_text
from .intrinsics import Calibration, pinhole

CAMERAS, VELODYNE = "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"
LEFT_COLOUR = 2
Matrix = NDArray[np.float64]


class Lines:
    """A file of `key: numbers` lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        rows = (line.replace(":", " ", 1).split() for line in read_text(path).splitlines())
        self._rows = {row[0].lower(): (number, row[1:]) for number, row in enumerate(rows, 1) if row}

    def has(self, *keys: str) -> bool:
        return any(key.lower() in self._rows for key in keys)

    def matrix(self, rows: int, columns: int, *keys: str) -> Matrix:
        """That of the first key which is there."""
        for key in filter(self.has, keys):
            number, values = self._rows[key.lower()]
            try:
                return np.asarray_chkfinite(values, dtype=np.float64).reshape(rows, columns)
            except ValueError:
                raise GridfuseError(f"{self.path}: line {number}: {key} must be {rows * columns} numbers") from None
        raise GridfuseError(f"{self.path}: has no line `{keys[0]}:`")

    def transform(self, *parts: Matrix) -> Matrix:
        """The 4×4 transform that begins with these matrices, side by side."""
        top, transform = np.hstack(parts), np.eye(4)
        transform[:3, : top.shape[1]] = top
        if not np.allclose(top[:, :3] @ top[:, :3].T, np.eye(3), atol=0.01):
            raise GridfuseError(f"{self.path}: holds a rotation matrix that is not a rotation")
        return transform


def read_transform(path: Path) -> Matrix:
    """The 4×4 transform of calib_imu_to_velo.txt or calib_velo_to_cam.txt."""
    lines = Lines(path)
    return lines.transform(lines.matrix(3, 3, "R"), lines.matrix(3, 1, "T"))


def rectification(lines: Lines) -> Matrix:
    return lines.transform(lines.matrix(3, 3, "R_rect_00", "R0_rect", "R_rect"))


def camera_number(images: str) -> int:
    named = re.search(r"(?i)image_0?([0-3])\b", images)
    return int(named[1]) if named else LEFT_COLOUR


def read_camera(path: Path, number: int, velodyne: Path | None = None) -> Calibration:
    """Of the rectified images. A raw drive's two files lie side by side, unless `velodyne` names the second."""
    if path.name.lower() == VELODYNE:
        path, velodyne = path.with_name(CAMERAS), path
    lines, velodyne = Lines(path), velodyne or path.with_name(VELODYNE)
    projection = lines.matrix(3, 4, f"P_rect_0{number}", f"P{number}")
    size = lines.matrix(1, 2, f"S_rect_0{number}")[0].tolist() if lines.has(f"S_rect_0{number}") else []
    try:
        keys = pinhole(projection.ravel().tolist(), size)
    except ValueError as error:
        raise GridfuseError(f"{path}: camera {number}: {error}") from None
    if lines.has("Tr"):  # odometry's is rectified already
        to_reference = lines.transform(lines.matrix(3, 4, "Tr"))
    elif lines.has("Tr_velo_to_cam", "Tr_velo_cam"):
        to_reference = rectification(lines) @ lines.transform(lines.matrix(3, 4, "Tr_velo_to_cam", "Tr_velo_cam"))
    elif velodyne.is_file():
        to_reference = rectification(lines) @ read_transform(velodyne)
    else:
        return Calibration(keys)
    to_reference[:3, 3] += np.linalg.solve(projection[:, :3], projection[:, 3])
    return Calibration(keys, np.linalg.inv(to_reference) @ np.array(TO_OPTICAL))
