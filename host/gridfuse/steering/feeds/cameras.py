"""Feeds of a camera alone: a recorded drive, a video, pictures, or a live camera."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.settings import without_credentials

from ...readings import Image
from ...sources.cameras.folder import listed_times
from ...sources.cameras.live import OPEN_WAIT_S, READ_WAIT_S, LiveCamera
from ...sources.cameras.pictures import file_image
from ...sources.cameras.video import Video
from ...sources.text import named_times
from ..recordings import Drive
from ..recordings.drive import RATE_HZ
from ..retina import MODEL_CAR_CAMERA
from .feed import Feed, Moment, Moments

VIDEOS = (".mp4", ".m4v", ".mkv", ".mov", ".avi", ".webm", ".mpg", ".mpeg", ".ts")
STALE_S = 0.25
"""A live camera that gives nothing for so long gives a moment without an image, which asks to stop."""
_POLL_S = 0.004


def drive_feed(drive: Drive, camera: Camera | None) -> Feed:
    def moments() -> Moments:
        return (Moment(image.time, image, curvature) for image, curvature in drive)

    return Feed(drive.name, drive.format, moments, drive.count, drive.notes, camera, full_lock=drive.full_lock)


def video_feed(path: Path, camera: Camera | None) -> Feed:
    return _of_images(path.name, "video", list(Video(path).images(0.0)), camera)


def pictures_feed(path: Path, files: list[Path], camera: Camera | None) -> Feed:
    times = named_times(files) or (listed_times(path, files) if path.is_dir() else [])
    times = times if len(times) == len(files) else [number / RATE_HZ for number in range(len(files))]
    return _of_images(path.name, "pictures", list(map(file_image, times, files)), camera)


def _of_images(name: str, format: str, images: Sequence[Image], camera: Camera | None) -> Feed:
    return Feed(name, format, lambda: (Moment(image.time, image) for image in images), len(images), camera=camera)


class _OfAnyShape(Camera):
    def misfit(self, width: int, height: int) -> None:
        return None


def live_feed(address: str, camera: Camera | None) -> Feed:
    """Each moment has the newest picture; those that came meanwhile are passed over."""
    unknown = _OfAnyShape.model_validate(MODEL_CAR_CAMERA.model_dump() | {"name": "live", "size": (640, 480)})
    source, name = (camera or unknown).model_copy(update={"source": address}), without_credentials(address)
    if not source.live:
        raise GridfuseError(f"{name}: a live camera is v4l2:/dev/video0 or rtsp://HOST/PATH")

    def moments() -> Moments:
        start, lead = time.monotonic(), time.time() - time.monotonic()
        running, taken, told = LiveCamera(source, lambda: lead), None, start
        try:
            while True:
                now = time.monotonic()
                image = running(now + lead)
                if image and image.time != taken:
                    taken, told = image.time, now
                    yield Moment(image.time, image)
                elif taken is None and now - start > OPEN_WAIT_S + READ_WAIT_S:
                    raise GridfuseError(f"{name}: sent no picture in {OPEN_WAIT_S + READ_WAIT_S:g} s")
                elif taken is not None and now - told > STALE_S:
                    told = now
                    yield Moment(now + lead)
                else:
                    time.sleep(_POLL_S)
        finally:
            running.stop()
            running.wait()

    return Feed(name, "live camera", moments, camera=camera, live=True)
