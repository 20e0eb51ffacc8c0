"""A ConvNeXt with a light decoder that merges its four scales."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..convnext import IMAGENET_DEVIATION, IMAGENET_MEAN, ChannelNorm, ConvNext

DECODER_WIDTHS = (32, 64, 96, 96)
"""From a quarter of the picture's size to a thirty-second."""


def _doubled(images: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(images, scale_factor=2.0, mode="bilinear")
    return doubled


def _mixer(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, padding=1, bias=False), nn.BatchNorm2d(after), nn.ReLU())


class SegmentationNetwork(nn.Module):
    """RGB pictures in 0..1, with sides that are multiples of 32, to class logits at half their size."""

    def __init__(self, backbone: ConvNext, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        widths = backbone.widths
        self.laterals = nn.ModuleList(
            nn.Sequential(ChannelNorm(before), nn.Conv2d(before, after, 1))
            for before, after in zip(widths, DECODER_WIDTHS, strict=True)
        )
        self.mixers = nn.ModuleList(_mixer(width, width) for width in DECODER_WIDTHS[:-1])
        self.narrowers = nn.ModuleList(nn.Conv2d(before, after, 1) for after, before in pairwise(DECODER_WIDTHS))
        self.coarse_head = nn.Conv2d(DECODER_WIDTHS[2], classes, 1)
        # Each quarter-size pixel names four half-size ones: poles are thinner than it is.
        self.head = nn.Sequential(nn.Conv2d(DECODER_WIDTHS[0], 4 * classes, 1), nn.PixelShuffle(2))

    def decoder(self) -> list[nn.Parameter]:
        return [value for name, value in self.named_parameters() if not name.startswith("backbone.")]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """In training, logits at a sixteenth of the size follow, so that the deep layers get a loss of their own."""
        mean, deviation = (torch.tensor(v).view(3, 1, 1) for v in (IMAGENET_MEAN, IMAGENET_DEVIATION))
        features, scales = self.backbone.stem((images - mean) / deviation), []
        for stage, lateral in zip(self.backbone.stages, self.laterals, strict=True):
            features = stage(features)
            scales.append(lateral(features))
        for level in (2, 1, 0):
            scales[level] = self.mixers[level](scales[level] + _doubled(self.narrowers[level](scales[level + 1])))
        logits = self.head(scales[0])
        return (logits, self.coarse_head(scales[2])) if self.training else (logits,)
