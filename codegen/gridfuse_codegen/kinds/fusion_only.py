"""What the kinds of board that only fuse have in common."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..board import Board
from ..errors import GridfuseError
from ..plan import Plan, make_plan
from ..rig import Rig

_WIRED = {"can": "no CAN", "lidar": "no input for a scanner of its own"}


@dataclass(frozen=True)
class Rows:
    """A budget: the rows that every board has, around a kind's own."""

    plan: Plan
    own: Mapping[str, str]

    def __str__(self) -> str:
        plan, board = self.plan, self.plan.board
        rows = {
            "Board": f"{board.name}: {board.description}",
            "Grid": f"{plan.width} × {plan.height} cells of {plan.rig.grid.resolution:g} m, int{8 * plan.cell_bytes}",
            "Tracker": "none: this board fuses only",
            **self.own,
        }
        return "\n".join(f"{name:<12} {value}" for name, value in rows.items())


def fusion_plan(rig: Rig, board: Board, wiring: Collection[str] = ()) -> Plan:
    """Refuses a rig that asks for the tracker or for steering, or sets any key of [wiring] but those named."""
    if rig.tracker.enabled:
        raise GridfuseError(
            f"tracker.enabled: the board {board.name} fuses only, and has no tracker; leave the key out"
        )
    if rig.steering:
        raise GridfuseError(
            f"steering: the board {board.name} fuses only, and cannot run a steering network; leave the table out, "
            "or choose a Cortex-M or Linux board"
        )
    for key, value in rig.wiring.model_dump().items():
        if value and key not in wiring:
            lack = _WIRED.get(key.partition("_")[0], "no such setting")
            raise GridfuseError(f"wiring.{key}: the board {board.name} has {lack}; leave the key out")
    if board.particles or board.clouds or board.vectors:
        raise GridfuseError(f"the board {board.name}: its kind, {board.kind}, takes no particles, clouds or vectors")
    return make_plan(rig, board)


def memory_row(plan: Plan, parts: Mapping[str, int], kib: int, key: str) -> str:
    """Refuses a rig whose `parts` take more bytes than the board's option `key` allows."""
    total, listed = sum(parts.values()), ", ".join(f"{name} {size:,}" for name, size in parts.items())
    if total > 1024 * kib:
        raise GridfuseError(
            f"the rig needs {total:,} bytes of RAM ({listed}), and the board {plan.board.name} has {1024 * kib:,}. "
            f"Lower grid.size, or for a larger chip set {key} under [options] in a board.toml of your own"
        )
    return f"{total:,} of {1024 * kib:,} bytes: {listed}"
