"""RISC-V harts in QEMU's virt machine, with the UART on its standard input and output."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from gridfuse_codegen.board import Board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.kinds import manycore
from gridfuse_codegen.rig import Rig

from ..links.channel import CobsChannel
from ..links.child import ChildStream
from ..links.lifeline import Lifeline
from . import Emulated, FlashOptions


def find_qemu() -> str:
    if path := shutil.which("qemu-system-riscv32"):
        return path
    raise GridfuseError("the emulator qemu-system-riscv32 is not installed; Debian has it in qemu-system-misc")


class Virt(ChildStream):
    """QEMU does not end with its input, so it is killed."""

    def __init__(self, rig: Rig, board: Board, harts: int, options: Sequence[str] = ()) -> None:
        command = [find_qemu(), "-M", "virt", "-smp", str(harts), "-bios", "none", *options]
        command += ["-m", f"{board.options_as(manycore.Options).ram_kib // 1024 + 8}M"]  # a device tree lies at its top
        command += ["-display", "none", "-monitor", "none", "-nic", "none", "-serial", "stdio"]
        super().__init__([*command, "-kernel", str(manycore.firmware(rig, board)[1])])
        self._lifeline = Lifeline(self.pid)

    def close(self) -> None:
        self._lifeline.release()
        self._child.terminate()
        super().close()


def emulate(rig: Rig, board: Board, started: ExitStack, threads: int, model: Path | None) -> Emulated:
    """The board has all its harts, unless several threads are asked for."""
    return Emulated(CobsChannel(Virt(rig, board, min(threads, board.threads) if threads > 1 else board.threads)))


def flasher(board: Board, options: FlashOptions) -> Callable[[Rig], str]:
    raise GridfuseError(
        f"the board {board.name} exists only in QEMU, so there is nothing to flash; use --link emu:{board.name}, "
        "or `gridfuse build` for the image"
    )
