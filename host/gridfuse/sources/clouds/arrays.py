"""Clouds with no header of their own: raw float32 .bin files, and NumPy's .npy."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..entries import NPY_ERRORS
from .fields import Cloud, checked_count, cloud_of_table

WIDTHS = (4, 5, 3, 6)
"""Numbers to a point, the commonest first: KITTI has four, nuScenes five."""
_USUAL_LAYERS = (16, 32, 40, 64, 80, 128)


def bin_width(path: Path) -> int:
    """A file does not say how many numbers a point has, but each is most like the same number of the next point."""
    values = np.fromfile(path, "<f4", 1 << 18)
    with np.errstate(all="ignore"):
        size = np.abs(values[np.isfinite(values) & (values != 0)])
        if len(size) and ((size > 1e-5) & (size < 1e5)).mean() < 0.7:
            raise ValueError("it does not hold float32 points: x, y, z and up to three more numbers each")
        if len(size) < 200:
            return WIDTHS[0]
        unlike = [np.nanmean(np.log(np.abs(values[w:] - values[:-w]).clip(0, 100) + 0.01)) for w in WIDTHS]
    return next((width for width, score in zip(WIDTHS, unlike, strict=True) if score < min(unlike) + 0.1), WIDTHS[0])


def read_bin(path: Path, width: int) -> Cloud:
    size = path.stat().st_size
    if size % (4 * width):
        raise ValueError(f"truncated at byte {size}, in the middle of a point of {width} float32 numbers")
    checked_count(size // (4 * width))
    return Cloud(np.fromfile(path, "<f4").reshape(-1, width)[:, :4])


def read_npy(path: Path) -> Cloud:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except NPY_ERRORS as error:
        raise ValueError(f"truncated, or not an .npy file of numbers ({error})") from None
    if array.dtype.names and array.ndim in (1, 2):
        checked_count(array.size)
        return cloud_of_table(np.array(array), (1, len(array)) if array.ndim == 1 else (len(array), array.shape[1]))
    if array.ndim == 2 and 3 <= len(array) <= 6 and array.shape[1] > 16:
        array = array.T
    layers = min(array.shape[:2]) if array.ndim == 3 else None
    shaped = (array.ndim == 2 or layers in _USUAL_LAYERS) and 3 <= array.shape[-1] <= 16
    if not shaped or array.dtype.kind not in "iuf":
        raise ValueError(
            f"it holds {array.dtype} of shape {array.shape}; a file is one scan, as N×3 or N×4 numbers, "
            "layers × beams × 3, or fields x, y and z"
        )
    checked_count(array.size // array.shape[-1])
    with np.errstate(over="ignore", invalid="ignore"):
        points = np.array(array[..., :4], np.float32, order="C")
    return Cloud(points.reshape(-1, points.shape[-1]), layers)
