"""gridfuse eval steering, manoeuvres, ralph, arbitration and contours"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options, steer_options
from .evaluate import MAX_SEEDS, AsJson, Out, Seed, seed_range
from .steer_options import CameraName, FullLock, Invert, Poses, RigName, SteeringName, Unit, Wheelbase, inputs_of

if TYPE_CHECKING:
    from ..evaluation.evidence import Scores

Trials = Annotated[int, typer.Option(min=1, max=MAX_SEEDS, metavar="N", help="Of each simulated scenario.")]
Km = Annotated[float, typer.Option("--km", min=0.5, max=1000, metavar="KM", help="How far to drive.")]


def steering(
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="A recording of driving, or a folder of them. Left out: simulate."),
    ] = None,
    as_json: AsJson = False,
    short: Annotated[bool, typer.Option("--short", help="Simulate 2 km, and not 100.")] = False,
    seed: Seed = None,
    out: Out = None,
    overwrite: options.Overwrite = False,
    hidden: steer_options.Hidden = 4,
    rig: RigName = None,
    poses: Poses = "auto",
    camera: CameraName = None,
    steering: SteeringName = None,
    unit: Unit = None,
    invert: Invert = False,
    full_lock: FullLock = None,
    wheelbase: Wheelbase = None,
) -> None:
    """Score learned steering: driving simulated roads, or against a recording's driver on its last fifth."""
    controls = unit, invert, full_lock, wheelbase, camera, steering
    if data is None:
        if any(controls) or rig or poses != "auto" or hidden != 4:
            raise GridfuseError("--hidden, --rig and the options that describe a recording need one as DATA")
        _print(_simulated(seed or 0, short, out, overwrite), as_json)
        return
    if short or out:
        raise GridfuseError("--short and --out are for the simulator; `steer run` writes out a recording's frames")
    from ..evaluation.steering_drives import evaluate_drives

    notes: list[str] = []
    scores = evaluate_drives(data, "camera", hidden, inputs_of(rig, poses, seed or 0, None, *controls), notes)
    for note in notes:
        typer.echo(f"note: {note}", err=True)
    _print(scores, as_json)


def _simulated(seed: int, short: bool, out: Path | None, overwrite: bool) -> "Scores":
    from ..evaluation.evidence import write_scores
    from ..evaluation.steering import FILES, evaluate_steering
    from ..sinks import summary_json
    from ..sinks.output_folder import OutputFolder

    if out is None:
        return evaluate_steering(seed, short)
    files = (*FILES, summary_json.FILE)
    with OutputFolder(out, files, overwrite).draft(keep=lambda: False) as draft:
        write_scores(draft, scores := evaluate_steering(seed, short, draft), files)
    return scores


def manoeuvres(
    as_json: AsJson = False,
    scenario: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only lane_change, avoidance, turn or blocked. May be repeated."),
    ] = None,
    seed: Seed = None,
    seeds: Trials = 100,
    out: Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score the tactical pilot on simulated lane changes, obstacles and turns."""
    from ..evaluation.manoeuvres import evaluate_manoeuvres, manoeuvres_text

    _print(evaluate_manoeuvres(seed_range(seed, seeds), scenario or (), out, overwrite), as_json, manoeuvres_text)


def ralph(
    video: Annotated[
        Path | None, typer.Argument(metavar="[VIDEO]", help="A drive along a marked lane. Left out: simulate.")
    ] = None,
    as_json: AsJson = False,
    seed: Seed = None,
    km: Km = 5.0,
    trials: Trials = 12,
    out: Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score RALPH: holding a lane, adapting to a new surface, and warning of departures."""
    from ..evaluation.ralph import evaluate_ralph

    _print(evaluate_ralph(video, seed=seed or 0, km=km, trials=trials, out=out, overwrite=overwrite), as_json)


def arbitration(as_json: AsJson = False, seed: Seed = None, trials: Trials = 20) -> None:
    """Score the choice among steering networks, on simulated roads that change."""
    from ..evaluation.arbitration import evaluate_arbitration

    _print(evaluate_arbitration(seed or 0, trials), as_json)


def contours(as_json: AsJson = False, seed: Seed = None, km: Km = 2.0) -> None:
    """Score steering along a simulated wall, kerb or row of cars, by the grid and by a laser's ranges."""
    from ..evaluation.contours import evaluate_contours

    _print(evaluate_contours(seed or 0, km), as_json)


def _print(scores: "Scores", as_json: bool, text: "Callable[[Scores], str] | None" = None) -> None:
    from ..evaluation.table import listed_text

    typer.echo(json.dumps(scores) if as_json else (text or listed_text)(scores))
