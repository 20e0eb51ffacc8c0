"""How well a frame's beams fit the map from a pose, by each of the three models. See docs/localisation.md."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ..planar import Places
from ..sources.motion.outline import Placement
from . import kernels
from .field import Field
from .kernels import Floats
from .maps import ObstacleMap

MODELS = ("geometric", "naive", "dirichlet")
Weigh = Callable[[Places, Floats], Floats]
"""The log-likelihoods of poses, given as places and headings."""
_LEAST_PROBABILITY = 1e-4
_UNDECIDED = 1.05
"""A beam whose best class is under this many times the uniform share was not recognised."""


@dataclass(frozen=True)
class Tuning:
    sigma: float
    """Metres by which a return may miss the obstacle that it came from."""
    unmapped: float = 0.1
    """The likelihood of a near return from something that the map lacks, against 1 for a perfect hit."""
    independent_beams: float = 120.0
    """Neighbouring beams share their errors, so a frame counts as no more beams than this."""
    stays: float = 0.03
    """The weight of a mapped obstacle of a movable class."""
    trust: float = 0.7
    """w: how often recognition is taken to have worked."""
    concentration: float = 3.0
    """A class's Dirichlet parameter is 1 + this × its likelihood field."""


@dataclass(frozen=True, eq=False)
class Beams:
    ends: Places
    """From above, in the vehicle's frame."""
    in_front: NDArray[np.bool_]
    """Which of them had nothing before them. The others may have passed over an obstacle."""
    probabilities: NDArray[np.floating] | None = None
    """Beams × the map's classes. A row adds up to 1."""


class Fit(NamedTuple):
    """Shares of the beams."""

    hits: float
    """They end on a mapped obstacle."""
    through: float
    """They pass through one, which no passer-by explains."""

    @property
    def merit(self) -> float:
        return self.hits - 3 * self.through


def model_named(name: str) -> str:
    if name.lower() not in MODELS:
        raise GridfuseError(f"there is no model named {name!r}; choose from {', '.join(MODELS)}")
    return name.lower()


class Likelihood:
    def __init__(self, world: ObstacleMap, model: str, tuning: Tuning, field: Field | None = None) -> None:
        """`field` is one of the same map and sigma, to share."""
        self.model, self.tuning, self.field = model_named(model), tuning, field or Field(world, tuning.sigma)
        self._movable, self._classes = world.is_movable, max(len(world.classes), 1)
        near = np.exp(-0.5 * (np.arange(kernels.FAR + 1) / kernels.LEVELS_PER_SIGMA) ** 2)
        near[-1] = 0
        extra, log_gamma = tuning.concentration * near, np.vectorize(math.lgamma)
        # Densities are relative to the flat Dirichlet's.
        self._normalisers = log_gamma(self._classes + extra[:, None] + extra) - math.lgamma(self._classes)
        self._normalisers -= log_gamma(1 + extra)[:, None] + log_gamma(1 + extra)
        hit = np.zeros((256, 256))  # by label and level
        hit[:, : len(near)] = np.where(self._movable & (self.model != "geometric"), tuning.stays, 1.0)[:, None] * near
        self._tables = hit.ravel(), extra, self._normalisers, float(tuning.trust)
        self._solid = math.ceil(kernels.LEVELS_PER_SIGMA * max(0.55 * world.resolution / tuning.sigma, 0.4))

    def of(self, beams: Beams) -> Weigh:
        tuning, count = self.tuning, len(beams.ends)
        unmapped = tuning.unmapped * np.exp(-np.abs(beams.ends) / self.field.reach)
        log_classes, labels = np.zeros((count, 1)), np.full(count, -1, np.int64)
        if beams.probabilities is not None and self.model != "geometric":
            probabilities = np.maximum(beams.probabilities, _LEAST_PROBABILITY, dtype=np.float64, order="C")
            recognised = probabilities.max(axis=1) > _UNDECIDED / self._classes
            log_classes, labels = np.log(probabilities), np.where(recognised, probabilities.argmax(axis=1), -1)
            if self.model == "dirichlet" and (movable := self._movable[: self._classes]).any():
                density = (probabilities[:, movable] ** tuning.concentration).mean(axis=1)
                density *= math.exp(self._normalisers[0, -1])
                unmapped *= np.where(recognised, tuning.trust * density + 1 - tuning.trust, 1)
        model, share = MODELS.index(self.model), min(tuning.independent_beams / max(count, 1), 1.0)

        def weigh(places: Places, headings: Floats) -> Floats:
            window = self.field.around(complex(places[len(places) // 2]))
            poses, ends = (window.inside(places), headings), beams.ends / window.cell
            return share * kernels.log_likelihoods(
                window.cells, *poses, ends, model, self._tables, log_classes, labels, unmapped
            )

        return weigh

    def fit(self, beams: Beams, pose: Placement) -> Fit:
        """By geometry alone, so that bad recognition neither loses a pose nor vouches for one."""
        window, count = self.field.around(pose.shift), max(len(beams.ends), 1)
        place, ends = (pose.shift - window.corner) / window.cell, window.inside(pose.of(beams.ends))
        hits, through = kernels.agreement(window.cells, place, ends, beams.in_front, self._solid, self._movable)
        return Fit(hits / count, through / max(int(beams.in_front.sum()), 1))
