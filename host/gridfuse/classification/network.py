"""The two-branch network, in ONNX Runtime on this machine."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridfuse_codegen.errors import GridfuseError

from ..onnx_runtime import open_session, provider_of
from . import CLASSES, DEFAULT_MODEL
from .inputs import MAX_CROP_SIDE, PATCH_SHAPE

_OUTPUTS = ["crop_evidence", "patch_evidence"]
_CPU_BATCH = 16
"""A larger batch falls out of the processor's cache, and takes 3 MB for each crop."""


class Network:
    def __init__(self, path: str | os.PathLike[str] | None = None, threads: int = 1) -> None:
        self.path = DEFAULT_MODEL if path is None else Path(path)
        try:
            self._session = open_session(self.path, threads)
        except OSError as error:
            raise GridfuseError(f"{self.path}: {error.strerror}") from None
        self.provider = provider_of(self._session)
        found = {put.name: put.shape[1:] for put in (*self._session.get_inputs(), *self._session.get_outputs())}
        side = (found.get("crops") or [None])[-1]
        self.side: int = side if isinstance(side, int) and 1 <= side <= MAX_CROP_SIDE else 0
        self._shapes = {"crops": [3, self.side, self.side], "patches": list(PATCH_SHAPE), "motions": [3]}
        if any(found.get(name) != shape for name, shape in self._shapes.items()) or not found.keys() >= {*_OUTPUTS}:
            raise GridfuseError(
                f"{self.path}: is not a gridfuse classifier, which takes {', '.join(self._shapes)} and gives "
                f"{' and '.join(_OUTPUTS)}; this model has {found}. `gridfuse train classifier` makes one"
            )

    def evidence(
        self, crops: ArrayLike = (), patches: ArrayLike = (), motions: ArrayLike = ()
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Logits of the classes, a row for each crop and a row for each patch with its motion."""
        feed = {
            name: np.asarray(given, np.float32).reshape(-1, *shape)
            for (name, shape), given in zip(self._shapes.items(), (crops, patches, motions), strict=True)
        }
        counts = len(feed["crops"]), len(feed["patches"])
        if self.provider == "cpu" and max(counts) > _CPU_BATCH:
            starts = range(0, max(counts), _CPU_BATCH)
            parts = [self.evidence(*(rows[first : first + _CPU_BATCH] for rows in feed.values())) for first in starts]
            return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])
        if self.provider != "cpu":  # accelerators may refuse an empty batch
            feed = {
                name: rows if len(rows) else np.zeros((1, *rows.shape[1:]), np.float32) for name, rows in feed.items()
            }
        try:
            by_crop, by_patch = (
                np.ascontiguousarray(logits[:count], np.float32).reshape(count, len(CLASSES))
                for logits, count in zip(self._session.run(_OUTPUTS, feed), counts, strict=True)
            )
        except Exception as error:  # the runtime's errors share no other base
            raise GridfuseError(f"{self.path}: does not give {len(CLASSES)} logits a row: {error}") from None
        return by_crop, by_patch


def softmax(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)
