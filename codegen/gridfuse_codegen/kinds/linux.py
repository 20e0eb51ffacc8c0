"""Boards with Linux: the edge program."""

from .. import sources
from ..board import Board
from ..budget import Budget, measure
from ..program import known_answer, program
from ..rig import Rig


def generate(rig: Rig, board: Board, prefix: str) -> tuple[Budget, dict[str, str]]:
    budget = measure(rig, board)
    return budget, sources.render(budget.plan, known_answer(budget.plan), prefix, budget.layout)


def build(rig: Rig, board: Board, prefix: str) -> tuple[Budget, dict[str, bytes]]:
    budget = measure(rig, board)
    return budget, {f"{prefix}_edge": program(budget.plan).read_bytes()}
