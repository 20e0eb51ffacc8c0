"""The cameras' part of run.mcap: pictures, each with its CameraInfo."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ..readings import Frame, Image
from . import camera_messages, ros_messages

TF_STATIC = "/tf_static"
_TOPIC = "/gridfuse/camera_"
ENCODED_EVERY_S = 0.19
"""Images that came as neither JPEG nor PNG cost an encoding each, so only about five a second are kept."""
JPEG_QUALITY = 85
_FORMATS = {b"\xff\xd8\xff": "jpeg", b"\x89PN": "png"}


def image_topic(camera_number: int) -> str:
    return f"{_TOPIC}{camera_number}/image/compressed"


class RunImages:
    def __init__(self, cameras: Sequence[Camera]) -> None:
        self._cameras = cameras
        self._encoded_at: dict[str, float] = {}

    def messages(
        self, frame: Frame, stamp: ros_messages.Stamp, entries: dict[str, Any]
    ) -> Iterator[tuple[str, str, bytes]]:
        """Topic, type and content. `entries` gains what the frame's own message says of each picture."""
        for number, camera in enumerate(self._cameras):
            image = frame.images.get(camera.name)
            if image is None or not (content := self._content(camera.name, image)):
                continue
            nanoseconds = stamp[0] * 10**9 + stamp[1] + round((image.time - frame.time) * 1e9)
            taken, topic = divmod(max(nanoseconds, 0), 10**9), image_topic(number)
            info = camera_messages.camera_info(taken, number, camera)
            yield f"{_TOPIC}{number}/camera_info", camera_messages.CAMERA_INFO, info
            picture = camera_messages.compressed_image(taken, number, _FORMATS[content[:3]], content)
            yield topic, "sensor_msgs/CompressedImage", picture
            entries[camera.name] = {"topic": topic, "bytes": len(content), "time": image.time, "pose": image.pose}

    def _content(self, name: str, image: Image) -> bytes | None:
        """None for an image that is passed over, or broken."""
        try:
            if image.packed and (content := image.packed())[:3] in _FORMATS:
                return content
            if name in self._encoded_at and abs(image.time - self._encoded_at[name]) < ENCODED_EVERY_S:
                return None
            import PIL.Image

            self._encoded_at[name], file = image.time, BytesIO()
            PIL.Image.fromarray(image.pixels()).save(file, "JPEG", quality=JPEG_QUALITY)
            return file.getvalue()
        except GridfuseError:
            return None
