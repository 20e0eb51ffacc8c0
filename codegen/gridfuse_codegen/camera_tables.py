"""Makes a [[camera]] table self-contained: its calibration file is read, and its source's path is made whole."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .camera import is_path
from .errors import GridfuseError
from .mount import mount_keys
from .settings import whole_path


def completed(camera: Any, place: str, folder: Path, lidar_mount: list[list[float]]) -> Any:
    """The table's own keys win over the file's. Mistakes in them are left for the rig's validation to word."""
    if not isinstance(camera, Mapping) or len(table := {str(k).lower(): v for k, v in camera.items()}) < len(camera):
        return camera
    source = table.get("source")
    if source and isinstance(source, str) and is_path(source):
        table["source"] = str(whole_path(folder, source))
    if isinstance(table.get("calibration"), str):
        from .calibration import read_calibration

        try:
            images = str(table.get("topic") or table.get("name"))
            keys, to_lidar = read_calibration(whole_path(folder, table.pop("calibration")), images)
        except GridfuseError as error:
            raise GridfuseError(f"{place}.calibration: {error}") from None
        if "size" in table and "size" in keys and table["size"] not in (keys["size"], tuple(keys["size"])):
            raise GridfuseError(
                f"{place}.size: the calibration is for {keys['size']}; leave size out, as scaled images fit too"
            )
        table = keys | ({} if to_lidar is None else mount_keys(lidar_mount @ to_lidar)) | table
    size = table.get("size")
    if isinstance(size, list | tuple) and len(size) == 2 and all(isinstance(side, int) for side in size):
        table.setdefault("centre", [(min(abs(side), 1 << 14) - 1) / 2 for side in size])
    return table
