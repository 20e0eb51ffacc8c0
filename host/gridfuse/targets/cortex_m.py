"""Cortex-M boards: flashed through a debugger, and emulated by QEMU or Renode."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gridfuse_codegen.board import Board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.firmware.chips import peripheral_on
from gridfuse_codegen.program import firmware
from gridfuse_codegen.rig import Rig

from ..links.channel import CobsChannel
from ..links.qemu import Qemu, as_emulated
from ..links.renode import Renode
from ..links.serial import SerialStream
from . import VERIFIED, Emulated, FlashOptions


def emulate(rig: Rig, board: Board, started: ExitStack, threads: int, model: Path | None) -> Emulated:
    """QEMU runs the boards that it has a model of, and Renode the others."""
    assert board.firmware
    uart = peripheral_on(rig.wiring.over(board.wiring).uart_pins, board.firmware.uart)
    kind: type[Qemu | Renode] = Renode
    if board.firmware.qemu_machine:
        kind, board = Qemu, as_emulated(board)
    emulator: Qemu | Renode = kind(board, firmware(rig, board), uart)
    started.callback(emulator.close)
    return Emulated(CobsChannel(SerialStream(emulator.serial_url)), emulator=emulator)


def flasher(board: Board, options: FlashOptions) -> Callable[[Rig], str]:
    from ..flashing.gdb import flash_through_gdb
    from ..flashing.probe import choose_probe, flash_through_probe

    options.allow_only(f"the microcontroller {board.name}", "gdb", "probe")
    if options.gdb is not None and options.probe is not None:
        raise GridfuseError("give either --gdb or --probe")
    target = board.firmware and board.firmware.pyocd_target
    if options.gdb is None and not target:
        raise GridfuseError(f"the board {board.name} names no firmware.pyocd_target; add it, or give --gdb")

    def install(rig: Rig) -> str:
        if options.gdb is not None:
            flash_through_gdb(firmware(rig, board), options.gdb)
        else:
            flash_through_probe(firmware(rig, board), choose_probe(options.probe), str(target))
        return VERIFIED

    return install
