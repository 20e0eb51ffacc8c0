"""Scores a classifier on labelled samples: each branch and both together, real and simulated data apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..classification import CLASSES
from ..classification.inputs import crop_input
from ..classification.network import Network, softmax
from ..training.classifier.samples import Sample
from .evidence import Scores, append_records

Answers = dict[str, dict[Sample, NDArray[np.float32]]]
"""The probabilities of each sample, by what was used: crops, patches or both."""

PREDICTIONS = "predictions.jsonl"
FILES = (PREDICTIONS,)
_BATCH, _CONFIDENCE_BINS = 32, 10


def evaluate(network: Network, samples: Sequence[Sample], folder: Path | None = None) -> Scores:
    answers = answers_of(network, samples)
    if folder:
        append_records(folder / PREDICTIONS, _records(answers))
    return scores_of(answers)


def answers_of(network: Network, samples: Sequence[Sample]) -> Answers:
    crops: dict[Sample, NDArray[np.float32]] = {}
    patches: dict[Sample, NDArray[np.float32]] = {}
    for start in range(0, len(samples), _BATCH):
        batch = samples[start : start + _BATCH]
        seen = {sample: crop_input(sample.picture(), network.side) for sample in batch if sample.picture}
        scanned = [sample for sample in batch if sample.patch is not None]
        from_crops, from_patches = network.evidence(
            list(seen.values()), np.array([s.patch for s in scanned]), np.array([s.motion for s in scanned])
        )
        crops.update(zip(seen, from_crops, strict=True))
        patches.update(zip(scanned, from_patches, strict=True))
    both = {sample: crops[sample] + patches[sample] for sample in crops if sample in patches}
    evidence = {"crops": crops, "patches": patches, "both": both}
    return {used: {sample: softmax(logits) for sample, logits in of.items()} for used, of in evidence.items()}


def scores_of(answers: Answers) -> Scores:
    """Such as `real.crops.accuracy` and `simulated.patches.confusion.TRUE.SAID`.

    The first `samples`, `accuracy` and `calibration_error` repeat the group named by `data`: real crops if any.
    """
    scores: Scores = {}
    for group, labels, probabilities in _groups(answers):
        said = probabilities.argmax(axis=1)
        figures = {
            "samples": len(labels),
            "accuracy": float(np.mean(said == labels)),
            "calibration_error": calibration_error(probabilities.max(axis=1), said == labels),
        }
        scores = scores or {"data": group, **figures}
        scores.update({f"{group}.{name}": figure for name, figure in figures.items()})
        for row, true in enumerate(CLASSES):
            counts = np.bincount(said[labels == row], minlength=len(CLASSES)).tolist()
            scores[f"{group}.recall.{true}"] = counts[row] / sum(counts) if any(counts) else None
            scores.update({f"{group}.confusion.{true}.{name}": n for name, n in zip(CLASSES, counts, strict=True)})
    return scores


def calibration_error(confidences: NDArray[np.float32], right: NDArray[np.bool_]) -> float:
    """The mean gap between confidence and accuracy, over ten equal bins of confidence."""
    bins = np.minimum(confidences * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def scores_text(scores: Scores) -> str:
    tables = []
    for group in (key.removesuffix(".samples") for key in scores if key.endswith(".samples")):
        lines = [
            f"{group.replace('.', ' ')}: {scores[f'{group}.samples']} samples, accuracy "
            f"{scores[f'{group}.accuracy']:.3f}, calibration error {scores[f'{group}.calibration_error']:.3f}",
            "true / said".ljust(12) + "".join(f"{name:>12}" for name in (*CLASSES, "recall")),
        ]
        for true in CLASSES:
            if (recall := scores[f"{group}.recall.{true}"]) is not None:
                counts = "".join(f"{scores[f'{group}.confusion.{true}.{name}']:>12}" for name in CLASSES)
                lines.append(f"{true:12}{counts}{recall:12.3f}")
        tables.append("\n".join(lines))
    return "\n\n".join(tables)


def _records(answers: Answers) -> Iterator[dict[str, object]]:
    for used, answered in answers.items():
        for sample, probabilities in answered.items():
            yield {
                "sample": sample.name,
                "simulated": sample.simulated,
                "used": used,
                "true": CLASSES[sample.label],
                "class": CLASSES[probabilities.argmax()],
                "probabilities": dict(zip(CLASSES, probabilities.tolist(), strict=True)),
            }


def _groups(answers: Answers) -> Iterator[tuple[str, NDArray[np.int64], NDArray[np.float32]]]:
    for origin in ("real", "simulated"):
        for used, answered in answers.items():
            if samples := [sample for sample in answered if sample.simulated == (origin == "simulated")]:
                labels = np.array([sample.label for sample in samples])
                yield f"{origin}.{used}", labels, np.array([answered[sample] for sample in samples])
