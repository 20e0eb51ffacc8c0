"""gridfuse eval"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .groups import command_group
from .scoring import AsJson, Out, Seed, Seeds, report_scores, seed_range

if TYPE_CHECKING:
    from gridfuse_codegen.rig import Rig

Scenarios = Annotated[
    list[str] | None,
    typer.Option("--scenario", metavar="NAME", help="Simulate only this one, such as motorway. May be repeated."),
]
SweepMotion = Annotated[
    bool, typer.Option("--sweep-motion", help='Move during each sweep: sensors with no spin get spin = "cw".')
]

app = command_group()


@app.callback()
def _group() -> None:
    """Score a capability on labelled or simulated data."""


@app.command()
def tracking(
    data: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", help="A labelled KITTI raw drive, or a folder above one. Left out: simulate."),
    ] = None,
    as_json: AsJson = False,
    rig: options.RigName = None,
    layers: Annotated[
        int | None, typer.Option(metavar="N", help="KITTI: keep N of the rings; 8 of 16 is every second.")
    ] = None,
    scenario: Scenarios = None,
    seed: Seed = None,
    seeds: Seeds = 1,
    sweep_motion: SweepMotion = False,
    out: Out = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = 1,
) -> None:
    """Score the tracker on a KITTI drive or on the simulated scenarios."""
    if data is None and layers is not None:
        raise GridfuseError("--layers thins a KITTI drive; for the simulator, give a --rig with fewer layers")
    if data is not None and (scenario or seed is not None or seeds != 1 or sweep_motion):
        raise GridfuseError("--scenario, --seed, --seeds and --sweep-motion are for the simulator; leave out DATA")

    from ..evaluation.evidence import Evaluation
    from ..evaluation.kitti import LabelledDrive
    from ..evaluation.table import scores_text
    from ..evaluation.tracked_evidence import FILES
    from ..evaluation.tracking import evaluate_drive, evaluate_scenarios
    from ..rig_choice import choose_rig

    if data is None:
        chosen = _simulated_rig(rig, sweep_motion)
        job = partial(evaluate_scenarios, chosen, scenario or (), seed_range(seed, seeds), threads)
        evaluation = Evaluation(job, FILES, scores_text, chosen)
    else:
        drive = LabelledDrive(data, None if rig is None else choose_rig(rig), layers)
        evaluation = Evaluation(partial(evaluate_drive, drive, threads), FILES, scores_text, drive.rig, drive.notes)
    report_scores(evaluation, as_json, out, overwrite)


@app.command()
def risk(
    as_json: AsJson = False,
    rig: options.RigName = None,
    scenario: Scenarios = None,
    seed: Seed = None,
    seeds: Seeds = 1,
    sweep_motion: SweepMotion = False,
    out: Out = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = 1,
) -> None:
    """Score the collision alerts on simulated collisions and near misses."""
    from ..evaluation.evidence import Evaluation
    from ..evaluation.risk import evaluate_risk
    from ..evaluation.table import scores_text
    from ..evaluation.tracked_evidence import FILES

    chosen = _simulated_rig(rig, sweep_motion)
    job = partial(evaluate_risk, chosen, scenario or (), seed_range(seed, seeds), threads)
    report_scores(Evaluation(job, FILES, scores_text, chosen), as_json, out, overwrite)


@app.command()
def classification(
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA...", help="Folders with a folder of samples per class, or of KITTI objects."),
    ],
    as_json: AsJson = False,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="An ONNX model in place of the default.")] = None,
    out: Out = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = 1,
) -> None:
    """Score the object classifier on labelled crops and patches."""
    from ..classification.network import Network
    from ..evaluation.classification import FILES, evaluate, scores_text
    from ..evaluation.evidence import Evaluation
    from ..training.classifier.data import scored_samples

    notes: list[str] = []
    job = partial(evaluate, Network(model, threads), scored_samples(data, notes))
    report_scores(Evaluation(job, FILES, scores_text, notes=notes), as_json, out, overwrite)


def _simulated_rig(name: str | None, sweep_motion: bool) -> "Rig":
    from ..evaluation.simulated import spinning
    from ..presets import load_preset
    from ..rig_choice import choose_rig

    rig = load_preset("kitti") if name is None else choose_rig(name)
    return spinning(rig) if sweep_motion else rig
