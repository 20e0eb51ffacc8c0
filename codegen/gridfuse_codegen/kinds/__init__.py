"""Each kind of board is one module, imported on first use, that generates and builds for it."""

from collections.abc import Mapping
from importlib import import_module
from typing import Protocol, cast

from ..board import Board
from ..plan import Plan
from ..rig import Rig

_MODULES = {"fpga": "..fpga"}
"""The kinds that are a package of their own."""


class Report(Protocol):
    """What a rig costs on a board. Its text is printed, and kept as budget.txt."""

    @property
    def plan(self) -> Plan: ...


class Kind(Protocol):
    def generate(self, rig: Rig, board: Board, prefix: str) -> tuple[Report, Mapping[str, str]]:
        """The folder's files by name. A rig that the board cannot serve is a GridfuseError with the reason."""

    def build(self, rig: Rig, board: Board, prefix: str) -> tuple[Report, Mapping[str, bytes]]:
        """What is compiled from those files, by name, the main product first."""


def module_name(board: Board) -> str:
    return board.kind.replace("-", "_")


def kind_of(board: Board) -> Kind:
    return cast(Kind, import_module(_MODULES.get(board.kind, f".{module_name(board)}"), __name__))
