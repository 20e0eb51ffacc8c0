"""The loss, and the training of one network."""

import torch
from torch import Tensor

from ...lanes.prediction.polynomials import ACROSS, ALONG
from ...lanes.prediction.truth import CHECKED_STEPS
from ..fitting import Progress, fit
from .lessons import INPUTS, Lessons
from .network import Network

BATCH, LEARNING_RATE, WEIGHT_DECAY = 192, 6e-3, 0.3
_ALONG, _ACROSS = (torch.tensor(basis[:, CHECKED_STEPS], dtype=torch.float32) for basis in (ALONG, ACROSS))
_STEP_WEIGHTS = torch.tensor([0.15, 0.15, 0.1, 0.1, 0.1, 0.6])


def learn(lessons: Lessons, steps: int, progress: Progress) -> Network:
    network = Network(lessons.tensors)
    groups = [{"params": network.parameters(), "lr": LEARNING_RATE, "weight_decay": WEIGHT_DECAY}]
    fit(network, groups, lambda: _loss(network, lessons.batch(torch.randint(len(lessons), (BATCH,)))), steps, progress)
    return network


def _loss(network: Network, batch: dict[str, Tensor]) -> Tensor:
    """The driven sequences' surprise, plus their trajectories' errors in metres."""

    def per_vehicle(values: Tensor) -> Tensor:
        return torch.zeros(len(batch["count"])).index_add(0, batch["vehicle"], values)

    logit, along, across = network(*(batch[name] for name in INPUTS))
    odds, right = logit.clamp(-30, 30).exp(), batch["right"]
    surprise = per_vehicle(odds).log() - per_vehicle(odds * right).log()
    along_error = along @ _ALONG - batch["gain"]
    across_error = torch.cat([batch["offset"][:, None], across], dim=1) @ _ACROSS - batch["across"]
    error = ((along_error**2 + 0.1).sqrt() + (across_error**2 + 0.02).sqrt()) @ _STEP_WEIGHTS
    return (surprise + per_vehicle(error * right) / per_vehicle(right)).mean()
