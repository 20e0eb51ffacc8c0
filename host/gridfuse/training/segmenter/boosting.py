"""Grows boosted trees that give each square of a picture its class logits. It needs no PyTorch."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...compiled import compiled
from ...readings import Pixels
from ...semantics import features
from ...semantics.boosted import BoostedTrees, add_trees
from ...semantics.classes import UNLABELLED, ClassSet
from ...semantics.crf import Floats, Labels
from ...semantics.mean_field import softmax_of
from ...semantics.resampling import resized_labels

SAMPLES, SAMPLES_PER_TREE, FEATURES_PER_TREE = 240_000, 30_000, 28
DEPTH, BINS = 7, 32
RATE, PRIOR_WEIGHT = 0.2, 8.0
BALANCE = 0.35
"""Samples of a class are drawn in proportion to its share of the pixels to the power of 1 minus this."""


def boost(
    examples: Sequence[tuple[Pixels, Labels]], classes: ClassSet, trees: int, seed: int, progress: Callable[[str], None]
) -> BoostedTrees:
    """Newton steps on the cross-entropy, with one tree for all the classes in each."""
    random = np.random.default_rng(seed)
    rows, labels = _samples(examples, random)
    cuts = np.quantile(rows[:20_000], np.arange(1, BINS) / BINS, axis=0).T.astype(np.float32)
    bins = np.stack([np.searchsorted(own, column).astype(np.uint8) for own, column in zip(cuts, rows.T, strict=True)])
    logits, truth = np.zeros((len(rows), len(classes)), np.float32), np.eye(len(classes), dtype=np.float32)
    asked, thresholds = np.zeros((trees, 2**DEPTH - 1), np.int32), np.zeros((trees, 2**DEPTH - 1), np.float32)
    leaves = np.zeros((trees, 2**DEPTH, len(classes)), np.float32)
    for tree in range(trees):
        chosen = np.sort(random.choice(len(rows), min(SAMPLES_PER_TREE, len(rows)), replace=False))
        offered = random.choice(features.COUNT, FEATURES_PER_TREE, replace=False)
        probabilities = softmax_of(-logits[chosen])
        errors = truth[labels[chosen]] - probabilities
        columns, cut, reached = _grow(bins[offered].take(chosen, 1), errors)
        asked[tree], thresholds[tree] = offered[columns], cuts[offered[columns], cut]
        slopes, curvatures = (
            np.stack([np.bincount(reached, column, 2**DEPTH) for column in part.T], 1)
            for part in (errors, probabilities * (1 - probabilities))
        )
        leaves[tree] = RATE * np.clip(slopes / (curvatures + PRIOR_WEIGHT), -3, 3)
        add_trees(logits, rows, *(part[tree : tree + 1] for part in (asked, thresholds, leaves)))
        if (tree + 1) % max(trees // 10, 1) == 0:
            progress(f"tree {tree + 1} of {trees}, {np.mean(logits.argmax(1) == labels):.3f} of the samples right")
    return BoostedTrees(classes, asked, thresholds, leaves)


def _samples(examples: Sequence[tuple[Pixels, Labels]], random: np.random.Generator) -> tuple[Floats, Labels]:
    counts = np.sum([np.bincount(ids.ravel(), minlength=256) for _, ids in examples], 0)
    odds = np.maximum(counts, 1.0) ** -BALANCE
    odds[UNLABELLED] = 0
    per_picture = max(SAMPLES / len(examples), 1) / (odds @ counts / counts.sum())
    rows, labels = [], []
    for rgb, ids in examples:
        step = random.choice((1, -1))
        described = features.features_of(np.ascontiguousarray(rgb[:, ::step]))
        squares = resized_labels(np.ascontiguousarray(ids[:, ::step]), described.shape[:2])
        taken = random.random(squares.shape) < odds[squares] * per_picture / squares.size
        rows.append(described[taken])
        labels.append(squares[taken])
    order = random.permutation(sum(map(len, rows)))
    return np.concatenate(rows)[order], np.concatenate(labels)[order]


@compiled
def _grow(bins: NDArray[np.uint8], errors: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """The least-squares tree for `errors`: each fork's feature and last bin to go left, and each sample's leaf."""
    count, classes = errors.shape
    columns, cuts, nodes = np.zeros(2**DEPTH - 1, np.int64), np.zeros(2**DEPTH - 1, np.int64), np.zeros(count, np.int64)
    for level in range(DEPTH):
        forks = 1 << level
        best = np.zeros(forks)
        for column in range(len(bins)):
            sums = np.zeros((forks, BINS, classes + 1), np.float32)  # the last holds the count
            for sample in range(count):
                cell = sums[nodes[sample], bins[column, sample]]
                for label in range(classes):
                    cell[label] += errors[sample, label]
                cell[classes] += 1
            for fork in range(forks):
                for cut in range(1, BINS):
                    for label in range(classes + 1):
                        sums[fork, cut, label] += sums[fork, cut - 1, label]
                for cut in range(BINS - 1):
                    left, whole, on_left, on_right = sums[fork, cut], sums[fork, BINS - 1], 0.0, 0.0
                    for label in range(classes):
                        on_left += left[label] ** 2
                        on_right += (whole[label] - left[label]) ** 2
                    gain = on_left / (left[classes] + PRIOR_WEIGHT)
                    gain += on_right / (whole[classes] - left[classes] + PRIOR_WEIGHT)
                    if gain > best[fork]:
                        best[fork], columns[forks - 1 + fork], cuts[forks - 1 + fork] = gain, column, cut
        for sample in range(count):
            fork = forks - 1 + nodes[sample]
            nodes[sample] = 2 * nodes[sample] + (bins[columns[fork], sample] > cuts[fork])
    return columns, cuts, nodes
