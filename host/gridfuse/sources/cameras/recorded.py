"""The cameras of a rig that a recording suggests, and where each camera's images are during a replay."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from gridfuse_codegen.camera import MAX_CAMERAS, Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.mount import mount_keys
from gridfuse_codegen.rig import Rig
from gridfuse_codegen.settings import validate

from ...readings import Frame, Image
from ..binding import candidates
from ..recording import Recording, Stream
from .folder import folder_finder
from .matching import Finder, Nearest, with_images
from .video import Video


def with_found_cameras(rig: Rig, recording: Recording, lidar: Stream) -> Rig:
    """`lidar` is the first sensor's. A camera that cannot be used is left out, with a note."""
    sensor, cameras = rig.sensors[0], dict[str, Camera]()
    for stream in recording.cameras():
        try:
            if (found := recording.calibration(stream, lidar)) is None:
                continue
            size = _size(recording.images(stream.name, sensor.rate_hz), stream.name)
            keys: dict[str, object] = {
                "name": stream.name if stream.camera in cameras else stream.camera,
                "topic": stream.name,
            }
            if found.to_lidar is None:
                known = ", ".join(f"{key} = {value!r}" for key, value in found.keys.items())
                raise GridfuseError(f"nothing says where it is mounted; give it a position in a rig, with {known}")
            keys |= {"size": size} | mount_keys(sensor.mount @ found.to_lidar) | found.keys
            camera = validate(Camera, keys, "its calibration")
            if misfit := camera.misfit(*size):
                raise GridfuseError(misfit)
            if len(cameras) == MAX_CAMERAS:
                raise GridfuseError(f"a rig takes {MAX_CAMERAS} cameras")
            cameras[camera.name] = camera
        except GridfuseError as error:
            recording.note(f"{recording.path}: the camera {stream.name} is left out: {error}")
    return rig.model_copy(update={"cameras": tuple(cameras.values())}) if cameras else rig


class RecordedImages:
    """A `source` that cannot be read is a mistake in the rig. A recording without a camera's images still runs."""

    def __init__(self, recording: Recording, rig: Rig, cameras: Sequence[Camera], frame_count: int | None) -> None:
        self._recording, self._rate, self._frame_count = recording, rig.sensors[0].rate_hz, frame_count
        opened = {camera: self._open(camera, lone=len(rig.cameras) == 1) for camera in cameras}
        self._finders = {camera: finder for camera, finder in opened.items() if finder}

    def added_to(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        finders = {camera: fresh() for camera, fresh in self._finders.items()}
        return with_images(frames, finders, self._recording.notes) if finders else frames

    def _open(self, camera: Camera, lone: bool) -> Callable[[], Finder] | None:
        recording = self._recording
        if camera.source and not camera.live:
            return self._from_source(camera, Path(camera.source))
        streams = recording.cameras()
        found = [stream for stream in streams if recording.rig and stream.name == camera.name]
        found = found or candidates(camera.name, camera.topic, streams)
        found = found or (streams if lone and not camera.topic else [])
        if len(found) != 1:
            offered = f"; set its topic to one of {', '.join(s.name for s in streams)}" if streams else ""
            recording.note(f"{recording.path}: has no images for camera {camera.name!r}{offered}")
            return None
        images = partial(recording.images, found[0].name, self._rate)
        try:
            size = _size(images(), found[0].name)
        except GridfuseError as error:
            recording.note(f"{recording.path}: camera {camera.name!r} is left out: {error}")
            return None
        if misfit := camera.misfit(*size):
            raise GridfuseError(f"{recording.path}: {found[0].name}: {misfit}")
        return lambda: Nearest(lambda _: images(), camera.time_offset)

    def _from_source(self, camera: Camera, path: Path) -> Callable[[], Finder]:
        try:
            if path.is_dir():
                fresh, first = folder_finder(path, camera.time_offset, self._frame_count, self._recording.note)
            else:
                video = Video(path)
                fresh, first = partial(Nearest, video.images, camera.time_offset), video.images(0.0)
            if misfit := camera.misfit(*_size(first, str(path))):
                raise GridfuseError(f"{path}: {misfit}")
        except OSError as error:
            raise GridfuseError(f"camera {camera.name!r}: {path}: {error.strerror}") from None
        except GridfuseError as error:
            raise GridfuseError(f"camera {camera.name!r}: {error}") from None
        return fresh


def _size(images: Iterable[Image], origin: str) -> tuple[int, int]:
    """The width and height of the first of a few images that can be decoded."""
    failures = []
    for image in islice(images, 3):
        try:
            height, width = image.pixels().shape[:2]
            return width, height
        except GridfuseError as error:
            failures.append(error)
    raise failures[0] if failures else GridfuseError(f"{origin} has no image that can be read")
