"""A plan's edge program, compiled for its board."""

from pathlib import Path

from .board import Board
from .cache import cached
from .errors import GridfuseError
from .plan import Plan
from .rig import Rig

_ELF_MACHINES = {"aarch64": "EM_AARCH64", "arm": "EM_ARM", "x86_64": "EM_X86_64"}


def program(plan: Plan) -> Path:
    def make(path: Path) -> None:
        from . import compiler, library, sources

        files = sources.render(plan, library.self_test_digest(plan))
        compiler.compile_files(files, compiler.board_flags(plan.board), path)
        _check_architecture(path, plan.board)

    return cached("edge", plan, make)


def _check_architecture(path: Path, board: Board) -> None:
    """CC usually names a compiler for this machine."""
    from .firmware.image import read_elf

    if (wanted := _ELF_MACHINES.get(board.architecture)) and board.target and read_elf(path)["e_machine"] != wanted:
        raise GridfuseError(
            f"the compiler that CC names does not build for {board.architecture}, as the board {board.name} needs; "
            "name a cross compiler, or unset CC to use zig"
        )


def firmware(rig: Rig, board: Board) -> Path:
    """The ELF image for a microcontroller."""
    from .firmware.fit import fit

    return fit(rig, board).elf
