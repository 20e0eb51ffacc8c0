"""gridfuse view, and the options with which other commands show the same page."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .report import print_notes

if TYPE_CHECKING:
    from ..display import LiveFeed

HOST, PORT = "127.0.0.1", 8080
_HOST_HELP = "The address to listen on. Any but loopback gets an access token."
View = Annotated[bool, typer.Option("--view", help="Show the results on a page for a browser or a tablet.")]
ViewHost = Annotated[str | None, typer.Option(metavar="ADDRESS", help=f"{_HOST_HELP} Default: {HOST}.")]
ViewPort = Annotated[int | None, typer.Option(min=0, max=65535, metavar="PORT", help=f"Default: {PORT}.")]


def view(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The --out folder of a run, or its run.mcap.")],
    host: Annotated[str, typer.Option(metavar="ADDRESS", help=_HOST_HELP)] = HOST,
    port: Annotated[int, typer.Option("--port", min=0, max=65535, metavar="PORT", help="0 takes a free one.")] = PORT,
) -> None:
    """Play a finished run on a page for a browser or a tablet."""
    import threading

    from ..display import Display
    from ..display.recorded_feed import RecordedFeed
    from ..finished_run import FinishedRun
    from ..interrupts import StopRequest

    finished = FinishedRun(run)
    with Display(RecordedFeed(finished), host, port) as display, suppress(KeyboardInterrupt), StopRequest():
        print_notes(finished.notes)
        typer.echo(f"Open {display.url} in a browser. Ctrl-C ends it.")
        threading.Event().wait()


@contextmanager
def live_view(
    wanted: bool, host: str | None, port: int | None, token: str | None = None
) -> Iterator["LiveFeed | None"]:
    """An address or a port asks for the page too."""
    if not wanted and host is None and port is None:
        yield None
        return
    from ..display import Display, LiveFeed

    feed = LiveFeed()
    with Display(feed, HOST if host is None else host, PORT if port is None else port, token) as display:
        typer.echo(f"Open {display.url} in a browser.", err=True)
        yield feed
