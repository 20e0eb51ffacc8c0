"""gridfuse eval"""

import json
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .groups import command_group

MAX_SEEDS = 1000

AsJson = Annotated[bool, typer.Option("--json", help="Print one flat JSON object.")]
RigName = Annotated[
    str | None, typer.Option("--rig", metavar="RIG", help=f"A rig file or a preset ({options.PRESETS}).")
]
Scenarios = Annotated[
    list[str] | None,
    typer.Option("--scenario", metavar="NAME", help="Simulate only this one, such as motorway. May be repeated."),
]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="The first seed (default 0).")]
Seeds = Annotated[
    int | None, typer.Option(min=1, max=MAX_SEEDS, metavar="N", help="How many seeds to pool (default 1).")
]
SweepMotion = Annotated[
    bool, typer.Option("--sweep-motion", help='Move during each sweep: sensors with no spin get spin = "cw".')
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the trajectories, truth and faults behind the scores.")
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
    rig: RigName = None,
    layers: Annotated[
        int | None, typer.Option(metavar="N", help="KITTI: keep N of the rings; 8 of 16 is every second.")
    ] = None,
    scenario: Scenarios = None,
    seed: Seed = None,
    seeds: Seeds = None,
    sweep_motion: SweepMotion = False,
    out: Out = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = 1,
) -> None:
    """Score the tracker on a KITTI drive or on the simulated scenarios."""
    if data is None and layers is not None:
        raise GridfuseError("--layers thins a KITTI drive; for the simulator, give a --rig with fewer layers")
    if data is not None and (scenario or seed is not None or seeds is not None or sweep_motion):
        raise GridfuseError("--scenario, --seed, --seeds and --sweep-motion are for the simulator; leave out DATA")

    from ..evaluation.evidence import evidence_in
    from ..evaluation.kitti import LabelledDrive
    from ..evaluation.table import scores_text
    from ..evaluation.tracking import evaluate_drive, evaluate_scenarios
    from ..presets import load_preset
    from ..rig_choice import choose_rig

    chosen = None if rig is None else choose_rig(rig)
    with evidence_in(out, overwrite) as evidence:
        if data is None:
            chosen = chosen or load_preset("kitti")
            scores = evaluate_scenarios(
                chosen, scenario or (), seed_range(seed, seeds), sweep_motion, evidence, threads
            )
        else:
            drive = LabelledDrive(data, chosen, layers)
            scores = evaluate_drive(drive, evidence, threads)
            for note in drive.notes:
                typer.echo(f"note: {note}", err=True)
    typer.echo(json.dumps(scores) if as_json else scores_text(scores))


@app.command()
def risk(
    as_json: AsJson = False,
    rig: RigName = None,
    scenario: Scenarios = None,
    seed: Seed = None,
    seeds: Seeds = None,
    sweep_motion: SweepMotion = False,
    out: Out = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = 1,
) -> None:
    """Score the collision alerts on simulated collisions and near misses."""
    from ..evaluation.evidence import evidence_in
    from ..evaluation.risk import evaluate_risk
    from ..evaluation.table import scores_text
    from ..presets import load_preset
    from ..rig_choice import choose_rig

    chosen = load_preset("kitti") if rig is None else choose_rig(rig)
    with evidence_in(out, overwrite) as evidence:
        scores = evaluate_risk(chosen, scenario or (), seed_range(seed, seeds), sweep_motion, evidence, threads)
    typer.echo(json.dumps(scores) if as_json else scores_text(scores))


@app.command()
def classification(
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA...", help="Folders with a folder of samples per class, or of KITTI objects."),
    ],
    as_json: AsJson = False,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="An ONNX model in place of the default.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each sample's probabilities.")] = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = 1,
) -> None:
    """Score the object classifier on labelled crops and patches."""
    from ..classification.network import Network
    from ..evaluation.classification import FILES, answers_of, scores_of, scores_text, write_evidence
    from ..sinks.output_folder import OutputFolder
    from ..training.classifier.data import scored_samples

    folder = None if out is None else OutputFolder(out, FILES, overwrite)
    notes: list[str] = []
    answers = answers_of(Network(model, threads), scored_samples(data, notes))
    scores = scores_of(answers)
    if folder:
        with folder.draft(keep=lambda: False) as draft:
            write_evidence(draft, answers, scores)
    for note in notes:
        typer.echo(f"note: {note}", err=True)
    typer.echo(json.dumps(scores) if as_json else scores_text(scores))


def seed_range(first: int | None, count: int | None) -> range:
    return range(first or 0, (first or 0) + (count or 1))
