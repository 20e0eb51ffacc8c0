"""gridfuse classify, and gridfuse dataset"""

# os.path keeps names as they were given, and does not raise for one that cannot be looked at.
# ruff: noqa: PTH112, PTH113, PTH118, PTH207

import glob
import json
import os
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .report import print_notes

Model = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A classifier from `gridfuse train classifier`. Default: built in.")
]


def classify(
    images: Annotated[
        list[str], typer.Argument(metavar="IMAGE...", help="Pictures of one road user each, or folders.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each picture.")] = False,
    model: Model = None,
    threads: Annotated[int, typer.Option(min=1, metavar="N", help="Threads of the network.")] = 1,
) -> None:
    """Say what is in pictures: pedestrian, crowd, car, truck, two_wheeler or misc."""
    from ..classification.classifier import Classifier
    from ..sinks.objects_jsonl import class_record
    from ..sources.cameras.pictures import as_shown

    classifier, failed = Classifier(model=model, threads=threads), False
    classifier.network.evidence()  # a wrong model is not the fault of each picture
    for name in chain.from_iterable(map(named_pictures, images)):
        try:
            if os.path.isdir(name):
                raise GridfuseError(f"{name}: is a folder with no pictures")
            (row,) = classifier.classify([as_shown(Path(name))]).tolist()
        except GridfuseError as error:
            typer.echo(f"error: {error}", err=True)
            failed = True
            continue
        record = class_record(row)
        typer.echo(json.dumps({"file": name} | record) if as_json else f"{name}: {record['class']} {max(row):.0%}")
    if failed:
        raise typer.Exit(1)


def named_pictures(name: str) -> list[str]:
    """The pictures under a folder, or of a pattern that no shell expanded; else the name itself."""
    from ..sources.cameras.pictures import SUFFIXES

    if os.path.isfile(name):
        return [name]
    found = glob.glob(os.path.join(glob.escape(name), "**") if os.path.isdir(name) else name, recursive=True)
    return sorted(file for file in found if file.lower().endswith(SUFFIXES)) or [name]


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
    print_notes(notes)
    typer.echo(f"Wrote {out}: {', '.join(f'{count} {folder}' for folder, count in sorted(counts.items()))}")
    typer.echo("The folders are model-labelled. Move what is wrong, then run `gridfuse train classifier`.")
