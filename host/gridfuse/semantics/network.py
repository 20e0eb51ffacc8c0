"""Pixel costs from an ONNX network: gridfuse's own, or anyone's that takes a picture and scores its classes."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..onnx_runtime import open_session
from ..readings import Pixels
from .classes import MAX_CLASSES, ClassSet
from .crf import Floats
from .resampling import resized_picture, shape_at_height

CLASSES_KEY = "gridfuse.classes"
HEIGHT, SIDE_MULTIPLE = 384, 32
"""Of the picture that a network gets, if it takes any size."""
INPUT_SCALES = {
    "unit": ((0.0, 0.0, 0.0), (255.0, 255.0, 255.0)),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "signed": ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    "bytes": ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
}
"""What is taken from each of R, G and B, and what it is then divided by."""
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


class PixelNetwork:
    pair_weight, region_weight = 0.5, 0.2

    def __init__(self, path: Path, threads: int = 1, input_scale: str = "unit") -> None:
        self._path = path
        if input_scale not in INPUT_SCALES:
            raise GridfuseError(f"the input scale {input_scale!r} is not one of {', '.join(INPUT_SCALES)}")
        self._session = open_session(path, threads)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
            found = ", ".join(f"{put.name} {put.shape} of {put.type}" for put in inputs)
            raise GridfuseError(f"{path}: a segmenter takes one picture, as 1×3×H×W or 1×H×W×3; this takes {found}")
        self._name, self._type, shape = inputs[0].name, _TYPES[inputs[0].type], inputs[0].shape
        self._channels_last = shape[3] == 3 and shape[1] != 3
        self._sides = [
            side if isinstance(side, int) else 0 for side in (shape[1:3] if self._channels_last else shape[2:])
        ]
        scale = INPUT_SCALES["bytes" if self._type is np.uint8 else input_scale]
        self._offset, self._divisor = np.array(scale, np.float32)[..., None, None]
        self.height = self._sides[0] or HEIGHT
        listed = self._session.get_modelmeta().custom_metadata_map.get(CLASSES_KEY)
        self.classes = None if listed is None else ClassSet.from_json(listed, path)

    def costs(self, rgb: Pixels) -> Floats:
        """Rows × columns × classes, at the network's own size."""
        free = shape_at_height(rgb, self.height, SIDE_MULTIPLE)
        shape = self._sides[0] or free[0], self._sides[1] or free[1]
        planes = resized_picture(rgb, shape).transpose(2, 0, 1).astype(np.float32, order="C")
        planes -= self._offset
        planes /= self._divisor
        batch = np.ascontiguousarray((planes.transpose(1, 2, 0) if self._channels_last else planes)[None], self._type)
        try:
            scores = np.asarray(self._session.run(None, {self._name: batch})[0])
        except Exception as error:  # the runtime's errors share no other base
            raise GridfuseError(f"{self._path}: fails on a picture of {shape[1]}×{shape[0]}: {error}") from None
        if scores.ndim == 4 and not self._channels_last:
            scores = scores.transpose(0, 2, 3, 1)
        if scores.ndim != 4 or scores.dtype.kind != "f" or not scores.size or not 2 <= scores.shape[3] <= MAX_CLASSES:
            raise GridfuseError(
                f"{self._path}: its first output must hold logits or probabilities of 2 to {MAX_CLASSES} classes for "
                f"each pixel, laid out like its input; it has {scores.ndim} axes of {scores.dtype}"
            )
        costs: Floats = np.negative(scores[0], dtype=np.float32, order="C")
        if costs.max() <= 0 and np.allclose(costs.sum(2), -1, atol=0.02):
            costs = -np.log(np.maximum(-costs, np.float32(1e-7)))
        if not np.isfinite(costs).all():
            raise GridfuseError(f"{self._path}: gives scores that are not finite")
        return costs
