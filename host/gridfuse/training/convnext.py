"""ConvNeXt (Liu et al., 2022), with the parameter names of timm's published ImageNet weights."""

from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from gridfuse_codegen.errors import GridfuseError

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
EPSILON = 1e-6
SKIPPED_BLOCKS = 0.1


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation of each pixel of an image over its channels."""

    def __init__(self, width: int) -> None:
        super().__init__(width, eps=EPSILON)

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=EPSILON)
        self.mlp = nn.Sequential(
            OrderedDict(fc1=nn.Linear(width, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, width))
        )
        self.gamma = nn.Parameter(torch.full((width,), 0.1))

    def forward(self, images: Tensor) -> Tensor:
        change: Tensor = self.mlp(self.norm(self.conv_dw(images).permute(0, 2, 3, 1)))
        scale: Tensor = self.gamma
        if self.training:
            scale = scale * functional.dropout(torch.ones(len(images), 1, 1, 1), SKIPPED_BLOCKS)
        return images + (change * scale.to(change.dtype)).permute(0, 3, 1, 2)


class ConvNext(nn.Module):
    """RGB images in 0..1 to one feature vector each."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.widths, self.width = tuple(widths), widths[-1]
        self.imagenet_head = torch.zeros(1000, self.width)
        """The published weights from the features to ImageNet's classes."""
        self.stem = nn.Sequential(nn.Conv2d(3, widths[0], 4, stride=4), ChannelNorm(widths[0]))
        self.stages = nn.Sequential()
        for index, (width, depth) in enumerate(zip(widths, depths, strict=True)):
            stage = nn.Sequential()
            if index:
                before = widths[index - 1]
                stage.downsample = nn.Sequential(ChannelNorm(before), nn.Conv2d(before, width, 2, stride=2))
            stage.blocks = nn.Sequential(*(Block(width) for _ in range(depth)))
            self.stages.append(stage)
        self.head = nn.Sequential(OrderedDict(norm=nn.LayerNorm(widths[-1], eps=EPSILON)))

    def forward(self, images: Tensor) -> Tensor:
        mean, deviation = (torch.tensor(v).view(3, 1, 1) for v in (IMAGENET_MEAN, IMAGENET_DEVIATION))
        features: Tensor = self.head(self.stages(self.stem((images - mean) / deviation)).mean((2, 3)))
        return features

    def layers(self) -> list[nn.Module]:
        """From the input to the output, for learning rates that grow with depth."""
        layers: list[nn.Module] = [self.stem]
        for stage in self.stages:
            for part in stage.children():
                layers += part.children() if isinstance(next(part.children()), Block) else [part]
        return [*layers, self.head]


def load(path: Path) -> ConvNext:
    """A network of whatever size the file holds."""
    try:
        weights = load_file(path)
        gammas = [[v for k, v in weights.items() if k.startswith(f"stages.{n}.") and "gamma" in k] for n in range(4)]
        network = ConvNext([len(stage[0]) for stage in gammas], [len(stage) for stage in gammas])
        # The smaller published models hold their linear layers as 1x1 convolutions.
        network.load_state_dict({k: weights[k].reshape(v.shape) for k, v in network.state_dict().items()})
        network.imagenet_head = weights.get("head.fc.weight", network.imagenet_head)[:1000].reshape(1000, network.width)
    except (OSError, SafetensorError, LookupError, RuntimeError) as error:
        raise GridfuseError(f"{path}: not the safetensors weights of a timm ConvNeXt: {error}") from error
    return network


def download(name: str, revision: str) -> Path:
    try:
        return Path(hf_hub_download(name, "model.safetensors", revision=revision))
    except (OSError, ValueError) as error:
        raise GridfuseError(
            f"cannot download {name} from Hugging Face ({error}); give its model.safetensors with --backbone"
        ) from None
