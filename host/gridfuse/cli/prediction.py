"""gridfuse eval prediction, gridfuse train predictor, and the lane options of gridfuse run"""

import json
import math
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfuse_codegen.errors import GridfuseError, missing_extra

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
Recordings = Annotated[
    Path,
    typer.Argument(metavar="ARCHIVE_OR_FOLDER", help="CommonRoad scenarios or Argoverse 2 logs, or one scenario."),
]


def lanes_of(
    lane_map: str | None, start: str | None, origin: str | None, model: Path | None, overrides: Path | None = None
) -> "Lanes | None":
    if lane_map is None:
        if start or origin or model or overrides:
            raise GridfuseError("--predictor and the --lanes-* options need a map: add --lanes MAP")
        return None
    from ..lanes.prediction.placement import Lanes

    pose = None if start is None else _numbers(start, "--lanes-start", "2.5,-1,90")
    degrees = None if origin is None else _numbers(origin, "--lanes-origin", "49.01,8.42")
    return Lanes(
        lane_map,
        (pose[0], pose[1], math.radians(pose[2])) if pose else None,
        (degrees[0], degrees[1]) if degrees else None,
        model,
        overrides,
    )


def _numbers(text: str, option: str, example: str) -> list[float]:
    count = example.count(",") + 1
    with suppress(ValueError):
        if len(numbers := [float(part) for part in text.strip("[]() ").replace(",", " ").split()]) == count:
            return numbers
    raise GridfuseError(f"{option} is {text!r}; give {count} numbers, as in {example}")


def evaluate_prediction(
    data: Recordings,
    as_json: Annotated[bool, typer.Option("--json", help="Print one flat JSON object.")] = False,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only those in the folder of this name, such as val.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="MODEL.onnx", help="Default: the one that ships.")] = None,
    noise: Annotated[
        float, typer.Option(min=0, max=2, metavar="METRES", help="Roughen the histories, and cut a third short.")
    ] = 0.0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each sample's errors, and a picture.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score the prediction of vehicles' next 3 s on recorded traffic."""
    from ..evaluation.prediction import FILES, evaluate, scores_text
    from ..lanes.prediction.predictor import Predictor
    from ..lanes.prediction.recordings import read_recordings
    from ..sinks import summary_json
    from ..sinks.output_folder import OutputFolder

    with OutputFolder(out, FILES, overwrite).draft(keep=lambda: False) if out else nullcontext() as folder:
        scores = evaluate(read_recordings(data, split), Predictor(model), noise, folder) | {"split": split}
        if not scores["samples"]:
            raise GridfuseError(f"{data}: no vehicle is tracked for 4 s and moves 2 m in them, so none can be scored")
        if folder:
            summary = json.dumps({"scores": scores, "files": FILES}, indent=2)
            (folder / summary_json.FILE).write_text(summary + "\n", encoding="utf-8")
    typer.echo(json.dumps(scores) if as_json else scores_text(scores))


def train_predictor(
    data: Recordings,
    out: Annotated[Path, typer.Option(metavar="MODEL.onnx", help="The model. Its card is written as MODEL.md.")],
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only the folder of this name. Default: all but those named val or test."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, max=10**7, metavar="N", help="Batches. Default: 3000.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the training.")] = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Train the lane-sequence predictor, and export it as ONNX."""
    from ..training.card import card_of, drafted, verbatim

    try:
        from ..training.predictor.recipe import STEPS, train
    except ImportError as error:
        raise missing_extra(f"training needs PyTorch and ONNX ({error})", "train") from None

    terms = f"The weights carry the terms of this data:\n\n{verbatim(str(data))}"
    with drafted(out, overwrite) as draft:
        scores = train(data, split, steps or STEPS, seed, draft, terms, partial(typer.echo, err=True))
    typer.echo(f"{scores}\n\nwrote {out} and {card_of(out)}")
