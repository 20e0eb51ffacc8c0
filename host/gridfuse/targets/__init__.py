"""Each kind of board is one module here, imported on first use, that flashes and emulates it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from gridfuse_codegen.errors import GridfuseError

if TYPE_CHECKING:
    from gridfuse_codegen.board import Board
    from gridfuse_codegen.rig import Rig

    from ..links.channel import Channel

VERIFIED = "Flashed, verified and started."


@dataclass(frozen=True)
class FlashOptions:
    """Those of `gridfuse flash`."""

    link: str | None = None
    model: Path | None = None
    onnxruntime: str | None = None
    cuda: bool = False
    gdb: str | None = None
    probe: str | None = None
    serve: str | None = None
    python: str | None = None

    def allow_only(self, board: str, *names: str) -> None:
        for option in fields(self):
            if option.name not in names and getattr(self, option.name) != option.default:
                raise GridfuseError(f"--{option.name} does not apply to {board}")


class Emulated(NamedTuple):
    channel: Channel
    checked: bool = True
    """Whether packets carry CRCs."""
    emulator: object = None
    """For tests, which may reset or inspect it."""


class Target(Protocol):
    def flasher(self, board: Board, options: FlashOptions) -> Callable[[Rig], str]:
        """Checks the options before anything is built. The result puts a rig on the board, and says what it did."""

    def emulate(self, rig: Rig, board: Board, started: ExitStack, threads: int, model: Path | None) -> Emulated:
        """Starts an emulator. The link closes the channel, and then whatever was put in `started`."""


def target_of(board: Board) -> Target:
    from gridfuse_codegen.kinds import module_name

    return cast(Target, import_module(f".{module_name(board)}", __name__))
