"""gridfuse eval lane-localisation"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .scoring import MAX_SEEDS, AsJson, Out, Seed, report_scores, seed_range


def lane_localisation(
    map: Annotated[str, typer.Argument(metavar="MAP", help="A lane map, such as an .osm file, or a server's URL.")],
    as_json: AsJson = False,
    seed: Seed = None,
    seeds: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_SEEDS, metavar="N", help="How many to pool. Default: 10, or 100 with --drive."),
    ] = None,
    metres: Annotated[int, typer.Option(min=40, max=2000, metavar="N", help="The length of each drive.")] = 300,
    drive: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Score this real KITTI drive in the map, and simulate nothing.")
    ] = None,
    out: Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score localisation by lane markings, with simulated cameras driven along a real map."""
    from ..evaluation.evidence import Evaluation
    from ..lanes import open_lane_map
    from ..lanes.localisation.drives import Conditions
    from ..lanes.localisation.evaluation import FILES, evaluate, evaluate_real

    # A real drive is short beside the GPS's drift, so that each seed is little more than one draw of its error.
    numbers = seed_range(seed, seeds or (100 if drive else 10))
    lanes, conditions = open_lane_map(map), Conditions(metres)
    if drive:
        evaluation = Evaluation(lambda _: evaluate_real(lanes, drive, numbers, conditions))
    else:
        evaluation = Evaluation(partial(evaluate, lanes, numbers, conditions), FILES)
    report_scores(evaluation, as_json, out, overwrite)
