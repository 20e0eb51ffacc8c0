"""What commands show while they work, and afterwards."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from ..sinks.summary_json import Summary


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(f"note: {note}", err=True)


def run_and_report(job: Callable[..., Summary], out: Path) -> None:
    """`job` is `pipeline.run`, lacking only `progress`."""
    from ..pipeline import Interrupted
    from .allocator import keep_freed_memory

    keep_freed_memory()  # it tunes the whole process, so the library leaves it alone
    try:
        with progress_bar() as progress:
            summary = job(progress=progress)
    except Interrupted as stop:
        _print_summary(stop.summary, out)
        raise typer.Exit(128 + stop.signal_number) from None
    _print_summary(summary, out)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting (a new rig is compiled once)", total=None)
        yield lambda done, expected: bar.update(task, description="Frames", completed=done, total=expected)


def _print_summary(summary: Summary, out: Path) -> None:
    print_notes(summary.notes)
    timings = summary.timings
    frames = f"{summary.frames} {'simulated ' * summary.simulated}frame{'s' * (summary.frames != 1)}"
    speed = f" ({timings.real_time_factor:.1f}x real time once started)" if timings.recording_s else ""
    typer.echo(
        f"{'Interrupted after ' * summary.interrupted}{frames} in {timings.total_s:.2f} s{speed}, "
        f"{summary.dropped} dropped, up to {summary.most_objects} objects at a time"
    )
    typer.echo(f"Wrote {out}: {', '.join(summary.files)}")
