"""gridfuse train"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import missing_extra

from . import options
from .groups import command_group

app = command_group()


@app.callback()
def _group() -> None:
    """Train a model on your own data. Needs the train extra."""


@app.command()
def classifier(
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA...", help="Folders from `gridfuse dataset`, or of image folders by class."),
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL.onnx", help="The model. Its card is written as MODEL.md.")],
    validation: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Validate on this, not on a fifth of DATA's tracks. May be repeated."),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Passes over the samples.")] = 12,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the split and the training.")] = 0,
    backbone: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A timm ConvNeXt's model.safetensors to start from. Default: download one."),
    ] = None,
    runs: Annotated[
        int, typer.Option(min=1, max=16, metavar="N", help="Train the crop branch N times and average the weights.")
    ] = 1,
    threads: Annotated[int, typer.Option(min=1, max=1024, metavar="N", help="Threads for PyTorch.")] = 4,
    overwrite: options.Overwrite = False,
) -> None:
    """Train the object classifier, calibrate it, and export it as ONNX."""
    from ..training.card import card_of, drafted, verbatim
    from ..training.classifier.data import divided_samples

    try:
        from ..training.classifier.recipe import Recipe, train
    except ImportError as error:
        raise missing_extra(f"training needs PyTorch and ONNX ({error})", "train") from None

    progress = partial(typer.echo, err=True)
    notes: list[str] = []
    training, held_out = divided_samples(data, validation or (), seed, notes)
    for note in notes:
        progress(f"note: {note}")
    progress(f"training on {len(training)} samples, validating on {len(held_out)}")
    folders = [*(f"trained on {path}" for path in data), *(f"validated on {path}" for path in validation or ())]
    about = {"Data and terms": verbatim("\n".join(folders)) + "\n\nThe weights carry the terms of this data."}
    with drafted(out, overwrite) as draft:
        scores = train(training, held_out, Recipe(epochs, seed, threads, backbone, runs), draft, about, progress)
    typer.echo(f"{scores}\n\nwrote {out} and {card_of(out)}")
