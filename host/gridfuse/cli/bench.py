"""gridfuse bench"""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from . import options


def bench(
    recording: Annotated[
        Path | None, typer.Argument(metavar="[INPUT]", help="A recording. Default: a simulated street.")
    ] = None,
    rig: options.RigName = None,
    link: options.Link = "local",
    frames: Annotated[int, typer.Option(min=1, max=2000, metavar="N", help="How many frames to time.")] = 100,
    threads: options.Threads = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Time fusion, tracking and a link on this machine."""
    from ..benchmark import benchmark
    from ..rig_choice import choose_rig
    from ..sources import open_source

    chosen = choose_rig(rig) if rig else None
    if recording:
        source = open_source(recording, chosen)
    else:
        from ..sim import demo_source

        source = demo_source(chosen)
    figures = {"data": str(recording or "simulated")} | benchmark(
        source.rig, list(islice(source.frames(), frames)), link, threads
    )
    lines = (f"{name.replace('_', ' '):<18} {value}" for name, value in figures.items())
    typer.echo(json.dumps(figures) if as_json else "\n".join(lines))
