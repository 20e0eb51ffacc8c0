"""The network: each branch gives logits of its own, and their sum is the answer of both."""

import torch
from torch import Tensor, nn

from ...classification import CLASSES
from ..convnext import ConvNext

CROP_SIDE = 96
PADDING = 0.5
# ImageNet's numbers for kinds of car, lorry, bus, tram and bicycle. It has seen far more lorries than any drive has.
IMAGENET_KIN = {
    "car": [436, 468, 511, 609, 656, 817],
    "truck": [555, 569, 675, 779, 829, 864, 867, 874],
    "two_wheeler": [444, 671],
}


class CropBranch(nn.Module):
    def __init__(self, backbone: ConvNext) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Linear(backbone.width, len(CLASSES))
        with torch.no_grad():
            for row, name in zip(self.head.weight, CLASSES, strict=True):
                row[:] = backbone.imagenet_head[IMAGENET_KIN[name]].mean(0) if name in IMAGENET_KIN else 0

    def forward(self, crops: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(_evenly_lit(crops)))
        return logits


def _evenly_lit(crops: Tensor) -> Tensor:
    """Bends each crop's tones so that its mean is mid-grey, since people in shadow are nearly black."""
    inside = ((crops - PADDING).abs() * 1e4).clamp(max=1)
    mean = (crops * inside).mean((1, 2, 3), keepdim=True) / (inside.mean((1, 2, 3), keepdim=True) + 1e-4)
    gain = (0.8 * (1 - mean) / (mean + 0.02)).clamp(0.7, 12)
    return crops + inside * (gain * crops / (1 + (gain - 1) * crops) - crops)


class PatchBranch(nn.Module):
    """LeNet's layout, with the track's speed and size joining at the dense layers."""

    def __init__(self) -> None:
        super().__init__()
        self.shape = nn.Sequential(
            *(nn.Conv2d(2, 16, 4, stride=2, padding=1), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(32, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(32 * 5 * 5, 96)),
        )
        self.motion = nn.Sequential(nn.Linear(6, 64), nn.ReLU(), nn.Linear(64, 96))
        self.joint = nn.Sequential(nn.ReLU(), nn.Linear(96, 64), nn.ReLU())
        self.head = nn.Linear(64, len(CLASSES))

    def forward(self, patches: Tensor, motions: Tensor) -> Tensor:
        known = (motions >= 0).float()
        motion = self.motion(torch.cat([known, 2 * torch.log(motions.relu() + 1) - 2 * known], 1))
        logits: Tensor = self.head(self.joint(self.shape(patches * torch.tensor([3.0, 1.0]).view(2, 1, 1)) + motion))
        return logits


class Abstainer(nn.Module):
    """Stands in for a branch that had no samples: it favours no class."""

    def forward(self, images: Tensor, motions: Tensor | None = None) -> Tensor:
        first_pixels = images[:, 0, 0, :1]
        # Both inputs are used, or the exporter would drop one from the graph.
        return (first_pixels if motions is None else first_pixels + motions[:, :1]) * torch.zeros(len(CLASSES))


class Classifier(nn.Module):
    def __init__(self, crop_branch: nn.Module, patch_branch: nn.Module) -> None:
        super().__init__()
        self.crop_branch, self.patch_branch = crop_branch, patch_branch

    def forward(self, crops: Tensor, patches: Tensor, motions: Tensor) -> tuple[Tensor, Tensor]:
        return self.crop_branch(crops), self.patch_branch(patches, motions)
