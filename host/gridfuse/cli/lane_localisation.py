"""gridfuse eval lane-localisation"""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen import __version__

from . import options


def lane_localisation(
    map: Annotated[str, typer.Argument(metavar="MAP", help="A lane map, such as an .osm file, or a server's URL.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one flat JSON object.")] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The first seed.")] = 0,
    seeds: Annotated[
        int | None,
        typer.Option(min=1, max=1000, metavar="N", help="How many to pool. Default: 10, or 100 with --drive."),
    ] = None,
    metres: Annotated[int, typer.Option(min=40, max=2000, metavar="N", help="The length of each drive.")] = 300,
    drive: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Score this real KITTI drive in the map, and simulate nothing.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each frame's errors, and pictures of the first drive.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score localisation by lane markings, with simulated cameras driven along a real map."""
    from ..lanes import open_lane_map
    from ..lanes.localisation import evaluation
    from ..lanes.localisation.drives import Conditions
    from ..sinks.output_folder import OutputFolder

    files = [evaluation.SUMMARY] if drive else evaluation.FILES
    # A real drive is short beside the GPS's drift, so that each seed is little more than one draw of its error.
    numbers = range(seed, seed + (seeds or (100 if drive else 10)))
    lanes, conditions = open_lane_map(map), Conditions(metres)
    with OutputFolder(out, files, overwrite).draft(keep=lambda: False) if out else nullcontext() as folder:
        if drive:
            scores = evaluation.evaluate_real(lanes, drive, numbers, conditions)
        else:
            scores = evaluation.evaluate(lanes, numbers, conditions, folder)
        if folder:
            summary = json.dumps({"gridfuse": __version__, "scores": scores, "files": files}, indent=2)
            (folder / evaluation.SUMMARY).write_text(summary + "\n", encoding="utf-8")
    typer.echo(json.dumps(scores) if as_json else evaluation.scores_text(scores))
