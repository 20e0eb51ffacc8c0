"""How the cameras are doing, as far as classification cares."""

from __future__ import annotations

import math
from collections.abc import Mapping

from gridfuse_codegen.errors import GridfuseError

from ..readings import Image

_LONGEST_WAIT_S = 0.55


class ImageSupply:
    def __init__(self) -> None:
        self._latest = -math.inf
        self._broken, self._first_cause = 0, ""

    def is_worth_waiting(self, time: float, images: Mapping[str, Image]) -> bool:
        """With a camera that is slower than the LIDAR, looks could otherwise fall between its pictures for ever."""
        if images:
            self._latest = time
        return not images and abs(time - self._latest) < _LONGEST_WAIT_S

    def note_broken(self, error: GridfuseError) -> None:
        self._broken, self._first_cause = self._broken + 1, self._first_cause or str(error)

    @property
    def notes(self) -> list[str]:
        note = f"{self._broken} image(s) were left out of classification; the first: {self._first_cause}"
        return [note] if self._broken else []
