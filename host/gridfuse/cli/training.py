"""What the commands that train share: their options, and how they print."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[Path, typer.Option(metavar="MODEL.onnx", help="The model. Its card is written as MODEL.md.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the training.")]
Backbone = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A timm ConvNeXt's model.safetensors to start from. Default: download one."),
]
Threads = Annotated[int, typer.Option(min=1, max=1024, metavar="N", help="Threads of the training.")]


def progress(line: str) -> None:
    typer.echo(line, err=True)


def report_model(scores: str, model: Path) -> None:
    from ..training.card import card_of

    typer.echo(f"{scores}\n\nWrote {model} and {card_of(model)}")
