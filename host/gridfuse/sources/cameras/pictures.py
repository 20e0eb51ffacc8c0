"""JPEG, PNG and other picture files as Images."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from gridfuse_codegen.camera import MAX_IMAGE_SIDE
from gridfuse_codegen.errors import GridfuseError

from ...readings import Image, Pixels
from ..entries import content_of

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")


def packed_image(time: float, read: Callable[[], bytes], origin: str) -> Image:
    return Image(time, lambda: unpacked(read(), origin), packed=read)


def file_image(time: float, file: Path) -> Image:
    return packed_image(time, partial(content_of, file), str(file))


def as_shown(file: Path) -> Pixels:
    """As a viewer shows it: turned by its EXIF tag, and grey where transparent. A calibration holds for neither."""
    return unpacked(content_of(file), str(file), shown=True)


def unpacked(content: bytes, origin: str, shown: bool = False) -> Pixels:
    import PIL.Image
    import PIL.ImageOps

    try:
        picture: PIL.Image.Image = PIL.Image.open(BytesIO(content), formats=_FORMATS)
        if max(picture.size) > MAX_IMAGE_SIDE:
            raise ValueError(f"it is {picture.width}×{picture.height}; the limit is {MAX_IMAGE_SIDE} a side")
        if shown:
            PIL.ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith("I"):  # Pillow would clip 16 bits of grey, not scale them
            picture = PIL.Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        if shown and picture.has_transparency_data:
            picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "grey"), picture.convert("RGBA"))
        return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except PIL.UnidentifiedImageError:
        raise GridfuseError(f"{origin}: not a picture in any of the formats {', '.join(_FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise GridfuseError(f"{origin}: cannot be decoded: {error}") from None
