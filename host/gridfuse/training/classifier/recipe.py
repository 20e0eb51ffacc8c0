"""From samples to a calibrated, exported and scored model with its card."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from gridfuse_codegen.errors import GridfuseError

from ...classification import CLASSES
from ...classification.inputs import PATCH_SHAPE
from ...classification.network import Network
from ...evaluation.classification import Answers, answers_of, scores_of, scores_text
from .. import convnext
from ..card import verbatim, write_card
from ..export import export
from ..fitting import Progress, average, best_temperature, predict, seed_everything
from .branches import CROP_SIDE, Abstainer, Classifier, CropBranch, PatchBranch
from .lessons import crops_of, labels_of, patches_of, train_crops, train_patches
from .samples import Sample

BACKBONE, BACKBONE_REVISION = "timm/convnext_pico.d1_in1k", "0d879cb0cfd9b851a13f007d3ed170dd049f1476"
BACKBONE_TERMS = (
    f"The crop branch starts from `{BACKBONE}` (Ross Wightman, Apache-2.0), which was trained on ImageNet-1k."
)
EXPORT_LOSS_LIMIT = 0.01
_BATCHES = {"crops": "N", "patches": "M", "motions": "M", "crop_evidence": "N", "patch_evidence": "M"}


@dataclass(frozen=True)
class Recipe:
    epochs: int
    seed: int
    threads: int
    backbone: Path | None = None
    runs: int = 1
    """How many crop branches are trained, on successive seeds, and averaged."""


def train(
    training: Sequence[Sample],
    validation: Sequence[Sample],
    recipe: Recipe,
    out: Path,
    about: Mapping[str, str],
    progress: Progress,
) -> str:
    """Writes `out` and its card, which opens with the sections of `about`. Returns the validation scores as text."""
    torch.set_num_threads(recipe.threads)
    pictured, held_pictured = ([sample for sample in part if sample.picture] for part in (training, validation))
    patched, held_patched = ([sample for sample in part if sample.patch is not None] for part in (training, validation))
    _check_enough(training, {"pictures": (pictured, held_pictured), "patches": (patched, held_patched)})
    for kind, taught in (("pictures", pictured), ("patches", patched)):
        if taught and (lacking := [name for n, name in enumerate(CLASSES) if all(s.label != n for s in taught)]):
            progress(f"note: there are no {kind} of {', '.join(lacking)} to learn from, so they will hardly be said")
    held_crops = crops_of(held_pictured) if pictured else ()  # now, so that a broken picture stops us early
    network, said = Classifier(Abstainer(), Abstainer()), {}
    if pictured:
        weights = recipe.backbone or convnext.download(BACKBONE, BACKBONE_REVISION)
        report = _titled("crops", progress)
        network.crop_branch = average(
            [
                train_crops(pictured, convnext.load(weights), recipe.epochs, seed_everything(recipe.seed + run), report)
                for run in range(recipe.runs)
            ]
        )
        said["crops"] = _calibrate(network.crop_branch, held_crops, held_pictured)
    if patched:
        random = seed_everything(recipe.seed)
        network.patch_branch = train_patches(patched, recipe.epochs, random, _titled("patches", progress))
        said["patches"] = _calibrate(network.patch_branch, patches_of(held_patched), held_patched)
    crops, patches = torch.rand(2, 3, CROP_SIDE, CROP_SIDE), torch.rand(3, *PATCH_SHAPE)
    export(network, {"crops": crops, "patches": patches, "motions": torch.rand(3, 3)}, _BATCHES, out)

    answers = answers_of(Network(out, recipe.threads), validation)
    comparisons = [_compare(used, labels, answers, progress) for used, labels in said.items()]
    scores = scores_text(scores_of(answers))
    method = f"Seed {recipe.seed}, {recipe.epochs} epochs, {CROP_SIDE} px crops, PyTorch {torch.__version__}."
    if pictured:
        method += f"\nThe crop branch is the mean of {recipe.runs} runs." * (recipe.runs > 1)
        own = recipe.backbone and f"The crop branch starts from:\n\n{verbatim(recipe.backbone.name)}"
        method += f"\n{own or BACKBONE_TERMS}"
    held_out = "The exported file on the validation samples. They set each branch's temperature, and no other weight."
    sections = {
        "Samples": _counts_table({"training": training, "validation": validation}),
        "Training": method,
        "Scores": f"{held_out}\n\n{verbatim(scores)}\n\n" + "\n".join(f"- {line}" for line in comparisons),
    }
    write_card(out, "Object classifier", {**about, **sections})
    return scores


def _check_enough(training: Sequence[Sample], parts: Mapping[str, tuple[Sequence[Sample], Sequence[Sample]]]) -> None:
    if len({sample.label for sample in training}) < 2:
        raise GridfuseError("training needs samples of two classes or more")
    for kind, (taught, held) in parts.items():
        if taught and not held:
            raise GridfuseError(
                f"no {kind} are left to validate on: a class needs two tracks or drives with them, or give --validation"
            )


def _titled(title: str, progress: Progress) -> Callable[[str], None]:
    return lambda line: progress(f"{title}: {line}")


def _calibrate(branch: CropBranch | PatchBranch, inputs: Sequence[Tensor], held: Sequence[Sample]) -> dict[Sample, int]:
    """Folds the temperature into the last layer. Returns the class that the branch gives each sample."""
    logits = predict(branch, *inputs)
    temperature = best_temperature(logits, labels_of(held))
    with torch.no_grad():
        for parameter in branch.head.parameters():
            parameter /= temperature
    return dict(zip(held, logits.argmax(1).tolist(), strict=True))


def _compare(used: str, said: Mapping[Sample, int], answers: Answers, progress: Progress) -> str:
    trained = sum(label == sample.label for sample, label in said.items())
    exported = sum(int(answers[used][sample].argmax()) == sample.label for sample in said)
    line = f"Accuracy on {used}: {trained / len(said):.4f} as trained, {exported / len(said):.4f} as exported."
    progress(line if trained - exported <= EXPORT_LOSS_LIMIT * len(said) else f"warning: export cost accuracy. {line}")
    return line


def _counts_table(parts: Mapping[str, Sequence[Sample]]) -> str:
    rows = [["", *CLASSES], ["---"] * (1 + len(CLASSES))]
    for part, samples in parts.items():
        for origin in ("real", "simulated"):
            own = [sample for sample in samples if sample.simulated == (origin == "simulated")]
            crops = Counter(sample.label for sample in own if sample.picture)
            patches = Counter(sample.label for sample in own if sample.patch is not None)
            for kind, counts in (("crops", crops), ("patches", patches)):
                if counts:
                    rows.append([f"{part}: {origin} {kind}", *(str(counts[n]) for n in range(len(CLASSES)))])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
