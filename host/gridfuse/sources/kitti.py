"""KITTI raw drives: their layout, calibration, times and OXTS poses."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.calibration.intrinsics import Calibration
from gridfuse_codegen.calibration.kitti import (
    CAMERAS,
    VELODYNE,
    Lines,
    camera_number,
    read_camera,
    read_transform,
    rectification,
)
from gridfuse_codegen.errors import GridfuseError

from ..earth import Georeference
from ..readings import Image, Pose
from .cameras.folder import listed_times, number_of, picture_files
from .cameras.pictures import file_image
from .recording import CameraStream, Recording, Stream, Sweep, Tally
from .text import numbered_lines, read_times
from .transforms import from_rpy, inverse

SENSOR_HEIGHT = 1.73
BEAMS = 2200
POINT_BYTES = 16
MAX_POINTS = 1024 * BEAMS


def scan_folder(path: Path) -> Path | None:
    """The folder of .bin scans, given a drive, its velodyne_points folder or that folder's data."""
    place = path.resolve()
    if (path / "velodyne_points" / "data").is_dir():
        return path / "velodyne_points" / "data"
    if place.name.startswith("velodyne_points") and (path / "data").is_dir():
        return path / "data"
    return path if path.is_dir() and place.name == "data" and place.parent.name.startswith("velodyne_points") else None


def find_drive(path: Path) -> Path:
    """The folder of the one drive at or below `path`."""
    from .formats import open_recording

    recording = open_recording(path)
    if not isinstance(recording, KittiDrive):
        raise GridfuseError(f"{path}: not a KITTI raw drive, which is a folder with velodyne_points/data/*.bin")
    return recording.drive


def scan_files(folder: Path) -> list[Path]:
    """The numbered .bin files of a folder, in order."""
    return sorted((file for file in folder.glob("*.bin") if file.stem.isdecimal()), key=lambda file: int(file.stem))


def read_scan(path: Path) -> NDArray[np.float32]:
    """N×4: x, y, z, intensity."""
    return np.fromfile(path, "<f4").reshape(-1, 4)


def calibration_file(drive: Path, name: str) -> Path | None:
    """A calibration file, which lies in the drive's folder or in the day's above it."""
    return next((folder / name for folder in (drive, drive.resolve().parent) if (folder / name).is_file()), None)


def velodyne_to_camera(drive: Path) -> Pose | None:
    """From the Velodyne to the rectified reference camera, in whose frame labels and odometry are given."""
    extrinsics, cameras = (calibration_file(drive, f"calib_{name}_to_cam.txt") for name in ("velo", "cam"))
    if extrinsics is None:
        return None
    return (rectification(Lines(cameras)) if cameras else np.eye(4)) @ read_transform(extrinsics)


class Oxts:
    """Velodyne poses from GPS and IMU records. The world is east, north, up, from the first record's position."""

    def __init__(self, folder: Path, imu_to_velodyne: Pose) -> None:
        self._folder, self._velodyne_to_imu = folder, inverse(imu_to_velodyne)
        self.start: Georeference | None = None
        """The latitude and longitude of the world's origin, once there has been a pose."""
        self._altitude = 0.0

    def pose(self, scan: Path) -> Pose:
        file = self._folder / f"{scan.stem}.txt"
        try:
            values = next(numbered_lines(file))[1].split()
            values.pop()  # it may be cut short
            latitude, longitude, altitude, roll, pitch, yaw = np.asarray_chkfinite(values[:6], dtype=np.float64)
            if abs(latitude) >= 90:
                raise ValueError
        except GridfuseError:
            raise
        except (StopIteration, ValueError):
            raise GridfuseError(f"{file}: not an OXTS record (lat lon alt roll pitch yaw ...)") from None
        if self.start is None:
            self.start, self._altitude = Georeference(float(latitude), float(longitude)), altitude
        x, y = self.start.to_world(latitude, longitude)
        return from_rpy((x, y, altitude - self._altitude), roll, pitch, yaw) @ self._velodyne_to_imu


class KittiDrive(Recording):
    format = "KITTI raw drive"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        folder = scan_folder(path) or path
        self.drive = path if folder.parent.parent == path != folder else folder.resolve().parent.parent
        files = scan_files(folder)
        if not files:
            raise GridfuseError(f"{folder}: holds no scans such as 0000000000.bin; a drive must be the synced kind")
        self._files, most_points = self._whole_scans(files)
        self._describe(folder, files, most_points)

    def _describe(self, folder: Path, files: list[Path], most_points: int) -> None:
        self._numbers = [int(file.stem) for file in files]
        self._times = self._scan_times(folder.resolve().parent / "timestamps.txt")
        self.has_times = bool(self._times)
        self.has_poses = any((self.drive / "oxts" / "data").glob("*.txt"))
        self.poses_file = min(self.drive.glob("poses*.txt"), default=None)
        layers = max(4, 1 << (math.ceil(most_points / BEAMS) - 1).bit_length())
        settings = {"name": "roof", "position": [0.0, 0.0, SENSOR_HEIGHT], "layers": layers, "beams": BEAMS}
        settings |= {"range": [0.5, 80.0], "rate_hz": 10.0}
        kind = "Velodyne HDL-64E"
        self.streams = [
            Stream("velodyne_points", "velodyne", len(self._files), np.eye(4), settings, self._numbers, kind)
        ]

    def _whole_scans(self, files: list[Path]) -> tuple[list[tuple[int, Path]], int]:
        whole, most_points, cut = [], 0, Tally(self.notes)
        for place, file in enumerate(files):
            size = file.stat().st_size
            if size > MAX_POINTS * POINT_BYTES:
                raise GridfuseError(f"{file}: {size // POINT_BYTES} points; the limit for a scan is {MAX_POINTS}")
            if size % POINT_BYTES:
                cut.add(f"{file}: truncated at byte {size}, in the middle of a point; this scan is left out")
            else:
                whole.append((place, file))
                most_points = max(most_points, size // POINT_BYTES)
        if not whole:
            raise GridfuseError(self.notes[0])
        return whole, most_points

    def _scan_times(self, file: Path) -> list[float]:
        times = read_times(file, self._numbers) if file.is_file() else []
        if 0 < len(times) < len(self._numbers):
            self.note(
                f"{file}: stops after {len(times)} of {len(self._numbers)} scans; the rest go at the sensor's rate"
            )
        return times

    def sweeps(self, streams: Collection[str], with_poses: bool) -> Iterator[Sweep]:
        oxts = self._oxts() if with_poses and self.has_poses else None
        unplaced = Tally(self.notes)
        for place, file in self._files:
            try:
                pose = oxts.pose(file) if oxts else None
            except GridfuseError as error:
                unplaced.add(f"{error}; its scan is left out")
                continue
            time = self._times[place] if place < len(self._times) else None
            yield Sweep("velodyne_points", int(file.stem), time, self._read(file), pose)

    _read = staticmethod(read_scan)

    def origin(self) -> tuple[float, float] | None:
        """The latitude and longitude from which its own poses are measured."""
        oxts = Oxts(self.drive / "oxts" / "data", np.eye(4))
        for _, file in self._files if self.has_poses else ():
            with suppress(GridfuseError):
                oxts.pose(file)
                break
        return oxts.start

    def _oxts(self) -> Oxts:
        file = calibration_file(self.drive, "calib_imu_to_velo.txt")
        if file is None:
            self.note(
                f"{self.drive}: no calib_imu_to_velo.txt here or one folder up, so the Velodyne is taken to sit at "
                "the IMU; the map blurs in turns"
            )
        return Oxts(self.drive / "oxts" / "data", read_transform(file) if file else np.eye(4))

    def cameras(self) -> list[CameraStream]:
        """Left before right and colour before grey."""
        found = []
        for name in (f"image_0{number}" for number in (2, 3, 0, 1)):
            with suppress(OSError):
                if files := picture_files(self.drive / name / "data"):
                    found.append(CameraStream(name, name, count=len(files), kind=files[0].suffix[1:]))
        return found

    def calibration(self, camera: CameraStream, lidar: Stream) -> Calibration | None:
        if camera.name != self.cameras()[0].name:  # all four see the same
            return None
        if (file := calibration_file(self.drive, CAMERAS)) is None:
            raise GridfuseError(f"there is no {CAMERAS} here or one folder up")
        return read_camera(file, camera_number(camera.name), calibration_file(self.drive, VELODYNE))

    def images(self, camera: str, rate_hz: float) -> Iterator[Image]:
        folder = self.drive / camera / "data"
        files = picture_files(folder)
        times = listed_times(folder, files) if len(self._times) == len(self._numbers) else []
        yield from map(file_image, times, files)
        # One without a time of its own was taken with the scan of its number.
        known = dict(zip(self._numbers, self._times, strict=False))
        last, since = max(known.items(), default=(self._numbers[self._files[0][0]], 0.0))
        for file in files[len(times) :]:
            number = number_of(file)
            if number in known or number >= last:
                time = known.get(number, since + (number - last) / rate_hz)
                yield file_image(time + self.time_offsets.get("velodyne_points", 0.0), file)

    def sensor_to_camera(self) -> Pose | None:
        return velodyne_to_camera(self.drive)


class KittiPictures(KittiDrive):
    """A drive with no scans, which has an empty one for each picture of its first camera."""

    def __init__(self, drive: Path) -> None:
        Recording.__init__(self, drive)
        self.drive = drive
        folder = drive / self.cameras()[0].name / "data"
        files = [file for file in picture_files(folder) if file.stem.isdecimal()]
        if not files:
            raise GridfuseError(f"{folder}: holds no pictures such as 0000000000.png")
        self._files = list(enumerate(files))
        self._describe(folder, files, 1)

    @staticmethod
    def _read(path: Path) -> NDArray[np.float32]:
        return np.empty((0, 4), np.float32)


def picture_drive(path: Path) -> Path | None:
    """The one drive at or up to two folders below `path`, if it has pictures and no scans."""
    patterns = (f"{'*/' * depth}image_0[0-3]/data" for depth in range(3))
    drives = {folder.parent.parent for pattern in patterns for folder in path.glob(pattern) if picture_files(folder)}
    return drive if len(drives) == 1 and not scan_folder(drive := drives.pop()) else None


def claims(path: Path) -> bool:
    return scan_folder(path) is not None


read = KittiDrive
