"""A camera's size, focal lengths, centre and distortion, from ROS's CameraInfo or OpenCV's matrices."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_LENSES = dict.fromkeys(("", "none", "pinhole", "plumb_bob", "radtan", "rational_polynomial"), "pinhole")
_LENSES |= dict.fromkeys(("equidistant", "fisheye", "kannala_brandt"), "fisheye")
_MATRIX = ("camera_matrix", "cameramatrix", "k", "mtx", "intrinsic_matrix", "intrinsic", "intrinsics")
_DISTORTION = ("distortion_coefficients", "dist_coeffs", "distcoeffs", "dist_coeff", "distcoeff", "d", "dist")
_MAX_SKEW = 0.002


class Calibration(NamedTuple):
    keys: dict[str, Any]
    """Of a [[camera]] table."""
    to_lidar: NDArray[np.float64] | None = None
    """From the camera (x forward, y left, z up) to the first LIDAR."""


def is_rectified(topic: str) -> bool:
    return bool(re.search(r"(?i)(?<![a-z])(rect|rectified|undistorted)(?![a-z])", topic))


def pinhole(matrix: Sequence[float], size: Sequence[float]) -> dict[str, Any]:
    """`matrix` is K or P, by rows. `size` may be empty."""
    columns = len(matrix) // 3
    (fx, skew, cx), (_, fy, cy), last = (matrix[row * columns :][:3] for row in range(3))
    if not (fx > 0 and fy > 0):
        raise ValueError("its camera matrix has no focal length, so the camera was never calibrated")
    if list(last) != [0, 0, 1] or abs(skew) > _MAX_SKEW * fx:
        raise ValueError("its camera matrix is not of the form [fx 0 cx, 0 fy cy, 0 0 1]")
    return ({"size": [round(side) for side in size]} if size else {}) | {"focal": [fx, fy], "centre": [cx, cy]}


def from_document(document: Mapping[str, Any], topic: str) -> Calibration:
    """Raises ValueError. The keys are those of a CameraInfo message or file, or the usual ones of OpenCV's users."""
    size = _numbers(document, ("image_width", "width"), 1) + _numbers(document, ("image_height", "height"), 1)
    size = size if len(size) == 2 else _numbers(document, ("image_size", "imagesize", "resolution", "size"), 2)
    projection = _numbers(document, ("projection_matrix", "p"), 12)
    if is_rectified(topic) and any(projection):
        keys = pinhole(projection, size)
    elif matrix := _numbers(document, _MATRIX, 9):
        keys = pinhole(matrix, size) | ({} if is_rectified(topic) else _lens(document))
    else:
        raise ValueError(f"has no camera_matrix or K; its keys are {', '.join(list(document)[:12])[:200] or 'none'}")
    region = document.get("roi")
    if isinstance(region, Mapping) and any(part := _numbers(region, ("width",), 1) + _numbers(region, ("height",), 1)):
        corner = _numbers(region, ("x_offset",), 1) + _numbers(region, ("y_offset",), 1)
        keys["size"] = [round(side) for side in part]
        keys["centre"] = [middle - edge for middle, edge in zip(keys["centre"], corner or (0, 0), strict=False)]
    return Calibration(keys)


def _lens(document: Mapping[str, Any]) -> dict[str, Any]:
    # A distortion under a name that is not known would be dropped in silence.
    others = [key for key in document if key.startswith("dist") and key != "distortion_model"]
    distortion = _numbers(document, (*_DISTORTION, *others))
    model = document.get("distortion_model", "fisheye" if any(_numbers(document, ("fisheye_model",))) else "")
    lens = _LENSES.get(model.strip().lower()) if isinstance(model, str) else None
    if lens is None:
        raise ValueError(f"its distortion_model is none of {', '.join(filter(None, _LENSES))}")
    most = 4 if lens == "fisheye" else 8
    if any(distortion[most:]):
        raise ValueError(f"it has {len(distortion)} distortion coefficients; a {lens} lens takes the first {most}")
    return {"lens": lens, "distortion": distortion[:most]}


def _numbers(document: Mapping[str, Any], names: Sequence[str], count: int | None = None) -> list[float]:
    """Those of the first of the names that is there, flattened; none if none is."""
    name = next((name for name in names if name in document), None)
    if name is None:
        return []
    value = document[name]
    value = (
        {str(key).lower(): entry for key, entry in value.items()}.get("data") if isinstance(value, Mapping) else value
    )
    rows: list[Any] = (
        re.findall(r"[^\s,]+", value) if isinstance(value, str) else value if isinstance(value, list) else [value]
    )
    try:
        numbers = [float(item) for row in rows[:64] for item in (row[:64] if isinstance(row, list) else [row])]
        if all(map(math.isfinite, numbers)) and count in (None, len(numbers)):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    wanted = {None: "a list of numbers", 1: "a number"}.get(count, f"{count} numbers")
    raise ValueError(f"{name} must be {wanted}")
