"""Finds the poses from which a frame might have been seen, by trying every heading at every free place."""

from __future__ import annotations

import math

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..planar import Places
from ..sources.motion.outline import Placement
from ..sources.motion.search import BLUR
from . import kernels
from .beams import spread_out
from .field import Field

MAX_PLACES = 1_000_000
MAX_PIXELS = 60_000_000
PIXEL_SIGMAS = 3.0
REACH_PIXELS = 60
HEADINGS = 180
BEAMS = 48
APART_PIXELS = 5
_BEST = 2000


class Search:
    def __init__(self, field: Field) -> None:
        world, self.pixel = field.world, PIXEL_SIGMAS * field.sigma
        advice = "give the first pose with --start"
        if not len(world.free):
            raise GridfuseError(f"{world.name}: has no free space to search; {advice}")
        everything, margin = np.concatenate([world.obstacles, world.free]), (REACH_PIXELS + 2) * (1 + 1j)
        self._corner = complex(everything.real.min(), everything.imag.min()) - margin * self.pixel
        size = (complex(everything.real.max(), everything.imag.max()) - self._corner) / self.pixel + margin
        self._width = int(size.real)
        self._starts = np.unique(self._pixels_of(world.free))
        if size.real * size.imag > MAX_PIXELS or len(self._starts) > MAX_PLACES:
            raise GridfuseError(
                f"{world.name}: is too large to search: the limits are {MAX_PLACES * self.pixel**2:,.0f} m² of free "
                f"space within {MAX_PIXELS * self.pixel**2:,.0f} m²; {advice}"
            )
        self._image, hit = np.zeros(int(size.imag) * self._width, np.uint8), np.unique(self._pixels_of(world.obstacles))
        for value, up, right in BLUR:
            self._image[hit + (up * self._width + right)] = value

    def _pixels_of(self, places: Places) -> np.ndarray:
        pixels = (places - self._corner) / self.pixel
        return np.asarray(pixels.imag.astype(np.int64) * self._width + pixels.real.astype(np.int64))

    def candidates(self, ends: Places, count: int) -> list[Placement]:
        """The best first, and no two alike."""
        ends = ends[np.abs(ends) < REACH_PIXELS * self.pixel] / self.pixel
        ends = ends[spread_out(ends, 1.0, BEAMS)]
        if not len(ends):
            return []
        yaws = np.arange(HEADINGS) * (math.tau / HEADINGS)
        turned = np.exp(1j * yaws)[:, None] * ends
        offsets = (np.rint(turned.imag) * self._width + np.rint(turned.real)).astype(np.int64)
        scores, headings = kernels.best_headings(self._image, self._starts, offsets)
        best = np.argsort(-scores, kind="stable")[:_BEST]
        rows, columns = np.divmod(self._starts[best], self._width)
        places, yaws = self._corner + (columns + 0.5 + 1j * (rows + 0.5)) * self.pixel, yaws[headings[best].astype(int)]
        found: list[Placement] = []
        while len(places) and len(found) < count:
            found.append(Placement(complex(places[0]), float(yaws[0])))
            other = (np.abs(places - places[0]) > APART_PIXELS * self.pixel) | (np.cos(yaws - yaws[0]) < 0.9)
            places, yaws = places[other], yaws[other]
        return found
