"""Image and CompressedImage messages as Images."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import numpy as np

from gridfuse_codegen.camera import MAX_IMAGE_SIDE
from gridfuse_codegen.errors import GridfuseError

from ...readings import Image, Pixels
from ..cameras.pictures import packed_image, unpacked

_ALIASES = {"8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "yuv422": "uyvy", "yuv422_yuy2": "yuyv"}
_CHANNELS = {"mono": [0, 0, 0], "rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2], "bgra": [2, 1, 0]}
_PLAIN = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_FROM_YUV = np.array([[1.164, 1.164, 1.164], [0, -0.391, 2.018], [1.596, -0.813, 0]], np.float32)
"""BT.601 with the range of video, as cv_bridge takes it."""


def encoding_of(message: Any) -> str:
    return str(getattr(message, "encoding", None) or getattr(message, "format", "")).strip().lower()


def is_depth(message: Any) -> bool:
    return bool(re.search("16uc1|32fc1|depth", encoding_of(message)))


def image_of(message: Any, time: float, topic: str) -> Image:
    origin, encoding = f"the image of {topic} at {time:.3f} s", encoding_of(message)
    if hasattr(message, "encoding"):
        return Image(time, partial(_raw, message, origin))
    # The format's last word is the order in which image_transport handed the channels to an encoder of BGR.
    if "compressed rgb" in encoding:
        return Image(time, lambda: np.ascontiguousarray(unpacked(message.data.tobytes(), origin)[..., ::-1]))
    if (mosaic := re.match("bayer_(rggb|bggr|gbrg|grbg)", encoding)) and "compressed bgr" not in encoding:
        return Image(time, lambda: _demosaiced(unpacked(message.data.tobytes(), origin)[..., 0], mosaic[1]))
    return packed_image(time, message.data.tobytes, f"{origin} ({encoding[:40]})")


def _raw(message: Any, origin: str) -> Pixels:
    encoding = _ALIASES.get(encoding_of(message), encoding_of(message))
    height, width = message.height, message.width
    if not 1 < min(height, width) <= max(height, width) <= MAX_IMAGE_SIDE:
        raise GridfuseError(f"{origin} is {width}×{height}; the limit is {MAX_IMAGE_SIDE} a side")

    def rows(count: int, row_bytes: int) -> Pixels:
        step = max(message.step, row_bytes)
        if len(message.data) < (count - 1) * step + row_bytes:
            raise GridfuseError(f"{origin} has {len(message.data)} bytes for {width}×{height} in {encoding}")
        return np.ndarray((count, row_bytes), np.uint8, message.data, 0, (step, 1))

    if plain := _PLAIN.fullmatch(encoding):
        kind, size = plain[1], int(plain[2]) // 8
        channels = len(kind) if kind[:3] in ("rgb", "bgr") else 1
        high = int(size == 2 and not message.is_bigendian)
        samples = rows(height, width * channels * size).reshape(height, width, channels, size)[..., high]
        if kind.startswith("bayer"):
            return _demosaiced(samples[..., 0], kind[-4:])
        return np.ascontiguousarray(samples) if kind == "rgb" else np.dstack([samples[..., c] for c in _CHANNELS[kind]])
    if encoding in ("uyvy", "yuyv") and width % 2 == 0:
        packed, luma = rows(height, 2 * width), encoding.index("y")
        return _from_yuv(packed[:, luma::2], packed[:, 1 - luma :: 2].reshape(height, -1, 2))
    if encoding in ("nv12", "nv21") and width % 2 == height % 2 == 0:
        planes = rows(height * 3 // 2, width)
        colour = planes[height:].reshape(height // 2, -1, 2).repeat(2, axis=0)
        return _from_yuv(planes[:height], colour if encoding == "nv12" else colour[..., ::-1])
    raise GridfuseError(f"{origin} is in the encoding {encoding[:40]!r}, which gridfuse does not read")


def _from_yuv(luma: Pixels, colour: Pixels) -> Pixels:
    """`colour` has U and V for each pair of columns."""
    yuv = np.dstack([np.maximum(luma, 16), colour.repeat(2, axis=1)]) - np.array([16, 128, 128], np.float32)
    return np.asarray((yuv @ _FROM_YUV + 0.5).clip(0, 255), np.uint8)


def _demosaiced(mosaic: Pixels, pattern: str) -> Pixels:
    """Bilinear. `pattern` names the colours of the top left four pixels, by rows."""
    planes = np.zeros((3, *mosaic.shape), np.uint16)
    for place, colour in enumerate(pattern):
        sites = np.s_[place // 2 :: 2, place % 2 :: 2]
        planes["rgb".index(colour)][sites] = mosaic[sites]
    wide = np.pad(planes, ((0, 0), (1, 1), (1, 1)), mode="reflect")
    across = wide[:, :, :-2] + 2 * wide[:, :, 1:-1] + wide[:, :, 2:]
    sums = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    sums[1] = across[1, 1:-1] + 2 * planes[1] + wide[1, :-2, 1:-1] + wide[1, 2:, 1:-1]
    return np.dstack(tuple(((sums + 2) >> 2).astype(np.uint8)))
