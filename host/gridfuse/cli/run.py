"""gridfuse run"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .classify import Model
from .lane_options import LaneMapName, LanesOrigin, LanesStart, PredictorModel, lanes_of
from .lanes import Overrides
from .radio import Gps, Listen, Send, rig_with_radio
from .report import run_and_report
from .view import View, ViewHost, ViewPort, live_view

if TYPE_CHECKING:
    from gridfuse_codegen.rig import Rig


def run(
    recording: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="A recording (a bag, a capture, a log or a folder of clouds), or a live sensor: velodyne:ADDRESS, "
            "ouster:ADDRESS,sensor=HOST, rplidar:PORT, ld06:PORT, ibeo:HOST, or `live` for those of the rig.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    rig: options.RigOrDerived = None,
    poses: Annotated[
        str,
        typer.Option(
            metavar="SOURCE",
            help="The vehicle's motion: auto (the recording's own, with a planar scanner's drift corrected; else "
            "lidar), recorded (its own, untouched), lidar (LIDAR odometry), lidar3d (with height and tilt), standing, "
            "or a file: KITTI-style or TUM poses, an NMEA log or a CAN log.",
        ),
    ] = "auto",
    poses_frame: options.PosesFrame = None,
    poses_offset: options.PosesOffset = None,
    dbc: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The CAN log's DBC. Default: the one beside it.")
    ] = None,
    speed_signal: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The DBC's speed; several are averaged. Default: found by name."),
    ] = None,
    yaw_signal: Annotated[
        str | None, typer.Option(metavar="NAME", help="The DBC's yaw rate, left positive; -NAME flips its sign.")
    ] = None,
    topic: options.Topics = None,
    link: options.Link = "local",
    results: Annotated[
        str, typer.Option(metavar="LIST", help="What comes back, and in every how many frames: objects,risk,grid/10.")
    ] = "all",
    frames: options.Frames = None,
    threads: options.Threads = 1,
    classes: Annotated[bool, typer.Option("--classes/--no-classes", help="Classify the objects.")] = True,
    model: Model = None,
    lanes: LaneMapName = None,
    lanes_start: LanesStart = None,
    lanes_origin: LanesOrigin = None,
    lanes_overrides: Overrides = None,
    predictor: PredictorModel = None,
    overwrite: options.Overwrite = False,
    inputs: Annotated[
        bool | None,
        typer.Option(
            "--inputs/--no-inputs",
            help="Keep the scans and pictures in run.mcap, to replay it. Default: yes, but for live runs with a "
            "camera or with 16 layers or more.",
        ),
    ] = None,
    foxglove: Annotated[bool, typer.Option("--foxglove", help="Serve the results to Foxglove on loopback.")] = False,
    foxglove_port: Annotated[int | None, typer.Option(min=1, max=65535, metavar="PORT", help="Default: 8765.")] = None,
    send: Send = None,
    listen: Listen = None,
    gps: Gps = None,
    view: View = False,
    view_host: ViewHost = None,
    view_port: ViewPort = None,
    speed: Annotated[
        float | None,
        typer.Option(metavar="X", help="Play at X times real time; 0 is flat out. Default: 1 with a viewer."),
    ] = None,
) -> None:
    """Turn a recording into grids, a map and tracked objects."""
    from .. import pipeline
    from ..sources.motion import Poses

    chosen: Rig | str | None = rig
    if send or listen or gps:
        if rig is None:
            raise GridfuseError("V2X needs a rig: give one with --rig; `gridfuse init INPUT` writes it")
        chosen = rig_with_radio(rig, send, listen, gps)
    motion = Poses(poses, poses_frame, poses_offset, dbc, speed_signal or (), yaw_signal)
    job = partial(pipeline.run, recording, out, rig=chosen, poses=motion)
    job = partial(job, topics=topic or (), inputs=inputs, classes=classes, model=model)
    job = partial(job, lanes=lanes_of(lanes, lanes_start, lanes_origin, predictor, lanes_overrides))
    if port := foxglove_port or (8765 if foxglove else None):
        typer.echo(f"In Foxglove, open a connection to ws://127.0.0.1:{port}", err=True)
    job = partial(job, foxglove=port, speed=speed)
    job = partial(job, link=link, results=results, frames=frames, threads=threads, overwrite=overwrite)
    with live_view(view, view_host, view_port) as feed:
        run_and_report(partial(job, view=feed), out)
