"""gridfuse batch"""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .report import resumable

Workers = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Local worker processes. Default: one an input, up to one a core."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Use this Dask cluster instead. Its workers must see the same files."),
]


def batch(
    recordings: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Recordings, as for `run`.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each, and batch.json.")],
    rig: options.RigOrDerived = None,
    poses: Annotated[str, typer.Option(metavar="SOURCE", help="auto, recorded, lidar, lidar3d or standing.")] = "auto",
    topic: options.Topics = None,
    frames: options.Frames = None,
    classes: Annotated[bool, typer.Option("--classes/--no-classes", help="Classify the objects.")] = True,
    inputs: Annotated[bool, typer.Option("--inputs/--no-inputs", help="Keep scans and pictures in run.mcap.")] = True,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results of other files or options.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run many recordings side by side. The same command resumes a batch that was stopped."""
    from ..batch import FILE, run_batch

    with resumable() as progress:
        outcomes = run_batch(
            recordings,
            out,
            rig=rig,
            poses=poses,
            topics=topic or (),
            frames=frames,
            classes=classes,
            inputs=inputs,
            overwrite=overwrite,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    for each in outcomes:
        typer.echo(f"{each.status:7}{each.folder}: {each.error or f'{each.frames} frames'}", err=bool(each.error))
    failed = sum(each.status == "failed" for each in outcomes)
    typer.echo(f"{len(outcomes) - failed} of {len(outcomes)} recordings are in {out}, listed in {FILE}")
    raise typer.Exit(int(failed > 0))
