"""Trains the segmentation network on random crops."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...semantics.classes import UNLABELLED
from ..fitting import Checkpoint, Progress, fit
from .crops import Crops
from .network import SegmentationNetwork

BATCH = 6
BACKBONE_RATE, RATE_DECAY, DECODER_RATE = 5e-4, 0.93, 2.5e-3
BALANCE = 0.25
"""A class weighs its share of the pixels to minus this power: 0 favours pixel accuracy, 1 the rare classes."""
COARSE_WEIGHT, OVERLAP_WEIGHT = 0.3, 0.5


def teach(
    network: SegmentationNetwork, crops: Crops, steps: int, seed: int, checkpoint: Path | None, progress: Progress
) -> None:
    # Holding the first stage and the depthwise filters halves the time of a step.
    for name, parameter in network.backbone.named_parameters():
        parameter.requires_grad_("conv_dw" not in name and not name.startswith(("stem", "stages.0", "head")))
    groups = [{"params": network.decoder(), "lr": DECODER_RATE}]
    for depth, layer in enumerate(reversed(network.backbone.layers())):
        groups.append({"params": list(layer.parameters()), "lr": BACKBONE_RATE * RATE_DECAY**depth})
    weights = torch.from_numpy((crops.shares + 2e-3) ** -BALANCE).float()
    network.to(memory_format=torch.channels_last)
    # Without the processor's own bfloat16, that type is far slower than float32.
    halved = torch.cpu._is_avx512_bf16_supported()

    def loss() -> Tensor:
        # Seeded from PyTorch's generator, whose state the checkpoint holds.
        random = np.random.default_rng([seed, int(torch.randint(1 << 62, ()))])
        pictures, ids = (np.stack(part) for part in zip(*(crops.draw(random) for _ in range(BATCH)), strict=True))
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            fine, coarse = network(torch.from_numpy(pictures).permute(0, 3, 1, 2))
        row, column = random.integers(2, size=2)
        fine_loss = _loss(fine, torch.from_numpy(ids[:, row::2, column::2]).long(), weights)
        return fine_loss + COARSE_WEIGHT * _loss(coarse, torch.from_numpy(ids[:, 8::16, 8::16]).long(), weights)

    purpose = f"seed {seed}, {steps} steps, shares {crops.shares.tolist()}"
    fit(network, groups, loss, steps, progress, Checkpoint(checkpoint, purpose) if checkpoint else None)


def _loss(logits: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    """Weighted cross-entropy, and the shortfall of each class's Dice overlap."""
    known = (ids != UNLABELLED).flatten()
    truth = ids.flatten() * known
    logs = functional.log_softmax(logits.float().permute(1, 0, 2, 3).contiguous().flatten(1), 0)
    own, weight = logs.gather(0, truth[None])[0], weights[truth] * known
    entropy = -(own * weight).sum() / weight.sum().clamp(min=1)
    areas = torch.zeros(len(weights)).index_add(0, truth, known.float())
    shared = torch.zeros(len(weights)).index_add(0, truth, own.exp() * known)
    dice = (2 * shared + 1) / (logs.exp() @ known.float() + areas + 1)
    return entropy + OVERLAP_WEIGHT * ((1 - dice) * (areas > 0)).sum() / (areas > 0).sum().clamp(min=1)
