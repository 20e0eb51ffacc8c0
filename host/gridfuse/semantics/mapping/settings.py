"""How a map is made."""

from __future__ import annotations

from dataclasses import dataclass

from gridfuse_codegen.errors import GridfuseError

from ...earth import Georeference
from ..classes import ClassSet
from .manifest import RESOLUTIONS

MAX_CLASSES = 64
MAX_REACH_CELLS = 1000


@dataclass(frozen=True)
class Settings:
    classes: ClassSet
    resolution: float = 0.1
    nearest: float = 0.0
    reach: float = 20.0
    """The ground is labelled from `nearest` to this far from a camera."""
    hold_out: int = 10
    """One view in so many is kept out of the map, to score it."""
    georeference: Georeference | None = None

    def __post_init__(self) -> None:
        if not RESOLUTIONS[0] <= self.resolution <= RESOLUTIONS[1]:
            raise GridfuseError("the resolution must be from {} to {} m, not {}".format(*RESOLUTIONS, self.resolution))
        if not 0 <= self.nearest < self.reach <= MAX_REACH_CELLS * self.resolution:
            raise GridfuseError(
                f"the range must rise from 0 or more to {MAX_REACH_CELLS * self.resolution:g} m at most "
                f"({MAX_REACH_CELLS} cells), not from {self.nearest:g} to {self.reach:g}"
            )
        if self.hold_out < 0 or self.hold_out == 1:
            raise GridfuseError(f"--hold-out is 0 for no views, or 2 or more for one in so many, not {self.hold_out}")
        if len(self.classes) > MAX_CLASSES:
            raise GridfuseError(f"a map takes {MAX_CLASSES} classes at most, not {len(self.classes)}")
        if not self.classes.ground:
            raise GridfuseError("none of the classes is of the kind `ground`; mark those that are in classes.csv")
