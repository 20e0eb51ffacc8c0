"""Calibration files, as the keys of a [[camera]] table."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import GridfuseError
from ..settings import read_text
from . import kitti
from .documents import parse
from .intrinsics import Calibration, from_document


def read_calibration(path: Path, images: str) -> Calibration:
    """`images` is the camera's topic or name. It says which of KITTI's cameras, and whether images are rectified."""
    text = read_text(path)
    if re.search(r"(?im)^[ \t]*(calib_time|P_rect_0\d|P[0-3])[: \t]+[-+\d]", text):
        return kitti.read_camera(path, kitti.camera_number(images))
    try:
        return from_document(parse(text), images)
    except ValueError as error:
        raise GridfuseError(f"{path}: {error}") from None
