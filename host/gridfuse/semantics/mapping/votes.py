"""What has been seen of each cell, as whole numbers, so that the result never depends on who adds them up."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zstandard
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from gridfuse_codegen.errors import GridfuseError

from ...sinks.whole_file import write_whole
from ...sources.entries import arrays_in, content_of
from ...sources.unpacking import decompressed
from .manifest import TILE, Key

ENDING = ".votes"
GROUND, OBSTACLE, HELD_OUT = range(3)
MOST = 65535
_SHEETS = ("ground", "obstacle", "held_out")
_SURELY_FREE, _SURELY_OCCUPIED = -23, 81  # the ends of the static map's scores
_ESTABLISHED = 25


@dataclass(frozen=True, eq=False)
class Votes:
    """One tile's."""

    counts: NDArray[np.uint16]
    """[sheet, class, row, column]: votes for the ground's class, for an obstacle's, and pixels of held-out views.

    One more plane follows the classes. It counts the views in which something else was in the way.
    """
    occupancy: NDArray[np.int8]
    """Above 0 occupied, below 0 free."""

    @classmethod
    def none(cls, classes: int) -> Votes:
        return cls(np.zeros((len(_SHEETS), classes + 1, TILE, TILE), np.uint16), np.zeros((TILE, TILE), np.int8))

    def any(self) -> bool:
        return bool(self.occupancy.any() or self.counts.any())

    def add(self, later: Votes) -> None:
        """Votes add up. An obstacle goes once a later pass has had a good look at free space all around it."""
        clear = maximum_filter(later.occupancy, 3) <= _SURELY_FREE
        glimpsed = (self.occupancy >= _ESTABLISHED) & (later.occupancy < 0)
        # Known scores stay odd, so that they never cancel out to "unknown".
        summed = (self.occupancy.astype(np.int16) + later.occupancy | 1).clip(_SURELY_FREE, _SURELY_OCCUPIED)
        arrived = later.occupancy >= _ESTABLISHED
        self.occupancy[:] = np.select(
            [clear, arrived, glimpsed | (later.occupancy == 0)],
            [later.occupancy, np.maximum(summed, later.occupancy), self.occupancy],
            summed,
        )
        self.counts[OBSTACLE] *= ~clear
        for own, theirs in zip(self.counts, later.counts, strict=True):
            if int(own.max()) + int(theirs.max()) <= MOST:
                own += theirs
            else:  # a full cell is halved, which keeps its shares
                total = own.astype(np.uint32) + theirs
                own[:] = total >> (total.max(axis=0) > MOST)

    def _planes(self) -> Iterator[tuple[str, NDArray[np.integer]]]:
        yield "occupancy", self.occupancy
        for name, sheet in zip(_SHEETS, self.counts, strict=True):
            yield from ((f"{name}_{number}", plane) for number, plane in enumerate(sheet))

    def save(self, file: Path) -> None:
        """An .npz archive of the planes that are not all 0, packed with Zstandard."""
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, plane in self._planes():
                if plane.any():
                    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:  # dated 1980, so always alike
                        np.save(member, plane)
        write_whole(file, zstandard.compress(content.getvalue(), 1))

    @classmethod
    def load(cls, file: Path, classes: int) -> Votes:
        votes = cls.none(classes)
        packed, limit = content_of(file), 2 * votes.counts.nbytes
        try:
            planes = arrays_in(io.BytesIO(decompressed("zstd", packed, limit)), limit)
            for name, plane in votes._planes():
                plane[:] = planes.get(name, 0)
        except ValueError as error:
            raise GridfuseError(f"{file}: this tile's votes cannot be read: {error}") from None
        return votes


class Ballot(dict[Key, Votes]):
    """The tiles that one stretch of a drive has touched."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes

    def __missing__(self, key: Key) -> Votes:
        return self.setdefault(key, Votes.none(self.classes))
