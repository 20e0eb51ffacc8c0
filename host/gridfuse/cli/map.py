"""gridfuse map, and gridfuse eval semantic-map"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .batch import Scheduler, Workers
from .report import print_notes, resumable
from .scoring import AsJson, Seed, Seeds, report_scores, seed_range
from .segment import Classes, InputScale, Model


def map_drives(
    recordings: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Drives, oldest first: recordings with cameras, folders of pictures, or videos."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The map's folder. A map that is there is updated.")],
    rig: options.RigOrDerived = None,
    poses: Annotated[
        list[str] | None,
        typer.Option(metavar="SOURCE", help="As for `run`. Give a file once for each INPUT, in the same order."),
    ] = None,
    poses_frame: options.PosesFrame = None,
    poses_offset: options.PosesOffset = None,
    topic: options.Topics = None,
    lidar: Annotated[bool, typer.Option("--lidar/--no-lidar", help="Without it, the ground is taken as flat.")] = True,
    model: Model = None,
    input_scale: InputScale = "unit",
    labelled: Annotated[bool, typer.Option("--labelled", help="The pictures are class ids already.")] = False,
    classes: Classes = None,
    resolution: Annotated[
        float | None, typer.Option(metavar="METRES", help="A cell's side. Default: the map's, or the rig's.")
    ] = None,
    label_range: Annotated[
        tuple[float, float],
        typer.Option("--range", metavar="NEAR FAR", help="How far from a camera the ground is labelled, in metres."),
    ] = (0.0, 20.0),
    hold_out: Annotated[int, typer.Option(metavar="N", help="Score the map with one view in N; 0 for none.")] = 10,
    frames: options.Frames = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Make or update a labelled map from above. The same command resumes a job that was stopped."""
    from ..semantics.classes import CAMVID, ClassSet
    from ..semantics.mapping import overview
    from ..semantics.mapping.drives import RecordedDrive
    from ..semantics.mapping.job import make_map
    from ..semantics.mapping.labellers import AlreadyLabelled, Segmented
    from ..semantics.mapping.pictures import load_rig
    from ..sources.motion import Poses, chosen
    from .allocator import keep_freed_memory

    if labelled and model:
        raise GridfuseError("--labelled pictures need no --model; leave out one of the two")
    motions = [chosen(Poses(each, poses_frame, poses_offset)) for each in poses or ["auto"]]
    motions = [Poses(m.file.absolute(), m.frame, m.time_offset) if m.file else m for m in motions]
    motions *= len(recordings) if len(motions) == 1 and motions[0].keyword else 1
    if len(motions) != len(recordings):
        raise GridfuseError(f"--poses is given {len(motions)} time(s) for {len(recordings)} inputs; give one for each")
    own_rig, listed = load_rig(rig) if rig else None, ClassSet.load(classes) if classes else None
    drives = [
        RecordedDrive(path.absolute(), own_rig, motion, tuple(topic or ()), lidar, frames)
        for path, motion in zip(recordings, motions, strict=True)
    ]
    keep_freed_memory()
    with resumable() as progress:
        update = make_map(
            drives,
            out,
            labeller=AlreadyLabelled(listed or CAMVID) if labelled else Segmented.by(model, listed, input_scale),
            resolution=resolution,
            label_range=label_range,
            hold_out=hold_out,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    print_notes(update.notes)
    for drive in update.added:
        typer.echo(f"Added {drive.name}: {drive.metres:.0f} m, {drive.frames} frames, {drive.views} views")
    manifest, total = update.map.manifest, update.map.manifest.total
    placed = "from {:.6f}, {:.6f}".format(*manifest.georeference) if manifest.georeference else "with no georeference"
    area = total.labelled_cells * manifest.resolution**2
    typer.echo(f"The map has {area:,.0f} m² labelled in {len(manifest.tiles)} tiles, {placed}")
    if total.held_out_labelled:
        typer.echo(
            f"It covers {total.held_out_labelled / total.held_out_pixels:.1%} of the ground in held-out views, "
            f"and agrees with {total.held_out_agreeing / total.held_out_labelled:.1%} of that"
        )
    typer.echo(f"Wrote {out}: map.json, tiles, {', '.join(overview.FILES)}")


def semantic_map(
    data: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", help="A recording with a camera, such as a KITTI drive. Left out: simulate."),
    ] = None,
    as_json: AsJson = False,
    seed: Seed = None,
    seeds: Seeds = 1,
    recognition: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="Simulated: how much of each view is left unspoilt.")
    ] = 0.8,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the maps in this new folder.")] = None,
) -> None:
    """Score semantic maps against the simulator's truth, or against a drive's held-out views."""
    from ..evaluation.evidence import Evaluation
    from ..evaluation.semantic_map import evaluate_drive, evaluate_simulated, maps_in

    if data is not None and (seed is not None or seeds != 1):
        raise GridfuseError("--seed and --seeds are for the simulator; leave out DATA")
    with maps_in(out) as folder:
        numbers = seed_range(seed, seeds)
        job = partial(evaluate_drive, data) if data else partial(evaluate_simulated, numbers, recognition)
        report_scores(Evaluation(lambda _: job(folder)), as_json)
