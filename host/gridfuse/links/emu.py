"""The `emu:BOARD` link: the board's program or firmware in an emulator."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from gridfuse_codegen.board import load_board
from gridfuse_codegen.rig import Rig

from ..targets import target_of
from .client import WireLink

_TIMEOUT_S = 120.0
"""An emulator on a busy machine is far slower than a board."""


class EmuLink(WireLink):
    def __init__(self, rig: Rig, address: str, threads: int = 1, model: Path | None = None) -> None:
        board = load_board(address)
        with ExitStack() as started:
            channel, self.checked, self.emulator = target_of(board).emulate(rig, board, started, threads, model)
            super().__init__(channel, rig, timeout=_TIMEOUT_S, retry=1.0)
            self._started = started.pop_all()

    def close(self) -> None:
        with self._started:
            super().close()
