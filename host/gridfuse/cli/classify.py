"""gridfuse classify, and gridfuse dataset"""

import json
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options

_BATCH = 8

Model = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A classifier from `gridfuse train classifier`. Default: built in.")
]


def classify(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Pictures of one road user each.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each picture.")] = False,
    model: Model = None,
    threads: Annotated[int, typer.Option(min=1, metavar="N", help="Threads of the network.")] = 1,
) -> None:
    """Say what is in pictures: pedestrian, crowd, car, truck, two_wheeler or misc."""
    from ..classification.classifier import Classifier
    from ..sinks.objects_jsonl import class_record
    from ..sources.cameras.pictures import file_image

    classifier, failed = Classifier(model=model, threads=threads), False
    for start in range(0, len(images), _BATCH):
        read = []
        for name in images[start : start + _BATCH]:
            try:
                read.append((name, file_image(0.0, Path(name)).pixels()))
            except GridfuseError as error:
                typer.echo(f"error: {error}", err=True)
                failed = True
        for (name, _), row in zip(read, classifier.classify(pixels for _, pixels in read).tolist(), strict=True):
            record = class_record(row)
            typer.echo(json.dumps({"file": name} | record) if as_json else f"{name}: {record['class']} {max(row):.0%}")
    if failed:
        raise typer.Exit(1)


def dataset(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The --out folder of a run, or any recording.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the samples. Several runs can share it.")],
    rig: Annotated[str | None, typer.Option("--rig", metavar="RIG", help="Default: the run's own.")] = None,
    model: Model = None,
    frames: options.Frames = None,
) -> None:
    """Export the crops and grid patches of a run's objects, to correct and train on."""
    from ..classification.dataset import export

    counts, notes = export(run, out, rig, model, frames)
    for note in notes:
        typer.echo(f"note: {note}", err=True)
    typer.echo(f"Wrote {out}: {', '.join(f'{count} {folder}' for folder, count in sorted(counts.items()))}")
    typer.echo("The folders are model-labelled. Move what is wrong, then run `gridfuse train classifier`.")
