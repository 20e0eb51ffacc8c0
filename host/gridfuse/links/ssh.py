"""The `ssh:USER@HOST` link: the edge program that `gridfuse flash` installed, on the far end of ssh."""

from __future__ import annotations

import shlex
from contextlib import ExitStack, closing
from hashlib import sha256
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..classification import DEFAULT_MODEL
from ..flashing.edge_service import INSTALLED_MODEL
from .client import WireLink
from .handshake import MismatchError
from .process import BOARD_TIMEOUT_S, PlainChannel, edge_arguments
from .remote import Remote, RemoteScript

_LOGIN_S = 60.0
# It reports the installed model's line of SHA256SUMS.
_START = (
    'cd; echo; cd -P "$1/current" 2>/dev/null || { echo gridfuse empty; exit; }; shift; '
    f'echo gridfuse started "$(grep edge/{INSTALLED_MODEL} SHA256SUMS)"; exec edge/run "$@"'
)


class SshLink(WireLink):
    """With a `model`, the edge classifies with the installed one. A user's own `model` must be that one."""

    silence = "the board may be hung or overloaded"
    checked = False

    def __init__(self, rig: Rig, address: str, threads: int = 1, model: Path | None = None) -> None:
        remote = Remote.parse(address)
        arguments = [remote.folder, *edge_arguments(threads, model and Path(INSTALLED_MODEL))]
        with ExitStack() as started:
            script = started.enter_context(closing(RemoteScript(remote, _START, arguments)))
            state, installed_model = script.next_report(_LOGIN_S)
            if state != "started":
                raise GridfuseError(
                    f"nothing is flashed in {remote.folder} on {remote.host}. "
                    f"To fix that: gridfuse flash RIG --board BOARD --link {remote.link}"
                )
            started.pop_all()
        try:
            super().__init__(PlainChannel(script), rig, BOARD_TIMEOUT_S)
        except MismatchError as error:
            raise MismatchError(error.difference, error.board, link=remote.link) from None
        if not self.classifier or model is None or model == DEFAULT_MODEL:
            return
        if sha256(model.read_bytes()).hexdigest() not in installed_model:
            self.close()
            raise GridfuseError(
                f"{remote.host} classifies with another model than {model}. To fix that: gridfuse flash RIG "
                f"--board {self.edge.board} --link {remote.link} --model {shlex.quote(str(model))}"
            )
