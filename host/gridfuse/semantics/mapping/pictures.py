"""Drives with cameras and no LIDAR. Each picture stands in for an empty scan, so poses are found as for any other."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig
from gridfuse_codegen.settings import read_table

from ...readings import Pose
from ...rig_choice import choose_rig
from ...sources.cameras.folder import listed_times, picture_files
from ...sources.cameras.video import Video
from ...sources.formats import open_recording
from ...sources.kitti import KittiPictures, picture_drive
from ...sources.motion import Poses
from ...sources.recording import Recording, Stream, Sweep
from ...sources.text import named_times
from ...sources.transforms import SENSOR_TO_OPTICAL, inverse

VIDEOS = (".mp4", ".mkv", ".avi", ".mov", ".webm", ".m4v")
_GRID = {"resolution": 0.1, "size": [512, 512]}
_NO_LIDAR = {"name": "no lidar", "position": [0.0, 0.0, 0.0], "layers": 4, "beams": 16, "range": [0.5, 20.0]}


def load_rig(choice: Rig | str | Path) -> Rig:
    """As `choose_rig`, but a file of [[camera]] tables alone will do."""
    if isinstance(choice, Rig) or not Path(choice).is_file():
        return choose_rig(choice)
    table = read_table(Path(choice))
    keys = {key.lower() for key in table}
    if "sensor" not in keys:
        table = {**table, "sensor": [_NO_LIDAR]} | ({} if "grid" in keys else {"grid": _GRID})
    return Rig.from_dict(table, origin=str(choice), folder=Path(choice).parent)


def open_pictures(path: Path, rig: Rig | None, poses: Poses) -> tuple[Recording, Rig | None, Poses] | None:
    """None if `path` is for the readers of LIDAR recordings."""
    recording: Recording
    lone = rig is not None and rig.sensors[0].name == _NO_LIDAR["name"]
    if drive := picture_drive(path):
        recording = KittiPictures(drive)
    elif lone or (_holds_pictures(path) and not _holds_scans(path)):
        if rig is None or not rig.cameras:
            raise GridfuseError(f"{path}: pictures do not say where their camera is; give a --rig with a [[camera]]")
        cameras = [each.model_copy(update={"source": str(_place_of(each, path, rig))}) for each in rig.cameras]
        rig = rig.model_copy(update={"cameras": tuple(cameras), "sensors": rig.sensors[:1]})
        recording = _Pictures(path, rig)
    else:
        return None
    if not poses.file and not (poses.keyword in ("auto", "recorded") and (recording.has_poses or recording.poses_file)):
        raise GridfuseError(f"{path}: without a LIDAR, the poses must come from a file; name it with --poses")
    return recording, rig, replace(poses, frame=poses.frame or "vehicle") if lone else poses


def _holds_pictures(path: Path) -> bool:
    return bool(picture_files(path)) if path.is_dir() else path.suffix.lower() in VIDEOS and path.is_file()


def _holds_scans(path: Path) -> bool:
    try:
        return path.is_dir() and bool(open_recording(path))
    except GridfuseError:
        return False


def _place_of(camera: Camera, path: Path, rig: Rig) -> Path:
    if not path.exists():
        raise GridfuseError(f"{path}: No such file or directory")
    for place in (path / f"{camera.name}{ending}" for ending in ("", *VIDEOS)):
        if place.exists():
            return place
    if len(rig.cameras) == 1 and (_holds_pictures(path) or _holds_pictures(path / "data")):
        return path
    if camera.source and not camera.live:
        return Path(camera.source)
    raise GridfuseError(
        f"{path}: has no pictures for camera {camera.name!r}; put them in a folder or a video of that name inside it, "
        "or give the camera a `source`"
    )


class _Pictures(Recording):
    """Its frames are at the times of the first camera."""

    format = "pictures"

    def __init__(self, path: Path, rig: Rig) -> None:
        super().__init__(path)
        camera, sensor = rig.cameras[0], rig.sensors[0]
        self._to_camera = SENSOR_TO_OPTICAL @ inverse(np.array(camera.mount)) @ np.array(sensor.mount)
        place = Path(camera.source or "")
        if place.is_dir():
            files = picture_files(place / "data" if (place / "data").is_dir() else place)
            if not files:
                raise GridfuseError(f"{place}: holds no pictures")
            times = sorted(named_times(files) or listed_times(files[0].parent, files))
            self._times: list[float | None] = [time + camera.time_offset for time in times] or [None] * len(files)
        else:
            self._times = [image.time for image in Video(place).images(0.0)]
        self.has_times = self._times[0] is not None
        self.poses_file = min(path.glob("poses*.txt"), default=None)
        self.streams = [Stream(sensor.topic or sensor.name, count=len(self._times))]

    def sweeps(self, streams: Collection[str], with_poses: bool) -> Iterator[Sweep]:
        nothing = np.empty((0, 3), np.float32)
        return (Sweep(self.streams[0].name, number, time, nothing) for number, time in enumerate(self._times))

    def sensor_to_camera(self) -> Pose:
        return np.asarray(self._to_camera)
