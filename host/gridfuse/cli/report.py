"""What commands show while they work, and afterwards."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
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
    with _shown("Starting (a new rig is compiled once)") as show:
        yield partial(show, "Frames")


@contextmanager
def resumable() -> Iterator[Callable[[str, int, int], None]]:
    """Shows a job's progress on a terminal, and how to go on after Ctrl-C or SIGTERM."""
    from ..interrupts import StopRequest

    stop = StopRequest()
    try:
        with stop, _shown("Starting") as show:
            yield show
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command goes on from here.", err=True)
        raise typer.Exit(128 + (stop.signal or 2)) from None


@contextmanager
def _shown(first: str) -> Iterator[Callable[[str, int, int | None], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(first, total=None)
        yield lambda what, done, total: bar.update(task, description=what, completed=done, total=total)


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
