"""The file that corrects what is derived from OpenStreetMap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.settings import ANY_CASE, Settings, read_table, validate

from ..graph import MarkingType

MAX_LANES = 16
"""Each way."""
_Count = Annotated[int, Field(ge=0, le=MAX_LANES)]
_LaneNumber = Annotated[int, Field(ge=1, le=MAX_LANES)]
_Direction = Annotated[Literal["forward", "backward", "both"], ANY_CASE]
_SIGNS = {"forward": [1], "backward": [-1], "both": [1, -1]}
Move = tuple[int, int, int, int]
"""From a way and its direction, 1 or -1, to another."""


class WayOverride(Settings):
    id: int
    lanes_forward: _Count | None = None
    lanes_backward: _Count | None = None
    lane_width: float | None = Field(default=None, ge=1.5, le=8)
    markings: tuple[Annotated[MarkingType, ANY_CASE], ...] | None = None
    shift: float = Field(default=0, ge=-30, le=30)


class TurnOverride(Settings):
    source: int = Field(alias="from")
    target: int = Field(alias="to")
    lanes: tuple[tuple[_LaneNumber, _LaneNumber], ...] = Field(examples=["[[1, 1], [2, 2]], or [] to forbid it"])
    from_direction: _Direction = "both"
    to_direction: _Direction = "both"

    @property
    def moves(self) -> list[Move]:
        return [
            (self.source, a, self.target, b) for a in _SIGNS[self.from_direction] for b in _SIGNS[self.to_direction]
        ]


class Overrides(Settings):
    driving_side: Annotated[Literal["left", "right"], ANY_CASE] = "right"
    way: tuple[WayOverride, ...] = ()
    turn: tuple[TurnOverride, ...] = ()


class OverrideError(GridfuseError):
    """An override does not fit the map. The message lacks the file's name."""


def read_overrides(path: Path) -> Overrides:
    return validate(Overrides, read_table(path), str(path))


def check_ids(overrides: Overrides, roads: Collection[int]) -> None:
    for number, count in Counter(way.id for way in overrides.way).items():
        if count > 1:
            raise OverrideError(f"way {number} is given {count} times; keep one")
    for (source, _, target, _), count in Counter(move for turn in overrides.turn for move in turn.moves).items():
        if count > 1:
            raise OverrideError(f"the turn from {source} to {target} is given {count} times; keep one")
    for way in overrides.way:
        if way.id not in roads:
            raise OverrideError(f"way {way.id} is not a road of this map")
