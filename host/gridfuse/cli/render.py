"""gridfuse render"""

import math
from pathlib import Path
from typing import Annotated

import typer

from .report import print_notes


def render(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The --out folder of a run, or its run.mcap.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .png, .gif or .mp4 file.")],
    start: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="From this time on. A PNG shows this moment; its default is the last."),
    ] = None,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="Up to this time.")] = None,
    speed: Annotated[float, typer.Option(metavar="X", help="How many times faster than real time a film plays.")] = 1.0,
    camera: Annotated[
        str | None, typer.Option(metavar="NAME", help="The camera to show on top, or none. Default: the first.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Draw a finished run as a picture or a film."""
    from .. import rendering

    end = math.inf if end is None else end
    print_notes(rendering.render(run, out, start=start, end=end, speed=speed, camera=camera, overwrite=overwrite))
    typer.echo(f"Wrote {out}")
