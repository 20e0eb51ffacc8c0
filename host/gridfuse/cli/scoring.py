"""What the `eval` commands share: their options, and how they print."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .report import print_notes

if TYPE_CHECKING:
    from ..evaluation.evidence import Evaluation

MAX_SEEDS = 1000

AsJson = Annotated[bool, typer.Option("--json", help="Print one flat JSON object.")]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="The first seed (default 0).")]
Seeds = Annotated[int, typer.Option(min=1, max=MAX_SEEDS, metavar="N", help="How many seeds to pool.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the scores, and the files that lie behind them.")]


def seed_range(first: int | None, count: int) -> range:
    return range(first or 0, (first or 0) + count)


def report_scores(evaluation: "Evaluation", as_json: bool, out: Path | None = None, overwrite: bool = False) -> None:
    """Only the scores go to standard output."""
    scores = evaluation.run(out, overwrite)
    print_notes(evaluation.notes)
    typer.echo(json.dumps(scores) if as_json else evaluation.text(scores))
