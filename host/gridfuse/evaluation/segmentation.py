"""Scores a segmenter on labelled pictures, with and without its CRF."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ..readings import Pixels
from ..semantics.classes import ClassSet
from ..semantics.crf import Labels
from ..semantics.labelled import LabelledPicture, classes_beside, find_split, labelled_pictures
from ..semantics.resampling import resized_labels
from ..semantics.segmenter import Segmenter
from .evidence import Scores

HELD_OUT_SPLITS = ("val", "valid", "validation")
_OVERALL = {"pixel_accuracy": "pixels right", "miou": "mIoU", "class_accuracy": "mean recall"}


def confusion(truth: Labels, labels: Labels, count: int) -> NDArray[np.int64]:
    """Pixels by true class and by given class. Those where either has no class are left out."""
    known = (truth < count) & (labels < count)
    return np.bincount(truth[known].astype(np.int64) * count + labels[known], None, count**2).reshape(count, count)


def figures_of(matrix: NDArray[np.int64], classes: ClassSet) -> dict[str, float | None]:
    """Over all pixels together. A class that is neither true nor given anywhere has no IoU, and is in no mean."""
    right, true = np.diag(matrix), matrix.sum(1)
    either = true + matrix.sum(0) - right
    if not true.any():
        raise GridfuseError("no pixel has a label to score against")
    figures: dict[str, float | None] = {
        "pixel_accuracy": float(right.sum() / true.sum()),
        "miou": float(np.mean(right[either > 0] / either[either > 0])),
        "class_accuracy": float(np.mean(right[true > 0] / true[true > 0])),
    }
    for name, shared, total in zip(classes.names, right.tolist(), either.tolist(), strict=True):
        figures[f"iou.{name}"] = shared / total if total else None
    return figures


def scored_pictures(data: Path, split: str | None, segmenter: Segmenter) -> tuple[Path, list[LabelledPicture]]:
    """The named split of `data`; by default its test split, or else its validation split, or else itself."""
    chosen = find_split(data, *([split] if split else ["test", *HELD_OUT_SPLITS]))
    if split and not chosen:
        raise GridfuseError(f"{data}: holds neither {split} nor {split}.zip")
    pictures, listed, own = labelled_pictures(chosen or data), classes_beside(data), segmenter.classes
    if listed and not segmenter.names_its_classes and len(listed) == len(own):
        segmenter.classes = listed
    elif listed and [name.lower() for name in listed.names] != [name.lower() for name in own.names]:
        raise GridfuseError(
            f"{data}: its classes are {', '.join(listed.names)}, but the model's are {', '.join(own.names)}; "
            "`gridfuse train segmenter` makes a model for other classes"
        )
    return chosen or data, pictures


def evaluate(
    segmenter: Segmenter,
    pictures: Sequence[LabelledPicture],
    keep: Callable[[str, Pixels, Labels], None] | None = None,
) -> Scores:
    classes, seconds = segmenter.classes, []
    smoothed, plain = np.zeros((2, len(classes), len(classes)), np.int64)
    for picture in pictures:
        rgb, truth = picture.read(classes)
        start = time.perf_counter()
        field = segmenter.field(rgb)
        labels = resized_labels(segmenter.solve(field), truth.shape)
        seconds.append(time.perf_counter() - start)
        smoothed += confusion(truth, labels, len(classes))
        plain += confusion(truth, resized_labels(field.cheapest(), truth.shape), len(classes))
        if keep:
            keep(picture.name, rgb, labels)
    after, before = figures_of(smoothed, classes), figures_of(plain, classes)
    scores: Scores = {"model": segmenter.path.name, "solver": segmenter.solver}
    scores |= {"pair_weight": segmenter.pair_weight, "region_weight": segmenter.region_weight}
    scores |= {"pictures": len(pictures), "ms_per_picture": round(1000 * float(np.median(seconds)), 1), **after}
    scores |= {f"without_crf.{name}": figure for name, figure in before.items()}
    return scores | {f"crf_gain.{name}": (after[name] or 0) - (before[name] or 0) for name in _OVERALL}


def scores_text(scores: Scores) -> str:
    rows = _OVERALL | {key: key.replace("iou.", "IoU of ", 1) for key in scores if key.startswith("iou.")}
    width = max(map(len, rows.values()))
    lines = [f"{scores['pictures']} pictures, {scores['model']}, solver {scores['solver']}"]
    lines.append(f"{'':{width}}  pixel costs  with the CRF     gain")
    for key, title in rows.items():
        before, after = scores[f"without_crf.{key}"], scores[key]
        if isinstance(before, float) and isinstance(after, float):
            lines.append(f"{title:{width}}  {before:11.4f}  {after:12.4f}  {after - before:+7.4f}")
    return "\n".join(lines)
