"""gridfuse demo"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .report import run_and_report
from .view import View, ViewHost, ViewPort, live_view

ANIMATION = "demo.gif"


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path("gridfuse-demo"),
    rig: options.RigName = None,
    pictures: Annotated[bool, typer.Option("--pictures", help="Also draw what the rig's cameras see.")] = False,
    link: options.Link = "local",
    frames: options.Frames = None,
    threads: options.Threads = 1,
    overwrite: options.Overwrite = False,
    view: View = False,
    view_host: ViewHost = None,
    view_port: ViewPort = None,
) -> None:
    """Run on a simulated street and draw an animation; needs no data.

    A robot's rig, such as `indoor`, gets a room.
    """
    from .. import pipeline
    from ..rig_choice import choose_rig
    from ..sim import demo_source
    from ..sinks.animation import AnimationSink
    from ..sinks.summary_json import earlier_summary

    source = demo_source(None if rig is None else choose_rig(rig), pictures=pictures)
    # An earlier demo can be made again; the result of a recording is replaced only on request.
    overwrite = overwrite or ANIMATION in earlier_summary(out).get("files", [])
    animation = {
        ANIMATION: partial(AnimationSink, caption="gridfuse on simulated data", footprint=source.rig.footprint)
    }
    job = partial(pipeline.run, source, out, simulated=True, extra_sinks=animation)
    with live_view(view, view_host, view_port) as feed:
        run_and_report(partial(job, link=link, frames=frames, threads=threads, overwrite=overwrite, view=feed), out)
    typer.echo(f"Open {out / ANIMATION} to watch it.")
    typer.echo(f"`gridfuse view {out}` plays it in a browser.")
