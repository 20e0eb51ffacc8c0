"""Installs services on a Linux board, through one ssh connection. install.sh is the board's side."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from gridfuse_codegen.board import Board, architecture_of, board_names, load_board
from gridfuse_codegen.errors import GridfuseError

from ..links.remote import Remote, RemoteScript
from .release import Service, pack

_INSTALLER = Path(__file__).with_name("install.sh")
_PATIENCE_S = 1800.0
"""For an upload and its self-test. ssh notices a dead line much sooner."""


@dataclass(frozen=True)
class Installed:
    folder: str
    """The new version's, on the board."""
    self_test: list[str]
    """What it printed."""
    units_start_at: str
    """boot, login, or absent where the user has no systemd."""
    runtime_folder: str


def deploy(remote: Remote, board: Board, services: Iterable[Service]) -> Installed:
    archive = pack(services)
    # Only a whole installer has its last line, so a part of one does nothing.
    installer = _INSTALLER.read_bytes() + b'{ main "$@"; }'
    start = f'eval "$(head -c {len(installer)})"'
    arguments = [remote.folder, str(len(archive)), hashlib.sha256(archive).hexdigest()]
    self_test, units, may_have_switched = [], "", False
    with closing(RemoteScript(remote, start, arguments)) as script:
        script.write(installer)
        _check_machine(script.next_report(_PATIENCE_S)[1], board, remote)
        script.write(b"install\n")
        try:
            while True:
                match script.next_report(_PATIENCE_S):
                    case "ready", _:
                        script.write(archive)
                    case "said", line:
                        self_test.append(line)
                    case "checked", _:
                        may_have_switched = True
                        script.write(b"switch\n")
                    case "undone", _:
                        may_have_switched = False
                    case "units", text:
                        units = text
                    case "switched", folder:
                        return Installed(folder, self_test, *units.partition(" ")[::2])
        except GridfuseError as error:
            state = "The board keeps what it had."
            if may_have_switched:
                state = "The board has either what it had or the new version, which passed its self-test; flash again."
            raise GridfuseError(f"{error}\n{state}") from None


def _check_machine(machine: str, board: Board, remote: Remote) -> None:
    if (found := architecture_of(machine)) != board.architecture:
        fitting = [
            each.name
            for each in map(load_board, board_names())
            if each.kind == "linux" and each.target and each.architecture == found
        ]
        raise GridfuseError(
            f"the board {board.name} is {board.architecture}, but {remote.host} is {machine}, so nothing was installed"
            + (f"; --board may be {' or '.join(fitting)}" if fitting else "")
        )
