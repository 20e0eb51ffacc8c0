"""Alpha-expansion (Boykov, Veksler and Zabih, 2001): each label in turn takes the pixels that save most energy."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ..compiled import compiled
from .crf import TRUNCATION, Field, Floats, Labels
from .max_flow import Numbers, minimum_cut

MAX_SWEEPS = 20


class Graph(NamedTuple):
    """A move, as `minimum_cut` takes it. The first nodes are `pixels`, which take the label on the sink's side."""

    pixels: Numbers
    terminals: NDArray[np.float64]
    ends: Numbers
    capacities: NDArray[np.float64]


def alpha_expansion(field: Field, start: Labels | None = None, sweeps: int = MAX_SWEEPS) -> Labels:
    """Expands each label in turn until none gains, or `sweeps` times. It starts from the cheapest labels."""
    labels = field.cheapest() if start is None else start
    for labels in expansion_moves(field, labels, sweeps):  # noqa: B007, B020
        pass
    return labels


def expansion_moves(field: Field, start: Labels, sweeps: int = MAX_SWEEPS) -> Iterator[Labels]:
    """The labels after each move, in one array that the next move changes."""
    classes = field.costs.shape[2]
    if start.shape != field.regions.shape or start.min() < 0 or start.max() >= classes:
        raise GridfuseError(f"the labels to start from must be {field.regions.shape}, from 0 to {classes - 1}")
    labels, graphs, settled = start.astype(np.uint8, order="C"), MoveGraphs(field), 0
    for alpha in islice(cycle(range(classes)), sweeps * classes):
        graph = graphs.of(labels, alpha)
        _, taken = minimum_cut(graph.terminals, graph.ends, graph.capacities)
        won = graph.pixels[taken[: len(graph.pixels)]]
        labels.reshape(-1)[won] = alpha
        yield labels
        settled = 1 if len(won) else settled + 1
        if settled == classes:
            return


class MoveGraphs:
    def __init__(self, field: Field) -> None:
        self._field = field
        self._reach = field.reach().ravel() * np.float32(1.001)  # errs wide, whatever the rounding
        self._costs = field.costs.reshape(self._reach.size, -1)
        self._planes = np.ascontiguousarray(self._costs.T)

    def of(self, labels: Labels, alpha: int) -> Graph:
        """A pixel whose own cost would rise by more than its neighbours could repay is left out: most are."""
        field, flat = self._field, labels.ravel()
        votes = np.zeros((field.region_count, len(self._planes)), np.int32)
        pixels = _contested(self._planes, self._reach, flat, alpha, field.regions.ravel(), votes)
        weights, width = field.weights.reshape(-1, 2), labels.shape[1]
        most_arcs = 8 * len(pixels)
        graph = Graph(
            pixels, np.zeros(len(pixels) + 2 * len(votes)), np.empty(most_arcs, np.int32), np.empty(most_arcs)
        )
        arcs = _add_pixels_and_pairs(*graph, self._costs, weights, width, flat, alpha)
        if field.region_weight:
            sizes, common = votes.sum(1), votes.argmax(1)
            dissent, limit = sizes - votes.max(1), TRUNCATION * sizes
            common[(common == alpha) | (dissent >= limit)] = -1
            out_of_reach = sizes - votes[:, alpha] - np.bincount(field.regions.ravel()[pixels], None, len(votes))
            # Two nodes for each region: it goes over to alpha, and it leaves its commonest label.
            graph.terminals[len(pixels) :: 2] = field.region_weight * (out_of_reach - limit)
            graph.terminals[len(pixels) + 1 :: 2] = field.region_weight * (limit - dissent)
            arcs = _add_regions(*graph, arcs, field.regions.ravel(), field.region_weight, common, flat)
        return Graph(pixels, graph.terminals, graph.ends[:arcs], graph.capacities[:arcs])


@compiled
def _contested(planes: Floats, reach: Floats, labels: Labels, alpha: int, regions: Numbers, votes: Numbers) -> Numbers:
    pixels, count = np.empty(len(labels), np.int32), 0
    for pixel in range(len(labels)):
        label = labels[pixel]
        votes[regions[pixel], label] += 1
        if label != alpha and planes[alpha, pixel] - planes[label, pixel] < reach[pixel]:
            pixels[count] = pixel
            count += 1
    return pixels[:count]


@compiled
def _add_pixels_and_pairs(
    pixels: Numbers,
    terminals: NDArray[np.float64],
    ends: Numbers,
    capacities: NDArray[np.float64],
    costs: Floats,
    weights: Floats,
    width: int,
    labels: Labels,
    alpha: int,
) -> int:
    """A terminal is what taking alpha costs. An arc is paid if its end takes alpha and its start does not."""
    nodes, arcs = np.full(len(labels), -1, np.int32), 0
    for node in range(len(pixels)):
        nodes[pixels[node]] = node
    for node in range(len(pixels)):
        pixel = pixels[node]
        terminals[node] += np.float64(costs[pixel, alpha]) - costs[pixel, labels[pixel]]
        for side in range(4):
            other = pixel + (width if side & 1 else 1) * (1 if side < 2 else -1)
            weight = np.float64(weights[min(pixel, other), side & 1] if other >= 0 else 0)
            if weight == 0:  # as it is at the rim
                continue
            now = weight * (labels[other] != labels[pixel])
            if nodes[other] < 0:
                terminals[node] += weight * (labels[other] != alpha) - now
            elif side < 2:
                terminals[node] -= now / 2
                terminals[nodes[other]] -= now / 2
                ends[arcs], ends[arcs + 1] = nodes[other], node
                capacities[arcs] = capacities[arcs + 1] = weight - now / 2
                arcs += 2
    return arcs


@compiled
def _add_regions(
    pixels: Numbers,
    terminals: NDArray[np.float64],
    ends: Numbers,
    capacities: NDArray[np.float64],
    arcs: int,
    regions: Numbers,
    weight: float,
    common: NDArray[np.int64],
    labels: Labels,
) -> int:
    for node in range(len(pixels)):
        region = regions[pixels[node]]
        joining = len(pixels) + 2 * region
        if terminals[joining] < 0:  # otherwise too few of its pixels can change
            ends[arcs], ends[arcs + 1], capacities[arcs], capacities[arcs + 1] = joining, node, weight, 0
            arcs += 2
        if labels[pixels[node]] == common[region]:
            ends[arcs], ends[arcs + 1], capacities[arcs], capacities[arcs + 1] = node, joining + 1, weight, 0
            arcs += 2
    return arcs
