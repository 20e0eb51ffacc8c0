"""What the training of any model needs: seeding, the loop, and calibration."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

Progress = Callable[[str], None]
WARM_UP = 0.08
REPORTS = 10


def seed_everything(seed: int) -> np.random.Generator:
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


def fit(
    network: nn.Module, groups: Iterable[dict[str, Any]], loss: Callable[[], Tensor], steps: int, progress: Progress
) -> None:
    """AdamW on `groups` of parameters, with a warm-up and a cosine decay. `loss` draws a batch and scores it."""
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
    )
    network.train()
    losses = []
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        value = loss()
        torch.autograd.backward(value)
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        losses.append(value.item())
        if step % math.ceil(steps / REPORTS) == 0:
            progress(f"step {step} of {steps}, loss {np.mean(losses):.3f}")
            losses.clear()
    network.eval()


def predict(network: nn.Module, *inputs: Tensor) -> Tensor:
    with torch.no_grad():
        return torch.cat([network(*batch) for batch in zip(*(tensor.split(64) for tensor in inputs), strict=True)])


def best_temperature(logits: Tensor, labels: Tensor) -> float:
    """The divisor of held-out logits that makes their labels likeliest.

    The labels are softened by one sample's worth, or a small set without a mistake would ask for certainty.
    """
    doubt = 1 / (len(labels) + 1)
    candidates: list[float] = np.geomspace(0.25, 8, 101).tolist()
    return min(candidates, key=lambda t: functional.cross_entropy(logits / t, labels, label_smoothing=doubt).item())
