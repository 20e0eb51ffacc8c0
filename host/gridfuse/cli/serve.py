"""gridfuse serve"""

import math
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .classify import Model
from .radio import Gps, Listen, Send, rig_with_radio
from .view import View, ViewHost, ViewPort, live_view


def serve(
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A live sensor, as for `run`; `live` for those of the rig; sim:busy, sim:empty or sim:traffic; "
            "or a recording.",
        ),
    ] = "live",
    rig: Annotated[
        str | None,
        typer.Option("--rig", metavar="RIG", help=f"A rig file or a preset ({options.PRESETS}). Default: smartbox."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the logs. Default: ~/.local/state/gridfuse.")
    ] = None,
    log_mb: Annotated[float, typer.Option(min=0.1, max=1e6, metavar="MB", help="The most that the logs take.")] = 200,
    poses: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="standing or lidar. Default: standing where the rig says so, else lidar."),
    ] = None,
    send: Send = None,
    listen: Listen = None,
    gps: Gps = None,
    link: options.Link = "local",
    threads: options.Threads = 1,
    classes: Annotated[bool, typer.Option("--classes/--no-classes", help="Classify the objects.")] = True,
    model: Model = None,
    rest: Annotated[bool, typer.Option("--rest/--no-rest", help="Slow down while the scene is empty.")] = True,
    view: View = False,
    view_host: ViewHost = None,
    view_port: ViewPort = None,
    speed: Annotated[
        float, typer.Option(min=0, metavar="X", help="Play a simulation or a recording this fast; 0 is flat out.")
    ] = 1.0,
    duration: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop after so many seconds of frames.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Test the settings and this installation; open no sensor or port.")
    ] = False,
) -> None:
    """Run unattended: track, send V2X messages, keep logs, and restart after faults."""
    import platformdirs

    from ..flow import EdgeChoice
    from ..serving.box import Box
    from ..serving.logs import Logs
    from .allocator import keep_freed_memory

    if rig is None and source == "live":
        raise GridfuseError("name a sensor, or a rig that names its sensors; to try it: gridfuse serve sim:traffic")
    rig = rig or "smartbox"
    chosen = rig_with_radio(rig, send, listen, gps)
    edge = EdgeChoice(link, threads, classes=classes, model=model, rig_name=rig)
    box = Box(source, chosen, edge, poses)
    if check:
        from ..serving.self_test import self_test

        typer.echo(self_test(chosen, edge))
        return
    keep_freed_memory()
    with closing(Logs(out or platformdirs.user_state_path("gridfuse"), log_mb)) as logs:
        token = None
        if view_host is not None:
            from ..display.access import is_loopback

            token = None if is_loopback(view_host) else logs.token()
        with live_view(view, view_host, view_port, token) as feed:
            status = box.serve(logs, feed, rest, speed, math.inf if duration is None else duration)
    typer.echo(
        f"{status['frames']} frames fused and {status['rested_frames']} passed over at rest, "
        f"{status['restarts']} restarts, {status['cpu_s']:.1f} s of CPU time"
    )
