"""A rig's camera: where it sits, how it projects, and where its images come from."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import Field, field_serializer, model_validator

from .mount import Degrees, Metres, mount_of
from .settings import ANY_CASE, Settings, without_credentials

MAX_CAMERAS = 8
MAX_IMAGE_SIDE = 8192
_LIVE = r"(?i)v4l2:.|rtsps?://."
_ADDRESS = r"(?i).*://|rtsps?:|[^/\\:]*:[^/\\]*@"
COEFFICIENTS = {"pinhole": "k1 k2 p1 p2 k3 k4 k5 k6", "fisheye": "k1 k2 k3 k4"}

Pixels = Annotated[int, Field(ge=16, le=MAX_IMAGE_SIDE)]
Focal = Annotated[float, Field(ge=10, le=1e6)]
Centre = Annotated[float, Field(ge=-MAX_IMAGE_SIDE, le=2 * MAX_IMAGE_SIDE)]
Coefficient = Annotated[float, Field(ge=-1e6, le=1e6)]


def is_path(source: str) -> bool:
    """A mistyped address is not, so that its password never turns up as a file's name."""
    return not re.match(_LIVE, source) and not re.match(_ADDRESS, source)


class Camera(Settings):
    """Its frame is a LIDAR's: x along the optical axis, y left, z up. Pixel (0, 0) is the top left one's middle."""

    name: str = Field(min_length=1, max_length=128, examples=['name = "front"'])
    position: tuple[Metres, Metres, Metres] = Field(examples=["position = [1.5, 0.0, 1.4] (metres)"])
    rpy_deg: tuple[Degrees, Degrees, Degrees] = Field((0.0, 0.0, 0.0), examples=["rpy_deg = [0.0, 5.0, 0.0]"])
    size: tuple[Pixels, Pixels] = Field(examples=["size = [1280, 720] (width and height)"])
    focal: tuple[Focal, Focal] = Field(examples=['focal = [900.0, 900.0] (pixels), or calibration = "FILE"'])
    centre: tuple[Centre, Centre] = Field(examples=["centre = [639.5, 359.5] (pixels)"])
    lens: Annotated[Literal["pinhole", "fisheye"], ANY_CASE] = Field("pinhole", examples=['lens = "fisheye"'])
    distortion: tuple[Coefficient, ...] = Field((), examples=["distortion = [-0.3, 0.1, 0.0, 0.0, 0.0]"])
    calibration: str | None = Field(None, exclude=True, examples=['calibration = "front.yaml"'])
    """None in a loaded rig, whose other keys hold what the file said."""
    topic: str | None = Field(None, max_length=256, examples=['topic = "/camera/image_raw"'])
    source: str | None = Field(None, min_length=1, max_length=4096, repr=False, examples=['source = "front.mp4"'])
    time_offset: float = Field(0.0, ge=-1e10, le=1e10, examples=["time_offset = -0.05 (seconds)"])

    @model_validator(mode="after")
    def _consistent(self) -> Camera:
        names = COEFFICIENTS[self.lens]
        if len(self.distortion) > len(names.split()):
            raise ValueError(f"distortion has {len(self.distortion)} numbers, but a {self.lens} lens has {names}")
        if self.source and not (self.live or is_path(self.source)):
            raise ValueError("source must be a video file, a folder of pictures, v4l2:/dev/video0 or rtsp://HOST/PATH")
        return self

    @property
    def live(self) -> bool:
        return bool(re.match(_LIVE, self.source or ""))

    @field_serializer("source")
    def _for_anyone_to_read(self, source: str | None) -> str | None:
        return source and without_credentials(source)

    @property
    def mount(self) -> list[list[float]]:
        """The 4×4 camera-to-vehicle transform."""
        return mount_of(self.position, self.rpy_deg)

    @property
    def coefficients(self) -> tuple[float, ...]:
        """`distortion`, filled up to eight with zeros."""
        return (*self.distortion, *[0.0] * 8)[:8]

    def misfit(self, width: int, height: int) -> str | None:
        """Why an image of this size cannot be the camera's. A plain scale can, to a pixel of rounding."""
        own_width, own_height = self.size
        if abs(width * own_height - height * own_width) <= min(own_width + own_height, 2 * max(width, height)):
            return None
        return (
            f"the image is {width}×{height}, but camera {self.name!r} is calibrated for {own_width}×{own_height}, "
            "which is another shape"
        )
