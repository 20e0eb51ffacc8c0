"""ResNet-18 in ONNX Runtime, as a baseline. Its weights are random, which does not change its speed."""

from functools import partial
from pathlib import Path

import torch
from torch import nn

from gridfuse.onnx_runtime import open_session
from gridfuse.training.export import export


def _convolution(before, after, size, stride):
    return nn.Sequential(nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after))


class _Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.change = nn.Sequential(_convolution(before, after, 3, stride), nn.ReLU(), _convolution(after, after, 3, 1))
        self.shortcut = nn.Identity() if stride == 1 else _convolution(before, after, 1, stride)

    def forward(self, images):
        return (self.shortcut(images) + self.change(images)).relu()


class _ResNet18(nn.Sequential):
    def __init__(self):
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        stem = _convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 6)
        super().__init__(*stem, *map(_Block, widths, widths[1:]), *head)

    def forward(self, images):
        return (super().forward(images),)


def resnet18(batch):
    """A job that runs it on `batch`."""
    export(_ResNet18(), {"crops": torch.tensor(batch)}, {"crops": {}, "logits": {}}, path := Path("resnet18.onnx"))
    return partial(open_session(path).run, None, {"crops": batch})
