"""The kernel for high-level synthesis, run as plain C."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gridfuse_codegen.board import Board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.kinds import hls
from gridfuse_codegen.rig import Rig

from ..links.channel import CobsChannel
from ..links.child import ChildStream
from . import Emulated, FlashOptions


def emulate(rig: Rig, board: Board, started: ExitStack, threads: int, model: Path | None) -> Emulated:
    return Emulated(CobsChannel(ChildStream([str(hls.program(hls.budget(rig, board).plan, "gf_edge"))])))


def flasher(board: Board, options: FlashOptions) -> Callable[[Rig], str]:
    raise GridfuseError(
        f"the board {board.name} is source code for your HLS tool, so there is nothing to flash; "
        f"`gridfuse generate RIG --board {board.name} --out DIR` writes it"
    )
