"""A class for each pixel of a picture: a model's pixel costs, smoothed by a CRF."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..readings import Pixels
from . import BOOSTED_MODEL, DEFAULT_MODEL, SOLVERS, boosted
from .classes import ClassSet
from .crf import Field, Floats, Labels
from .expansion import alpha_expansion
from .mean_field import mean_field, softmax_of
from .network import PixelNetwork
from .picture_terms import edge_weights, superpixels
from .resampling import MAX_WIDTH, resized_labels, resized_picture, resized_values, shape_at_height

_OWN_SIZE_UP_TO = 1.25
"""A picture more than this many times as high as the model's is smoothed at the model's size."""


class Segmenter:
    """`model` is an ONNX network, a file of boosted trees, or "boosted" for the built-in trees.

    `classes` names the outputs of a network that does not name its own; so does a .csv file of the model's name.
    The weights of the CRF's terms default to what suits the kind of model.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        threads: int = 1,
        *,
        solver: str = SOLVERS[0],
        classes: ClassSet | None = None,
        input_scale: str = "unit",
        pair_weight: float | None = None,
        region_weight: float | None = None,
    ) -> None:
        if solver not in SOLVERS:
            raise GridfuseError(f"the solver {solver!r} is not one of {', '.join(SOLVERS)}")
        self.solver = solver
        self.path = DEFAULT_MODEL if model is None else BOOSTED_MODEL if str(model) == "boosted" else Path(model)
        try:
            self._model = (
                boosted.BoostedTrees.load(self.path)
                if self.path.suffix.lower() == boosted.SUFFIX
                else PixelNetwork(self.path, threads, input_scale)
            )
        except OSError as error:
            raise GridfuseError(f"{self.path}: {error.strerror}") from None
        self.pair_weight = self._model.pair_weight if pair_weight is None else pair_weight
        self.region_weight = self._model.region_weight if region_weight is None else region_weight
        if not all(0 <= weight <= 1000 for weight in (self.pair_weight, self.region_weight)):
            raise GridfuseError("the weights of the CRF's terms must be from 0 to 1000")
        listed, beside = classes or self._model.classes, self.path.with_suffix(".csv")
        listed = ClassSet.load(beside) if not classes and beside.is_file() else listed
        own = self._model.classes
        count = len(own) if own else self._model.costs(np.zeros((360, 480, 3), np.uint8)).shape[2]
        self.names_its_classes = listed is not None
        self.classes = listed or ClassSet.named(f"class_{number}" for number in range(count))
        self._check_count(count)

    def labels(self, rgb: Pixels) -> Labels:
        """Height × width class ids."""
        return resized_labels(self.solve(self.field(rgb)), rgb.shape[:2])

    def probabilities(self, rgb: Pixels) -> Floats:
        """Height × width × classes. A cut gives none, so they are mean field's unless the solver is "none"."""
        field = self.field(rgb)
        return resized_values(softmax_of(field.costs) if self.solver == "none" else mean_field(field), rgb.shape[:2])

    def field(self, rgb: Pixels) -> Field:
        """The picture's CRF. That of a large picture has fewer pixels than it."""
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or not rgb.size:
            found = f"{rgb.shape} of {rgb.dtype}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise GridfuseError(f"a picture is a height × width × 3 array of RGB bytes, not {found}")
        costs = self._model.costs(rgb)
        self._check_count(costs.shape[2])
        if len(rgb) > _OWN_SIZE_UP_TO * self._model.height or rgb.shape[1] > MAX_WIDTH:
            rgb = resized_picture(rgb, shape_at_height(rgb, min(len(rgb), self._model.height)))
        costs = resized_values(costs, rgb.shape[:2])
        if self.solver == "none":
            return Field(costs, 0)
        regions = superpixels(rgb) if self.region_weight else None
        return Field(costs, self.pair_weight * edge_weights(rgb), regions, self.region_weight)

    def solve(self, field: Field) -> Labels:
        if self.solver == "mean-field":
            return np.asarray(mean_field(field).argmax(2), np.uint8)
        return alpha_expansion(field) if self.solver == "expansion" else field.cheapest()

    def _check_count(self, count: int) -> None:
        if count != len(self.classes):
            raise GridfuseError(f"{self.path}: scores {count} classes, but {len(self.classes)} are listed for it")
