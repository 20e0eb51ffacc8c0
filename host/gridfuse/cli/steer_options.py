"""Options that say how `steer` and `eval steering` read a recording."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options

if TYPE_CHECKING:
    from ..steering.feeds import Inputs

RigName = Annotated[
    str | None,
    typer.Option(
        "--rig", metavar="RIG", help=f"A rig file or a preset ({options.PRESETS}), for its camera and LIDARs."
    ),
]
Poses = Annotated[str, typer.Option(metavar="SOURCE", help="A LIDAR recording's motion, as for `gridfuse run`.")]
CameraName = Annotated[
    str | None, typer.Option("--camera", metavar="NAME", help="The images' topic, column or key, or a rig's camera.")
]
SteeringName = Annotated[
    str | None, typer.Option("--steering", metavar="NAME", help="The steering's topic, column or key.")
]
Unit = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Of the recorded steering: stick (+1 is right), or radians, degrees or curvature (left is positive). "
        "Default: by its type or name, or else stick.",
    ),
]
Invert = Annotated[bool, typer.Option("--invert", help="The recorded steering has the other sign.")]
FullLock = Annotated[
    float | None, typer.Option(metavar="1/M", help="The sharpest curvature: 1 over the vehicle's turning radius.")
]
Wheelbase = Annotated[float | None, typer.Option(metavar="M", help="Turns a wheel's angle into a curvature.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Seeds the simulator and the learning.")]
Hidden = Annotated[int, typer.Option(min=1, max=64, metavar="N", help="Hidden units.")]


def inputs_of(rig: str | None, poses: str, seed: int, seconds: float | None, *controls: Any) -> "Inputs":
    """`controls` are in the order of `Controls`."""
    from ..rig_choice import choose_rig
    from ..steering.feeds import Inputs
    from ..steering.recordings import Controls

    return Inputs(Controls(*controls), choose_rig(rig) if rig else None, poses, seed, seconds)
