"""Trains each branch on the samples that have its input."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...classification import CLASSES
from ...classification.inputs import crop_input
from ...readings import Pixels
from ..convnext import ConvNext
from ..fitting import Progress, fit
from .augment import shrunk, side_by_side, vary_patches, vary_picture
from .branches import CROP_SIDE, CropBranch, PatchBranch
from .samples import Sample

CROP_BATCH, PATCH_BATCH = 32, 128
BACKBONE_RATE, RATE_DECAY, HEAD_RATE, PATCH_RATE = 3e-4, 0.88, 5e-4, 3e-3
LEAST_CROP_STEPS, LEAST_PATCH_STEPS = 10, 40  # in an epoch, however few the samples
MADE_CROWDS = 0.35
MISC_ODDS = 0.35  # from above, a person and a pram look alike, and people are far commoner
PEDESTRIAN, CROWD, MISC = map(CLASSES.index, ("pedestrian", "crowd", "misc"))


def train_crops(
    samples: Sequence[Sample], backbone: ConvNext, epochs: int, random: np.random.Generator, progress: Progress
) -> CropBranch:
    branch = CropBranch(backbone)
    # Holding the first stage and the depthwise filters halves the time of a step.
    for name, parameter in backbone.named_parameters():
        parameter.requires_grad_("conv_dw" not in name and not name.startswith(("stem", "stages.0")))
    groups = [{"params": branch.head.parameters(), "lr": HEAD_RATE}]
    for depth, layer in enumerate(reversed(backbone.layers())):
        groups.append({"params": layer.parameters(), "lr": BACKBONE_RATE * RATE_DECAY**depth})
    pictures, labels = [shrunk(sample.picture()) for sample in samples if sample.picture], labels_of(samples)
    chances = _chances(samples, evenness=0.4)
    # Without the processor's own bfloat16, that type is far slower than float32.
    halved = torch.cpu._is_avx512_bf16_supported()

    walkers = [pictures[n] for n, sample in enumerate(samples) if sample.label == PEDESTRIAN]

    def drawn(number: int) -> Pixels:
        if walkers and samples[number].label == CROWD and random.random() < MADE_CROWDS:
            first, second = (walkers[n] for n in random.integers(len(walkers), size=2))
            return side_by_side(first, second, random)
        return pictures[number]

    def loss() -> Tensor:
        chosen = random.choice(len(samples), CROP_BATCH, p=chances)
        crops = np.stack([crop_input(vary_picture(drawn(n), random), CROP_SIDE) for n in chosen])
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            logits = branch(torch.from_numpy(crops).contiguous(memory_format=torch.channels_last))
        return functional.cross_entropy(logits.float(), labels[chosen], label_smoothing=0.05)

    fit(branch, groups, loss, epochs * max(len(samples) // CROP_BATCH, LEAST_CROP_STEPS), progress)
    return branch


def train_patches(
    samples: Sequence[Sample], epochs: int, random: np.random.Generator, progress: Progress
) -> PatchBranch:
    branch = PatchBranch()
    patches, motions = (tensor.numpy() for tensor in patches_of(samples))
    # The crop branch already holds the classes' frequencies, and the sum must not count them twice.
    labels, chances = labels_of(samples), _chances(samples, evenness=0.8)
    chances[labels.numpy() == MISC] *= MISC_ODDS
    chances /= chances.sum()

    def loss() -> Tensor:
        chosen = random.choice(len(samples), PATCH_BATCH, p=chances)
        varied = vary_patches(patches[chosen], motions[chosen], random)
        return functional.cross_entropy(branch(*map(torch.from_numpy, varied)), labels[chosen], label_smoothing=0.03)

    steps = epochs * max(len(samples) // PATCH_BATCH, LEAST_PATCH_STEPS)
    fit(branch, [{"params": branch.parameters(), "lr": PATCH_RATE}], loss, steps, progress)
    return branch


def labels_of(samples: Sequence[Sample]) -> Tensor:
    return torch.tensor([sample.label for sample in samples])


def crops_of(samples: Sequence[Sample]) -> tuple[Tensor]:
    return (
        torch.from_numpy(np.stack([crop_input(sample.picture(), CROP_SIDE) for sample in samples if sample.picture])),
    )


def patches_of(samples: Sequence[Sample]) -> tuple[Tensor, Tensor]:
    patches, motions = np.array([s.patch for s in samples]), np.array([s.motion for s in samples])
    return torch.from_numpy(patches), torch.from_numpy(motions)


def _chances(samples: Sequence[Sample], evenness: float) -> NDArray[np.float64]:
    """Of being drawn. Many views of one group count for less, and at an evenness of 1 all classes are as likely."""
    views = Counter((sample.label, sample.group) for sample in samples)
    labels = np.array([sample.label for sample in samples])
    chances = np.array([views[sample.label, sample.group] ** -0.3 for sample in samples])
    chances /= np.bincount(labels, chances)[labels] ** evenness
    return np.asarray(chances / chances.sum())
