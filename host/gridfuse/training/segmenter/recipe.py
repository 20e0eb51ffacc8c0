"""From labelled pictures to a scored segmenter with its card."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ...evaluation.segmentation import HELD_OUT_SPLITS, evaluate, scores_text
from ...readings import Pixels
from ...semantics.classes import UNLABELLED, ClassSet
from ...semantics.crf import Labels
from ...semantics.labelled import LabelledPicture, find_split, labelled_pictures
from ...semantics.network import CLASSES_KEY
from ...semantics.resampling import resized_labels, resized_picture, shape_at_height
from ...semantics.segmenter import Segmenter
from .. import needing_pytorch
from ..card import verbatim, write_card
from .boosting import DEPTH, boost

BACKBONE, BACKBONE_REVISION = "timm/convnext_atto.d2_in1k", "435c0a8d02d5b872e90c8cde36887465982cb399"
HEIGHT = 360
MAX_PIXELS = 2_000_000_000
"""Of all training pictures at `HEIGHT`. Each takes four bytes of memory."""

Examples = list[tuple[Pixels, Labels]]


@dataclass(frozen=True)
class Recipe:
    boosted: bool
    steps: int
    """Batches of a network, or trees."""
    seed: int = 0
    threads: int = 1
    backbone: Path | None = None
    checkpoint: Path | None = None


def divided_pictures(data: Path, validation: Path | None) -> tuple[list[LabelledPicture], list[LabelledPicture]]:
    """Without a validation set, the last fifth by name is held out: neighbours in a video are nearly the same."""
    training = labelled_pictures(find_split(data, "train", "training") or data)
    if held_out := validation or find_split(data, *HELD_OUT_SPLITS):
        return training, labelled_pictures(held_out)
    if len(training) < 2:
        raise GridfuseError(f"{data}: holds one picture, which leaves none to validate on")
    kept = len(training) - max(len(training) // 5, 1)
    return training[:kept], training[kept:]


def train(
    training: Sequence[LabelledPicture],
    validation: Sequence[LabelledPicture],
    classes: ClassSet,
    recipe: Recipe,
    out: Path,
    about: Mapping[str, str],
    progress: Callable[[str], None],
) -> str:
    """Writes `out` and its card, which opens with the sections of `about`. Returns the validation scores as text."""
    if not sum((picture.read(classes)[1] != UNLABELLED).any() for picture in validation):  # reads all, to fail early
        raise GridfuseError(f"{validation[0].labels.parent}: no pixel to validate on has a label")
    examples = _examples(training, classes)
    counts = np.sum([np.bincount(ids.ravel(), minlength=256)[: len(classes)] for _, ids in examples], 0)
    if np.count_nonzero(counts) < 2:
        raise GridfuseError(f"{training[0].labels.parent}: training needs pixels of two classes or more")
    if absent := [name for name, count in zip(classes.names, counts, strict=True) if not count]:
        progress(f"note: no training picture shows {', '.join(absent)}")
    if recipe.boosted:
        boost(examples, classes, recipe.steps, recipe.seed, progress).save(out)
        method = f"Seed {recipe.seed}, {recipe.steps} trees of depth {DEPTH}."
    else:
        method = _train_network(examples, classes, recipe, out, progress)
    scores = scores_text(evaluate(Segmenter(out, recipe.threads), validation))
    shares = [f"{name}: {count / counts.sum():.1%}" for name, count in zip(classes.names, counts, strict=True)]
    sections = {
        "Classes": f"By id from 0, with their shares of the {len(training)} training pictures:\n\n"
        + verbatim("\n".join(shares)),
        "Training": method,
        "Scores": f"This file on the validation pictures.\n\n{verbatim(scores)}",
    }
    write_card(out, "Boosted segmenter" if recipe.boosted else "Segmenter", {**about, **sections})
    return scores


def _examples(pictures: Sequence[LabelledPicture], classes: ClassSet) -> Examples:
    examples: Examples = []
    pixels = 0
    for picture in pictures:
        rgb, ids = picture.read(classes)
        shape = shape_at_height(rgb, HEIGHT)
        pixels += shape[0] * shape[1]
        if pixels * len(pictures) > MAX_PIXELS * (len(examples) + 1) and len(examples) >= 20:
            raise GridfuseError(
                f"{picture.picture.parent}: the limit is {MAX_PIXELS * (len(examples) + 1) // pixels} such pictures"
            )
        examples.append((resized_picture(rgb, shape), resized_labels(ids, shape)))
    return examples


def _train_network(
    examples: Examples, classes: ClassSet, recipe: Recipe, out: Path, progress: Callable[[str], None]
) -> str:
    with needing_pytorch("add --boosted, or "):
        import torch

        from .. import convnext
        from ..export import export
        from ..fitting import seed_everything
        from .crops import Crops
        from .lessons import BATCH, teach
        from .network import SegmentationNetwork

    torch.set_num_threads(recipe.threads)
    backbone = convnext.load(recipe.backbone or convnext.download(BACKBONE, BACKBONE_REVISION))
    seed_everything(recipe.seed)
    network = SegmentationNetwork(backbone, len(classes))
    teach(network, Crops(examples, classes), recipe.steps, recipe.seed, recipe.checkpoint, progress)
    free_axes = {"picture": {2: "height", 3: "width"}, "logits": {2: "rows", 3: "columns"}}
    export(network, {"picture": torch.rand(1, 3, 64, 96)}, free_axes, out, {CLASSES_KEY: classes.to_json()})
    method = f"Seed {recipe.seed}, {recipe.steps} steps of {BATCH} crops, PyTorch {torch.__version__}.\nIt starts from"
    if recipe.backbone:
        return f"{method}:\n\n{verbatim(recipe.backbone.name)}"
    return f"{method} `{BACKBONE}` (Ross Wightman, Apache-2.0), which was trained on ImageNet-1k."
