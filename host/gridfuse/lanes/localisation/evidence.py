"""How well a picture fits one lane: a log-likelihood ratio against ground that the map says nothing of."""

from __future__ import annotations

import numpy as np

from .detector import Sighting
from .icp import POINT_LENGTH, Alignment
from .lines import DASHED, EDGE, SPACING, Pieces
from .top_view import Floats

_FOUND, _CLUTTER = np.array([0.6, 0.22]), 0.02
"""How often a metre of solid line, of dashed line and of bare road shows paint, given wear and traffic."""
_SEEN, _UNSEEN = np.log(_FOUND / _CLUTTER), np.log((1 - _FOUND) / (1 - _CLUTTER))
_LONGEST_DASH = 9.0
_BESIDE_EDGE, _LEAST_STEP, _EDGE_SEEN, _EDGE_UNSEEN = np.array([[0.7, 1.3], [-0.7, -1.3]]), 0.2, 0.8, -0.3


def of_paint(sighting: Sighting, lengths: Floats, alignment: Alignment, samples: Pieces) -> float:
    """Paint that is missing counts against a solid line more than a dashed one; a long stroke is no dash."""
    kinds = alignment.pieces.kinds
    gains = (_SEEN - _UNSEEN)[kinds] * np.where((kinds == DASHED) & (lengths > _LONGEST_DASH), 0.5, 1)
    expected = (samples.kinds != EDGE) & (np.abs(samples.units.real) > 0.8)
    expected &= sighting.top[sighting.view.cells(samples.middles)] > 0
    return float(POINT_LENGTH * gains @ alignment.matches + SPACING * _UNSEEN[samples.kinds[expected]].sum())


def of_edges(sighting: Sighting, samples: Pieces) -> float:
    """At a road's edge, the ground on one side is brighter than on the other."""
    edges = samples.where(samples.kinds == EDGE)
    beside = sighting.top[sighting.view.cells(edges.middles + 1j * edges.units * _BESIDE_EDGE[..., None])]
    left, right = np.log(beside[..., (beside > 0).all(axis=(0, 1))])
    steps = np.maximum(left.min(axis=0) - right.max(axis=0), right.min(axis=0) - left.max(axis=0))
    return float(SPACING * np.where(steps > _LEAST_STEP, _EDGE_SEEN, _EDGE_UNSEEN).sum())
