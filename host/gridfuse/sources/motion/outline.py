"""Obstacles seen from above, as points on walls and lone points, and how a later view is laid over them."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...ego_motion import heading_of
from ...planar import Places, position_of
from ...readings import Pose
from . import native

Floats = NDArray[np.float64]
Marks = NDArray[np.void]
MARK = np.dtype([("at", np.complex128), ("normal", np.complex128), ("trust", np.float64)])
"""A normal is of unit length on a wall, where it faces the scanner, and 0 elsewhere."""

PATCH = 3
"""Cells."""
NEIGHBOURS = (5, 10)
"""A short wall shows in few patches, a noisy one in more."""
STRAIGHTNESS = 0.9
"""(major − minor) / (major + minor) of the neighbours' variances, above which they are a piece of wall."""
CORNER, LONE = 0.4, 0.15
"""The trust in a point beside a wall, such as a door frame, and in any other, such as a leg. A wall's is 1."""
REACHES = np.array([6.0, 6.0, 3.0, 3.0, 1.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0])
"""In cells: the distance at which a point loses its pull, step by step."""
MIN_SUPPORT = 2.5
"""The summed trust of the points that must resist a motion, to fix it."""
FIRM_SUPPORT, FIRM_SHARE = 30.0, 0.15
"""The same, or its share of all, to overrule a good guess."""
MIN_SECTORS, MANY_LONE = 7, 80
"""Lone points fix a motion only if they are many, and spread over so many sectors of 15°: passers-by do not."""


class Placement(NamedTuple):
    """A rigid motion of the plane."""

    shift: complex
    yaw: float

    def of(self, places: Places) -> Places:
        return places * cmath.rect(1, self.yaw) + self.shift

    def then(self, step: Placement) -> Placement:
        return Placement(self.shift + step.shift * cmath.rect(1, self.yaw), self.yaw + step.yaw)

    def to(self, other: Placement) -> Placement:
        """The step that leads there."""
        turn = math.remainder(other.yaw - self.yaw, math.tau)
        return Placement((other.shift - self.shift) * cmath.rect(1, -self.yaw), turn)

    def times(self, factor: float) -> Placement:
        return Placement(self.shift * factor, self.yaw * factor)

    def size(self, lever: float) -> float:
        """A turn counts as the way that it moves a point `lever` metres off."""
        return abs(self.shift) + abs(self.yaw) * lever

    @property
    def array(self) -> Floats:
        return np.array([self.shift.real, self.shift.imag, self.yaw])


STILL = Placement(0j, 0.0)


def flat(pose: Pose) -> Placement:
    return Placement(position_of(pose), heading_of(pose))


class Fit(NamedTuple):
    placement: Placement
    share: float
    """Of the points that lie on the outline."""
    loose: Sequence[Floats] = ()
    """The directions of motion that those points leave open, as unit vectors of x, y and yaw × `lever`."""
    lever: float = 1.0

    @property
    def fixed(self) -> bool:
        return not self.loose


def thinned(places: Places, cell: float) -> NDArray[np.intp]:
    """The index of the first point in each cell."""
    return np.unique(_cells_of(places, cell), return_index=True)[1]


def _cells_of(places: Places, cell: float) -> Floats:
    return np.asarray(np.floor(places.real / cell) * 2**26 + np.floor(places.imag / cell))


class Outline:
    def __init__(self, marks: Marks, cell: float) -> None:
        self._marks, self._cell = marks, cell

    @property
    def places(self) -> Places:
        return self._marks["at"]

    @classmethod
    def of(cls, places: Places, cell: float) -> Outline:
        """`places` are as seen from the origin."""
        from scipy.spatial import cKDTree

        # Walls are told on the centres of larger patches, in which the noise of the ranges averages out.
        _, patch, counts = np.unique(_cells_of(places, PATCH * cell), return_inverse=True, return_counts=True)
        centres = np.asarray((np.bincount(patch, places.real) + 1j * np.bincount(patch, places.imag)) / counts, complex)
        ranks = range(1, min(NEIGHBOURS[-1], len(centres)) + 1)
        pairs = centres.view(np.float64).reshape(-1, 2)
        distances, neighbours = cKDTree(pairs, balanced_tree=False, compact_nodes=False).query(pairs, k=ranks)
        normals = np.zeros(len(centres), np.complex128)
        spacing = distances[:, :2].max(axis=1).clip(PATCH * cell * 0.7)
        for count in NEIGHBOURS:
            around = centres[neighbours[:, :count]]
            around -= around.mean(axis=1, keepdims=True)
            axis, spread = (around**2).sum(axis=1), (np.abs(around) ** 2).sum(axis=1)
            # Any two clumps lie on a line; a wall's patches follow each other evenly.
            along = np.exp(0.5j * np.angle(axis))
            even = np.diff(np.sort((around * along.conj()[:, None]).real)).max(axis=1, initial=0) < 2.2 * spacing
            normals = np.where(even & (np.abs(axis) > STRAIGHTNESS * spread), 1j * along, normals)
        by_wall = ((normals[neighbours] != 0) & (distances < 2 * PATCH * cell)).any(axis=1)
        trust = np.where(normals != 0, 1, np.where(by_wall, CORNER, LONE))
        normals = np.where((normals * centres.conj()).real > 0, -normals, normals)
        marks = np.empty(len(places), MARK)
        marks["at"], marks["normal"], marks["trust"] = places, normals[patch], trust[patch]
        return cls(marks, cell)

    @classmethod
    def joined(cls, parts: Sequence[tuple[Outline, Placement]]) -> Outline:
        """Where parts overlap the earliest counts, which keeps the drift small."""
        marks = np.concatenate([part._marks.view(np.float64) for part, _ in parts]).view(MARK)
        counts = [len(part._marks) for part, _ in parts]
        turns = np.repeat([cmath.rect(1, placement.yaw) for _, placement in parts], counts)
        marks["at"] = marks["at"] * turns + np.repeat([placement.shift for _, placement in parts], counts)
        marks["normal"] *= turns
        return cls(marks, parts[0][0]._cell)

    @cached_property
    def _indexed(self) -> tuple[Marks, NDArray[np.int32], float]:
        marks = self._marks.view(np.float64).copy().view(MARK)
        index = np.empty(native.BUCKETS + len(marks), np.int32)
        return marks[: native.call("gf_index", marks, len(marks), self._cell, index)], index, self._cell

    def share(self, places: Places, placement: Placement) -> float:
        """How much of the view lies on the outline. A near miss counts in part."""
        misses = np.empty(len(places), MARK)
        native.call("gf_misses", *self._indexed, places, len(places), placement.array, misses)
        return self._closeness(np.abs(misses["at"]), 1.0)

    def _closeness(self, distances: Floats, reach: float) -> float:
        return float((1 / (1 + np.square(np.square(distances / (reach * self._cell))))).sum()) / len(distances)

    def align(self, places: Places, guess: Placement, slack: float = math.inf) -> Fit:
        """Robust point-to-line ICP. A direction that the geometry leaves open keeps its guess.

        So does one in which no more points than a few passers-by have would move it by over `slack` metres.
        """
        lever = float(np.abs(places).sum()) / len(places)  # turns count as the distance that they move a typical point
        pose, misses = guess.array, np.empty(len(places), MARK)
        native.call("gf_align", *self._indexed, places, len(places), pose, misses, lever, REACHES, len(REACHES))
        distances = np.abs(misses["at"])
        on = distances < 2 * self._cell
        moved = (pose - guess.array) * (1, 1, lever)
        arms = places[on] * cmath.rect(1 / lever, pose[2])
        loose = _loose_directions(arms, misses["normal"][on], misses["trust"][on], moved / slack)
        for direction in loose:
            moved -= direction * (direction @ moved)
        placement = Placement(guess.shift + complex(moved[0], moved[1]), guess.yaw + float(moved[2]) / lever)
        return Fit(placement, self._closeness(distances, 1.5), loose, lever)


def _rows(arms: Places, normals: Places) -> Places:
    """How each point's miss changes with x, y and yaw."""
    moves = np.array([np.ones_like(arms), np.full_like(arms, 1j), 1j * arms])
    return np.where(normals == 0, moves, normals * (moves * normals.conj()).real)


def _loose_directions(arms: Places, normals: Places, trust: Floats, surprise: Floats) -> list[Floats]:
    """Those combinations of x, y and yaw that slide the points along their walls. `surprise` is in slacks."""
    lone = trust == LONE
    rows = _rows(arms[~lone], normals[~lone])
    directions = np.linalg.eigh(((rows * trust[~lone]).conj() @ rows.T).real)[1].T
    supports = (np.abs(directions @ rows) > 0.3) @ trust[~lone]
    many = lone.sum() > min(MANY_LONE, len(lone) / 3)
    if many and len(np.unique(np.angle(arms[lone]) // (np.pi / 12))) >= MIN_SECTORS:
        supports += max(MIN_SUPPORT, LONE * lone.sum())
    few = supports < min(FIRM_SUPPORT, FIRM_SHARE * trust.sum())
    return list(directions[(supports < MIN_SUPPORT) | (few & (np.abs(directions @ surprise) > 1))])
