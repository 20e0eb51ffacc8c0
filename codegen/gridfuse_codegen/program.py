"""A plan's edge program, compiled for its board."""

from dataclasses import replace
from pathlib import Path

from .board import Board, load_board
from .cache import cached
from .plan import Plan
from .rig import Rig


def program(plan: Plan) -> Path:
    def make(path: Path) -> None:
        from . import compiler, sources

        files = sources.render(plan, known_answer(plan))
        compiler.compile_files(files, compiler.board_flags(plan.board), path, compiler.is_foreign(plan.board))

    return cached("edge", plan, make)


def known_answer(plan: Plan) -> int:
    """The self-test's digest. A board with this machine's buffer sizes takes it from the library of `local`."""
    from . import library

    like_host = plan.board.clouds and not plan.board.split_tracker
    return library.self_test_digest(replace(plan, board=load_board("host")) if like_host else plan)


def firmware(rig: Rig, board: Board) -> Path:
    """The ELF image for a microcontroller."""
    from .firmware.fit import fit

    return fit(rig, board).elf
