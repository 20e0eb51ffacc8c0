"""gridfuse localise, and gridfuse eval semantic-localisation"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .report import print_notes, progress_bar
from .scoring import AsJson, Out, Seed, Seeds, report_scores, seed_range

_STRETCHES_SHOWN = 5
_MEANINGS = {"searching": "not found yet", "uncertain": "too unsure to give a pose", "lost": "LOST"}


def localise(
    recording: Annotated[Path, typer.Argument(metavar="INPUT", help="A recording or a live sensor, as for `run`.")],
    map: Annotated[
        str,
        typer.Option(
            "--map",
            metavar="MAP",
            help="The folder of `gridfuse map` or `run`, a map_server YAML file, or a lane map: an .osm file or a URL.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    start: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,DEGREES", help="The vehicle's first place and heading in the map. Default: search for it."
        ),
    ] = None,
    rig: options.RigOrDerived = None,
    poses: Annotated[
        str, typer.Option(metavar="SOURCE", help="The odometry, as for `run`: auto, recorded, lidar or a file.")
    ] = "auto",
    poses_frame: options.PosesFrame = None,
    topic: options.Topics = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="dirichlet (the default in a semantic map), naive or geometric."),
    ] = None,
    probabilities: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Your own class probabilities: a .npy file of beams × classes for each scan."),
    ] = None,
    segmenter: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A segmentation model in place of the default.")
    ] = None,
    camera: Annotated[bool, typer.Option("--camera/--no-camera", help="Recognise classes through the cameras.")] = True,
    particles: Annotated[int | None, typer.Option(metavar="N", help="Default: 500.")] = None,
    sigma: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="How far scans may differ from the map. Default: by the map's resolution."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Of the filter's random numbers.")] = 0,
    gps: Annotated[
        str | None, typer.Option(metavar="LOG", help="For a lane map: an NMEA log or serial port. Default: the poses.")
    ] = None,
    gps_error: Annotated[
        float | None, typer.Option(metavar="METRES", help="For a lane map. Default: what a KITTI drive states, or 3.")
    ] = None,
    map_error: Annotated[
        float | None, typer.Option(metavar="METRES", help="How far a lane map's markings are off. Default: 0.5.")
    ] = None,
    overrides: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Corrections to an OpenStreetMap file.")
    ] = None,
    cuda: Annotated[bool, typer.Option("--cuda", help="For a lane map: detect markings on an NVIDIA GPU.")] = False,
    frames: options.Frames = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find a recording's trajectory in a map."""
    from ..localisation import job

    with progress_bar() as progress:
        report = job.localise(
            recording,
            map,
            out,
            start=None if start is None else options.pose_of(start, "--start"),
            rig=rig,
            poses=poses,
            poses_frame=poses_frame,
            topics=topic or (),
            model=model,
            particles=particles,
            sigma=sigma,
            seed=seed,
            probabilities=probabilities,
            segmenter=segmenter,
            camera=camera,
            gps=gps,
            gps_error=gps_error,
            map_error=map_error,
            overrides=overrides,
            cuda=cuda,
            frames=frames,
            overwrite=overwrite,
            progress=progress,
        )
    print_notes(report.notes)
    for status, meaning in _MEANINGS.items():
        if spans := [
            f"{s.first}-{s.last}" if s.last > s.first else str(s.last) for s in report.stretches if s.status == status
        ]:
            more = f" and {len(spans) - _STRETCHES_SHOWN} more stretches" * (len(spans) > _STRETCHES_SHOWN)
            typer.echo(f"note: {meaning} in frames {', '.join(spans[:_STRETCHES_SHOWN])}{more}", err=True)
    tracked = report.statuses.get("tracking", 0)
    typer.echo(
        f"{'Interrupted. ' * bool(report.signal)}Localised {tracked} of {report.frames} frames in "
        f"{report.seconds:.2f} s; {report.stretches[-1].status} at the end"
    )
    typer.echo(f"Wrote {out}: {', '.join(report.files)}")
    if report.signal:
        raise typer.Exit(128 + report.signal)
    if not tracked and job.is_lane_map(map):
        raise GridfuseError("the GPS never gave a place and a heading, so the trajectory is empty")
    if not tracked:
        raise GridfuseError(
            "the vehicle was never found, so the trajectory is empty. Check that the map is of this place; in one "
            "whose parts look alike, give --start"
        )


def semantic_localisation(
    as_json: AsJson = False, seed: Seed = None, seeds: Seeds = 20, out: Out = None, overwrite: options.Overwrite = False
) -> None:
    """Score the three localisation models in simulated streets that have changed since they were mapped."""
    from ..evaluation.changed_street import RIG
    from ..evaluation.evidence import Evaluation
    from ..evaluation.localisation import FILES, evaluate_localisation, scores_text

    job = partial(evaluate_localisation, seed_range(seed, seeds))
    report_scores(Evaluation(job, FILES, scores_text, RIG), as_json, out, overwrite)
