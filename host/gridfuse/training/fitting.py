"""What the training of any model needs: seeding, the loop, and calibration."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gridfuse_codegen.errors import GridfuseError

Progress = Callable[[str], None]
Network = TypeVar("Network", bound=nn.Module)
WARM_UP = 0.08
REPORTS = 10
STEPS_PER_CHECKPOINT = 200


@dataclass(frozen=True)
class Checkpoint:
    """Where training keeps its state, to go on after an interruption. `purpose` tells one training from another."""

    path: Path
    purpose: str

    def save(self, step: int, parts: list[Any]) -> None:
        state = {"purpose": self.purpose, "step": step, "random": torch.get_rng_state()}
        draft = self.path.with_name(f"{self.path.name}.part")
        torch.save(state | {"parts": [part.state_dict() for part in parts]}, draft)
        draft.replace(self.path)

    def restore(self, parts: list[Any]) -> int:
        """Returns how many steps are done."""
        if not self.path.exists():
            return 0
        try:
            state = torch.load(self.path, weights_only=True)
            if state["purpose"] != self.purpose:
                raise ValueError("its data or settings differ")
            for part, saved in zip(parts, state["parts"], strict=True):
                part.load_state_dict(saved)
        except Exception as error:  # a damaged file can raise nearly anything
            raise GridfuseError(f"{self.path}: cannot go on from it ({error}); remove it to start afresh") from None
        torch.set_rng_state(state["random"])
        return int(state["step"])


def seed_everything(seed: int) -> np.random.Generator:
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


def fit(
    network: nn.Module,
    groups: Iterable[dict[str, Any]],
    loss: Callable[[], Tensor],
    steps: int,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> None:
    """AdamW on `groups` of parameters, with a warm-up and a cosine decay. `loss` draws a batch and scores it."""
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
    )
    network.train()
    losses = []
    parts = [network, optimiser, schedule]
    if done := checkpoint.restore(parts) if checkpoint else 0:
        progress(f"going on from step {done}")
    for step in range(done + 1, steps + 1):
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
        if checkpoint and (step % STEPS_PER_CHECKPOINT == 0 or step == steps):
            checkpoint.save(step, parts)
    network.eval()


def average(networks: Sequence[Network]) -> Network:
    """The first, with the mean weights of all. From one pretrained start, that evens out the luck of the seeds."""
    states = [network.state_dict() for network in networks]
    networks[0].load_state_dict({name: torch.stack([state[name] for state in states]).mean(0) for name in states[0]})
    return networks[0]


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
