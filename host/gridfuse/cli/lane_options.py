"""The options with which `run` and `steer run` are placed in a lane map."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options

if TYPE_CHECKING:
    from ..lanes.prediction.placement import Lanes

LaneMapName = Annotated[
    str | None, typer.Option("--lanes", metavar="MAP", help="Predict where objects go on this lane map, a file or URL.")
]
LanesStart = Annotated[
    str | None, typer.Option(metavar="X,Y,DEGREES", help="The vehicle's first place and heading in the lane map.")
]
LanesOrigin = Annotated[
    str | None,
    typer.Option(metavar="LAT,LON", help="Where the world's x east and y north start. Default: a GPS recording's own."),
]
PredictorModel = Annotated[
    Path | None, typer.Option("--predictor", metavar="MODEL.onnx", help="Default: the one that ships.")
]


def lanes_of(
    lane_map: str | None, start: str | None, origin: str | None, model: Path | None, overrides: Path | None = None
) -> "Lanes | None":
    if lane_map is None:
        if start or origin or model or overrides:
            raise GridfuseError("--predictor and the --lanes-* options need a map: add --lanes MAP")
        return None
    from ..lanes.prediction.placement import Lanes

    pose = None if start is None else options.pose_of(start, "--lanes-start")
    degrees = None if origin is None else options.degrees_of(origin, "--lanes-origin")
    return Lanes(lane_map, pose, degrees, model, overrides)
