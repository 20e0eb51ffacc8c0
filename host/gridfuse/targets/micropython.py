"""MicroPython boards: deployed by mpremote, and played by the interpreter's Unix port."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gridfuse_codegen.board import Board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.kinds import micropython
from gridfuse_codegen.rig import Rig

from ..links import split_link
from ..links.channel import CobsChannel
from ..links.child import ChildStream
from . import Emulated, FlashOptions


def find_interpreter() -> str:
    """The one that `make hil` installed, or the one on the PATH."""
    if path := shutil.which(Path(sys.prefix, "micropython/bin/micropython")) or shutil.which("micropython"):
        return str(path)
    raise GridfuseError("the interpreter micropython is not installed; conda-forge has it, and `make hil` fetches that")


def interpreter_command(rig: Rig, board: Board, folder: Path, viper: bool = True) -> list[str]:
    """Writes the modules to `folder`. The command serves the protocol on its standard input and output."""
    for name, text in micropython.modules(micropython.budget(rig, board).plan, viper).items():
        (folder / name).write_text(text, encoding="utf-8")
    heap_kib = board.options_as(micropython.Options).heap_kib + 2048  # it also compiles the source
    return [find_interpreter(), "-X", f"heapsize={heap_kib}k", str(folder / "main.py")]


def emulate(rig: Rig, board: Board, started: ExitStack, threads: int, model: Path | None) -> Emulated:
    folder = Path(started.enter_context(tempfile.TemporaryDirectory(prefix="gridfuse-")))
    return Emulated(CobsChannel(ChildStream(interpreter_command(rig, board, folder))))


def flasher(board: Board, options: FlashOptions) -> Callable[[Rig], str]:
    from ..flashing.mpremote import deploy

    options.allow_only(f"the board {board.name}", "link")
    kind, port = split_link(options.link) if options.link and ":" in options.link else ("", "")
    if kind != "serial":
        raise GridfuseError(f"the board {board.name} is reached through its console; give --link serial:PORT")
    return lambda rig: deploy(micropython.modules(micropython.budget(rig, board).plan), port.partition("@")[0])
