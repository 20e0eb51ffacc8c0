"""Pose files: KITTI style (a 3×4 or 4×4 matrix a row) and TUM (time, position, quaternion)."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ...readings import Pose
from ..text import numbered_lines
from ..transforms import from_quaternion

TUM_COLUMNS = 8
RIGID_TOLERANCE = 0.02  # allows for numbers that were rounded to two decimals
_LAYOUTS = "a row holds 12 or 16 numbers (KITTI: a matrix, row by row) or 8 (TUM: time x y z qx qy qz qw)"
_TUM_NAMES = ("t", "x", "y", "z", "qx", "qy", "qz", "qw")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|NAME\?|(VALUE|REF|NUM|NULL)!)")
_NUMBER = re.compile(r"[-+]?(\.?\d[\d.e+-]*|nan|inf)", re.IGNORECASE)


class PoseFile:
    """Checked once when opened, then streamed."""

    dated = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self.count, self.last_line, self.timed = 0, 0, False
        self.start = self.end = -math.inf
        for line, values in self._rows():
            self._pose(line, values)
            self.timed = len(values) == TUM_COLUMNS
            if self.timed:
                if values[0] < self.end:
                    raise self._fault(line, f"time {values[0]} is before the previous row's; sort the rows by time")
                self.start, self.end = self.start if self.count else values[0], values[0]
            self.count, self.last_line = self.count + 1, line
        if not self.count:
            raise GridfuseError(f"{path}: holds no poses; {_LAYOUTS}")
        if self.timed and self.count > 1 and self.start == self.end:
            raise self._fault(self.last_line, "every row has the same time; write the times with all their digits")

    def poses(self) -> Iterator[Pose]:
        return (self._pose(line, values) for line, values in self._rows())

    def timed_poses(self) -> Iterator[tuple[float, Pose]]:
        return ((values[0], self._pose(line, values)) for line, values in self._rows())

    def _fault(self, line: int, cause: str) -> GridfuseError:
        return GridfuseError(f"{self.path}: line {line}: {cause}")

    def _rows(self) -> Iterator[tuple[int, list[float]]]:
        columns, names = 0, list[str]()
        for line, text in numbered_lines(self.path):
            if error_cell := _SPREADSHEET_ERROR.search(text):
                raise self._fault(line, f"{error_cell[0]!r} is not a number")
            if not columns and set(header := _names(text)) >= set(_TUM_NAMES):
                names = header
                continue
            words = _words(text)
            if not words:
                continue
            numbers = sum(_NUMBER.fullmatch(word) is not None for word in words)
            if not columns and numbers < min(len(words), 6):  # a title, or column names
                if [word.lower()[-1] for word in words[4:]] == ["w", "x", "y", "z"]:
                    raise self._fault(line, "the quaternion is in the order w x y z; TUM files have qx qy qz qw")
                continue
            if names and len(words) != len(names):
                raise self._fault(line, f"{len(words)} values, where the header names {len(names)} columns")
            words = [words[names.index(name)] for name in _TUM_NAMES] if names else words
            try:
                values = [float(word) for word in words]
            except ValueError as error:
                raise self._fault(line, f"{str(error).partition(': ')[2][:40]} is not a number") from None
            if columns and len(values) != columns:
                raise self._fault(line, f"{len(values)} numbers, where the rows before have {columns}")
            if len(values) not in (TUM_COLUMNS, 12, 16):
                raise self._fault(line, f"{len(values)} numbers; {_LAYOUTS}")
            if not all(abs(value) < 1e20 for value in values):
                raise self._fault(line, "holds a number that is not finite")
            columns = len(values)
            yield line, values

    def _pose(self, line: int, values: list[float]) -> Pose:
        if len(values) == TUM_COLUMNS:
            length = math.hypot(*values[4:])
            if abs(length - 1) > RIGID_TOLERANCE:
                raise self._fault(line, f"the quaternion has length {length:.3g}, not 1; {_LAYOUTS}")
            return from_quaternion(values[1:4], values[4:])
        if len(values) == 16 and not np.allclose(values[12:], (0, 0, 0, 1), atol=1e-6):
            raise self._fault(line, "the matrix does not end in 0 0 0 1; write it row by row, not column by column")
        pose = np.array([*values[:12], 0.0, 0.0, 0.0, 1.0]).reshape(4, 4)
        rotation = pose[:3, :3]
        error = np.abs(rotation.T @ rotation - np.eye(3)).max()
        if error > RIGID_TOLERANCE or np.linalg.det(rotation) < 0:
            cause = "scales or shears" if error > RIGID_TOLERANCE else "mirrors"
            raise self._fault(
                line, f"not a rigid transform: it {cause}. Write r11 r12 r13 x r21 r22 r23 y r31 r32 r33 z"
            )
        if error > 1e-5:
            left, _, right = np.linalg.svd(rotation)
            pose[:3, :3] = left @ right
        return pose


def _names(text: str) -> list[str]:
    """A header's names as in `_TUM_NAMES`, where they are other spellings of those."""
    bare = re.sub(r"\[[^][]*\]|\([^()]*\)|[#%_.]", "", text.lower())
    return [re.sub(r"^(time(stamp)?|stamp)$", "t", re.sub(r"^[tp](?=[xyz]$)", "", word)) for word in _words(bare)]


def _words(text: str) -> list[str]:
    """Commas separate the numbers, unless something else does: then they are decimal commas."""
    text = re.sub(r"""["'\[\]]""", "", text.partition("#")[0])
    words = re.sub("[;|]", " ", text).split()
    if len(words) >= TUM_COLUMNS and not any(word[0] == "," or word[-1] == "," for word in words):
        return [word.replace(",", ".") for word in words]
    return " ".join(words).replace(",", " ").split()
