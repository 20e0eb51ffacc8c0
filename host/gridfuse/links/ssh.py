"""The `ssh:USER@HOST` link: the edge program that `gridfuse flash` installed, on the far end of ssh."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..flashing.edge_service import INSTALLED_MODEL
from .client import WireLink
from .handshake import MismatchError
from .process import PlainChannel, edge_arguments
from .remote import Remote, RemoteScript

_LOGIN_S = 60.0
_START = (
    'cd; run=$1/current/edge/run; shift; echo; if [ -x "$run" ]; then echo gridfuse started; exec "$run" "$@"; fi; '
    "echo gridfuse empty"
)


class SshLink(WireLink):
    """With any `model`, the edge classifies with the one that is installed there."""

    silence = "the board may be hung or overloaded"
    checked = False

    def __init__(self, rig: Rig, address: str, threads: int = 1, model: Path | None = None) -> None:
        remote = Remote.parse(address)
        arguments = [remote.folder, *edge_arguments(threads, model and Path(INSTALLED_MODEL))]
        with ExitStack() as started:
            script = started.enter_context(closing(RemoteScript(remote, _START, arguments)))
            if script.next_report(_LOGIN_S)[0] != "started":
                raise GridfuseError(
                    f"nothing is flashed in {remote.folder} on {remote.host}. "
                    f"To fix that: gridfuse flash RIG --board BOARD --link {remote.link}"
                )
            started.pop_all()
        try:
            super().__init__(PlainChannel(script), rig)
        except MismatchError as error:
            raise GridfuseError(
                f"{error.difference}. To fix that: gridfuse flash RIG --board {error.board or 'BOARD'} "
                f"--link {remote.link}"
            ) from None
