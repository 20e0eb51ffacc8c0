"""The `emu:BOARD` link: the board's program or firmware in an emulator."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path

from gridfuse_codegen.board import load_board
from gridfuse_codegen.firmware.chips import peripheral_on
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.program import firmware, program
from gridfuse_codegen.rig import Rig

from .channel import CobsChannel
from .child import ChildStream
from .client import WireLink
from .process import PlainChannel, edge_arguments
from .qemu import Qemu, as_emulated
from .qemu_user import qemu_user
from .renode import Renode
from .serial import SerialStream

_TIMEOUT_S = 120.0
"""An emulator on a busy machine is far slower than a board."""


class EmuLink(WireLink):
    """QEMU runs the boards that it has a model of, and Renode the others."""

    def __init__(self, rig: Rig, address: str, threads: int = 1, model: Path | None = None) -> None:
        board = load_board(address)
        self._started = ExitStack()
        if not board.firmware:
            command = [*qemu_user(board), str(program(make_plan(rig, board))), *edge_arguments(threads, model)]
            self.checked = False
            super().__init__(PlainChannel(ChildStream(command)), rig, timeout=_TIMEOUT_S, retry=1.0)
            return
        uart = peripheral_on(rig.wiring.over(board.wiring).uart_pins, board.firmware.uart)
        kind: type[Qemu | Renode] = Renode
        if board.firmware.qemu_machine:
            kind, board = Qemu, as_emulated(board)
        with ExitStack() as started:
            self.emulator = started.enter_context(closing(kind(board, firmware(rig, board), uart)))
            super().__init__(CobsChannel(SerialStream(self.emulator.serial_url)), rig, timeout=_TIMEOUT_S, retry=1.0)
            self._started = started.pop_all()

    def close(self) -> None:
        with self._started:
            super().close()
