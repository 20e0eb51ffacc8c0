"""gridfuse steer"""

from pathlib import Path
from typing import Annotated, Any

import typer

from gridfuse_codegen.errors import GridfuseError

from ..links import FORMS
from . import options, steer_options, training
from .groups import command_group
from .lane_options import LanesOrigin, LanesStart, lanes_of
from .lanes import Overrides
from .report import print_notes, progress_bar
from .steer_options import CameraName, FullLock, Invert, Poses, RigName, SteeringName, Unit, Wheelbase, inputs_of

MAX_SECONDS = 3600
_RECORDINGS = "A Donkey Car tub, a CSV of pictures and steering, a zip of either, a ROS bag, a LIDAR recording"
_SIMULATOR = "a simulated road: sim:lined, sim:unlined, sim:night, sim:wall and others"

app = command_group()


@app.callback()
def _group() -> None:
    """Learn steering from a driver, and steer by it. For model cars and simulation: it drives no actuator.

    Try `gridfuse steer train sim:lined --out lined.json`, then
    `gridfuse steer run sim:lined --network lined.json --out drive`.
    """


@app.command()
def train(
    recordings: Annotated[list[str], typer.Argument(metavar="INPUT...", help=f"{_RECORDINGS}, or {_SIMULATOR}.")],
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The network. Its card is written as FILE.md.")],
    retina: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="camera, range, reflectance or grid. Default: camera, or what suits a simulated road.",
        ),
    ] = None,
    hidden: steer_options.Hidden = 4,
    ahead: Annotated[
        float | None, typer.Option(min=0.1, max=200, metavar="M", help="How far the retina reaches, with a rig.")
    ] = None,
    hold_out: Annotated[
        float, typer.Option(min=0, max=0.9, metavar="SHARE", help="The end of each recording that is kept for scoring.")
    ] = 0.2,
    seconds: Annotated[
        float | None, typer.Option(min=1, max=MAX_SECONDS, metavar="S", help="Of simulated teaching (default 180).")
    ] = None,
    seed: steer_options.Seed = 0,
    rig: RigName = None,
    poses: Poses = "auto",
    camera: CameraName = None,
    steering: SteeringName = None,
    unit: Unit = None,
    invert: Invert = False,
    full_lock: FullLock = None,
    wheelbase: Wheelbase = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Teach an ALVINN network by watching a driver."""
    from ..steering.train_job import Recipe, train

    inputs = inputs_of(rig, poses, seed, seconds, unit, invert, full_lock, wheelbase, camera, steering)
    with progress_bar() as progress:
        trained = train(recordings, out, Recipe(retina, hidden, ahead, hold_out), inputs, overwrite, progress)
    print_notes(trained.notes)
    training.report_model(trained.report, out)


@app.command()
def run(
    recording: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help=f"{_RECORDINGS}, a video, pictures, v4l2:/dev/video0, rtsp://HOST/PATH, a live LIDAR, "
            f"or {_SIMULATOR}.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    network: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="From `steer train`. Repeat it, and the best one steers.")
    ] = None,
    least_trust: Annotated[
        float | None,
        typer.Option(min=0.01, max=1, metavar="SHARE", help="Stop below this share of a network's usual confidence."),
    ] = None,
    ralph: Annotated[bool, typer.Option("--ralph", help="Keep the lane by RALPH, which needs no training.")] = False,
    lane_width: Annotated[
        float | None, typer.Option(min=0.01, metavar="M", help="RALPH's scale; roughly will do (default 3.6).")
    ] = None,
    vehicle_width: Annotated[
        float | None, typer.Option(min=0, metavar="M", help="For RALPH's departure warning. Default: half a lane.")
    ] = None,
    notes: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Notes on the map: networks, speeds, stops and turns.")
    ] = None,
    lanes: Annotated[str | None, typer.Option(metavar="MAP", help="The lane map that they are on.")] = None,
    lanes_start: LanesStart = None,
    lanes_origin: LanesOrigin = None,
    lanes_overrides: Overrides = None,
    tactics: Annotated[
        bool, typer.Option("--tactics/--no-tactics", help="With LIDAR: pass obstacles or stop for them, and turn.")
    ] = True,
    speed: Annotated[
        float | None, typer.Option(min=0.01, max=70, metavar="M/S", help="That the tactical pilot aims for.")
    ] = None,
    link: Annotated[
        str | None,
        typer.Option("--link", metavar="LINK", help=f"Have an edge run the network: {', '.join(FORMS.values())}."),
    ] = None,
    film: Annotated[str | None, typer.Option(metavar="gif|mp4", help="Also draw the frames into a film.")] = None,
    stdout: Annotated[bool, typer.Option("--stdout", help="Also print each frame's line at once.")] = False,
    frames: options.Frames = None,
    seconds: Annotated[
        float | None, typer.Option(min=1, max=MAX_SECONDS, metavar="S", help="Of simulated driving (default 60).")
    ] = None,
    seed: steer_options.Seed = 0,
    rig: RigName = None,
    poses: Poses = "auto",
    camera: CameraName = None,
    steering: SteeringName = None,
    unit: Unit = None,
    invert: Invert = False,
    full_lock: FullLock = None,
    wheelbase: Wheelbase = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Answer each frame with a curvature, a confidence, and whether to stop. On a simulated road, drive by it."""
    from ..steering import job
    from ..steering.crew import Methods

    placed = lanes_of(lanes, lanes_start, lanes_origin, None, lanes_overrides)
    methods = Methods(network or (), ralph, lane_width, vehicle_width, link, notes, placed, tactics, speed, least_trust)
    inputs = inputs_of(rig, poses, seed, seconds, unit, invert, full_lock, wheelbase, camera, steering)
    with progress_bar() as progress:
        told: dict[str, Any] = {"on_line": typer.echo} if stdout else {"progress": progress}
        summary = job.run(recording, out, methods, inputs, frames=frames, film=film, overwrite=overwrite, **told)
    print_notes(summary["notes"])
    typer.echo(f"{_outcome(summary)}\nWrote {out}: {', '.join(summary['files'])}", err=stdout)
    if summary["signal"]:
        raise typer.Exit(128 + summary["signal"])


def _outcome(summary: dict[str, Any]) -> str:
    frames = f"{summary['frames']} {'simulated ' * summary['simulated']}frames"
    parts = [frames, f"{summary['stops']} ask to stop", f"mean confidence {summary['mean_confidence']:.2f}"]
    if summary["correlation"] is not None:
        parts.append(f"correlation with the driver {summary['correlation']:.2f}")
    if summary["departure_warnings"]:
        parts.append(f"{summary['departure_warnings']} warn of leaving the lane")
    if "km" in summary:
        parts.append("{km:.2f} km with {departures} departures and {collisions} collisions".format(**summary))
    causes = [f"\n{count:>7} stop as {reason}" for reason, count in summary["stopped_for"].items()]
    return "Interrupted after " * bool(summary["signal"]) + ", ".join(parts) + "".join(causes[:3])


@app.command()
def show(
    network: Annotated[Path, typer.Argument(metavar="FILE", help="A network from `steer train`.")],
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="The picture.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Draw what each hidden unit has learnt: its weights from the retina and to the outputs."""
    from gridfuse_codegen.steering_network import load_network

    from ..sinks.whole_file import drafted_file, refuse_existing
    from ..steering.pictures import weights_picture

    if out.suffix.lower() != ".png":
        raise GridfuseError(f"{out}: the name must end in .png")
    refuse_existing(out, overwrite)
    picture = weights_picture(load_network(network), network.name)
    with drafted_file(out) as draft:
        picture.save(draft)
    typer.echo(f"Wrote {out}")
