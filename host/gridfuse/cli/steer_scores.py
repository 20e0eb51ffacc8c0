"""gridfuse eval steering, manoeuvres, ralph, arbitration and contours"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options, steer_options
from .scoring import MAX_SEEDS, AsJson, Out, Seed, Seeds, report_scores, seed_range
from .steer_options import CameraName, FullLock, Invert, Poses, RigName, SteeringName, Unit, Wheelbase, inputs_of

_RALPH_KM, _RALPH_TRIALS = 5.0, 12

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
    from ..evaluation.evidence import Evaluation

    controls = unit, invert, full_lock, wheelbase, camera, steering
    if data is None:
        if any(controls) or rig or poses != "auto" or hidden != 4:
            raise GridfuseError("--hidden, --rig and the options that describe a recording need one as DATA")
        from ..evaluation.steering import FILES, evaluate_steering

        evaluation = Evaluation(partial(evaluate_steering, seed or 0, short), FILES)
    else:
        if short or out:
            raise GridfuseError("--short and --out are for the simulator; `steer run` writes out a recording's frames")
        from ..evaluation.steering_drives import evaluate_drives

        inputs, notes = inputs_of(rig, poses, seed or 0, None, *controls), list[str]()
        evaluation = Evaluation(lambda _: evaluate_drives(data, "camera", hidden, inputs, notes), notes=notes)
    report_scores(evaluation, as_json, out, overwrite)


def manoeuvres(
    as_json: AsJson = False,
    scenario: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only lane_change, avoidance, turn or blocked. May be repeated."),
    ] = None,
    seed: Seed = None,
    seeds: Seeds = 100,
    out: Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score the tactical pilot on simulated lane changes, obstacles and turns."""
    from ..evaluation.evidence import Evaluation
    from ..evaluation.manoeuvres import FILES, evaluate_manoeuvres, manoeuvres_text
    from ..evaluation.manoeuvres.equipment import RIG

    job = partial(evaluate_manoeuvres, seed_range(seed, seeds), scenario or ())
    report_scores(Evaluation(job, FILES, manoeuvres_text, RIG), as_json, out, overwrite)


def ralph(
    video: Annotated[
        Path | None, typer.Argument(metavar="[VIDEO]", help="A drive along a marked lane. Left out: simulate.")
    ] = None,
    as_json: AsJson = False,
    seed: Seed = None,
    km: Km = _RALPH_KM,
    trials: Trials = _RALPH_TRIALS,
    out: Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score RALPH: holding a lane, adapting to a new surface, and warning of departures."""
    if video and (seed is not None or km != _RALPH_KM or trials != _RALPH_TRIALS):
        raise GridfuseError("--seed, --km and --trials are for the simulator; leave out VIDEO")

    from ..evaluation.evidence import Evaluation
    from ..evaluation.ralph import FILES, evaluate_ralph

    report_scores(Evaluation(partial(evaluate_ralph, video, seed or 0, km, trials), FILES), as_json, out, overwrite)


def arbitration(as_json: AsJson = False, seed: Seed = None, trials: Trials = 20) -> None:
    """Score the choice among steering networks, on simulated roads that change."""
    from ..evaluation.arbitration import evaluate_arbitration
    from ..evaluation.evidence import Evaluation

    report_scores(Evaluation(lambda _: evaluate_arbitration(seed or 0, trials)), as_json)


def contours(as_json: AsJson = False, seed: Seed = None, km: Km = 2.0) -> None:
    """Score steering along a simulated wall, kerb or row of cars, by the grid and by a laser's ranges."""
    from ..evaluation.contours import evaluate_contours
    from ..evaluation.evidence import Evaluation

    report_scores(Evaluation(lambda _: evaluate_contours(seed or 0, km)), as_json)
