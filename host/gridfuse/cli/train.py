"""gridfuse train"""

from pathlib import Path
from typing import Annotated

import typer

from . import options, training
from .groups import command_group
from .report import print_notes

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
    out: training.Model,
    validation: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Validate on this, not on a fifth of DATA's tracks. May be repeated."),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Passes over the samples.")] = 12,
    seed: training.Seed = 0,
    backbone: training.Backbone = None,
    runs: Annotated[
        int, typer.Option(min=1, max=16, metavar="N", help="Train the crop branch N times and average the weights.")
    ] = 1,
    threads: training.Threads = 4,
    overwrite: options.Overwrite = False,
) -> None:
    """Train the object classifier, calibrate it, and export it as ONNX."""
    from ..training import needing_pytorch
    from ..training.card import data_terms, drafted
    from ..training.classifier.data import divided_samples

    with needing_pytorch():
        from ..training.classifier.recipe import Recipe, train

    notes: list[str] = []
    taught, held_out = divided_samples(data, validation or (), seed, notes)
    print_notes(notes)
    training.progress(f"training on {len(taught)} samples, validating on {len(held_out)}")
    folders = [*(f"trained on {path}" for path in data), *(f"validated on {path}" for path in validation or ())]
    recipe, about = Recipe(epochs, seed, threads, backbone, runs), {"Data and terms": data_terms(folders)}
    with drafted(out, overwrite) as draft:
        scores = train(taught, held_out, recipe, draft, about, training.progress)
    training.report_model(scores, out)
