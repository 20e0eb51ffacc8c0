"""Pixel costs from boosted decision trees."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ..compiled import compiled
from ..readings import Pixels
from ..sources.entries import arrays_in
from . import features
from .classes import ClassSet
from .crf import Floats

SUFFIX = ".npz"
_VERSION = 1
_MAX_BYTES = 1 << 28


@dataclass(frozen=True)
class BoostedTrees:
    """Full binary trees, with their nodes in breadth-first order. Each leaf adds to every class's logit."""

    classes: ClassSet
    asked: NDArray[np.int32]
    thresholds: Floats
    leaves: Floats

    height: ClassVar[int] = features.HEIGHT
    pair_weight: ClassVar[float] = 6.0
    region_weight: ClassVar[float] = 0.5

    def costs(self, rgb: Pixels) -> Floats:
        described = features.features_of(rgb)
        logits = np.zeros((*described.shape[:2], len(self.classes)), np.float32)
        rows = described.reshape(-1, features.COUNT)
        add_trees(logits.reshape(len(rows), -1), rows, self.asked, self.thresholds, self.leaves)
        return -logits

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                version=_VERSION,
                classes=self.classes.to_json(),
                asked=self.asked,
                thresholds=self.thresholds,
                leaves=self.leaves.astype(np.float16),
            )

    @classmethod
    def load(cls, path: Path) -> BoostedTrees:
        try:
            saved = arrays_in(path, _MAX_BYTES)
            classes, asked = ClassSet.from_json(str(saved["classes"]), path), saved["asked"].astype(np.int32)
            thresholds, leaves = (saved[name].astype(np.float32) for name in ("thresholds", "leaves"))
            if saved["version"] != _VERSION:
                raise ValueError("another version of gridfuse made it; train it again")
            trees, forks = asked.shape
            if thresholds.shape != asked.shape or leaves.shape != (trees, forks + 1, len(classes)) or forks & forks + 1:
                raise ValueError("its arrays do not fit each other")
            if asked.min() < 0 or asked.max() >= features.COUNT or not np.isfinite(leaves).all():
                raise ValueError("it holds values out of range")
        except (KeyError, TypeError, ValueError) as error:
            raise GridfuseError(f"{path}: is not a model from `gridfuse train segmenter --boosted`: {error}") from None
        return cls(classes, asked, thresholds, leaves)


@compiled
def add_trees(logits: Floats, rows: Floats, asked: NDArray[np.int32], thresholds: Floats, leaves: Floats) -> None:
    """A level at a time for a batch of rows, so that the processor overlaps their look-ups."""
    forks, nodes = asked.shape[1], np.empty(32, np.int64)
    for start in range(0, len(rows), len(nodes)):
        count = min(len(nodes), len(rows) - start)
        for tree in range(len(asked)):
            for row in range(count):
                nodes[row] = 0
            while nodes[0] < forks:
                for row in range(count):
                    node = nodes[row]
                    nodes[row] = 2 * node + 1 + (rows[start + row, asked[tree, node]] > thresholds[tree, node])
            for row in range(count):
                for label in range(logits.shape[1]):
                    logits[start + row, label] += leaves[tree, nodes[row] - forks, label]
