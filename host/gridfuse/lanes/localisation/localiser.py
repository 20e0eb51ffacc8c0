"""A hypothesis for each lane that the vehicle could be in, and one that follows the GPS alone."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass

import numpy as np

from ..graph import LaneMap
from . import evidence
from .detector import Sighting
from .hypothesis import PLACE, YAW, Accuracy, Hypothesis
from .icp import POINT_LENGTH, Icp
from .lines import Lines, is_marked, lanes_beside
from .top_view import Floats

_MOST_HYPOTHESES, _FLOOR = 6, -60.0
"""No weight falls below the floor, so that a wrong lane can always be left."""
_SAME_LANE, _VAGUE = 0.8, 0.45
_LEAST_PAINT, _FIRST_PAINT, _AMPLE_PAINT = 1.5, 2.5, 8.0
"""Metres of it: to correct a hypothesis, to start one, and to trust the edges beside it."""
_FETCHED, _REFETCH, _VIEW_MIDDLE, _VIEW_RADIUS = 80.0, 20.0, 16.0, 18.0
_TRUST, _WORST, _FRESH_M = 0.2, -1.0, 3.0
"""A picture's metres of paint are not independent, nor are pictures taken close together."""
_CAUTION = 2.0
"""Softens the reported odds, since a lorry or a worn line misleads for many frames in a row."""
_HALF_LANE, _IN_LANE, _ON_LANE = 1.5, 0.6, 2.0
"""Vehicles mostly keep near the middle of a lane that runs their way: metres, and a logarithm of the odds."""
_DISTRUST_PER_M, _MOST_DISTRUST = 0.2, 8.0
"""The longer no paint has fitted, the likelier that the map's is not there, and the more a new lane must prove."""
_HEADING_ERROR, _ASTRAY, _GUESSING_S = 0.1, 30.0, 1.0


@dataclass(frozen=True, eq=False)
class Estimate:
    x: float
    y: float
    yaw: float
    covariance: Floats
    """Of x, y and yaw. It covers every hypothesis, so a lane in doubt shows as metres."""
    lane: str | None
    offset: float | None
    """To the left of the lane's centre."""
    lane_probability: float
    """That the vehicle is within half a lane of the estimate, sideways."""
    paint: float
    """Metres of it that were matched in this picture."""

    @property
    def lateral_sigma(self) -> float:
        left = np.array([-math.sin(self.yaw), math.cos(self.yaw)])
        return math.sqrt(left @ self.covariance[PLACE, PLACE] @ left)


class LaneLocaliser:
    """For each frame: `move`, then `take_gps` and `take_sighting` where there is one, then `estimate`."""

    def __init__(self, lanes: LaneMap, place: complex, yaw: float, accuracy: Accuracy | None = None) -> None:
        """`place` is the first GPS fix, as x + iy in the map."""
        self._map, self._accuracy = lanes, accuracy or Accuracy()
        self._fresh = self._seconds = self._distrust = 0.0
        self._paint: dict[Hypothesis, float] = {}
        self._guesses: list[Hypothesis] = []
        self._fetch(place)
        self._start(place, yaw)

    def move(self, step: complex, turned: float, seconds: float, by_gps: bool = False) -> None:
        """Odometry: `step` is forward + i left, in the vehicle's frame before it. `by_gps` if it is from the fixes."""
        for each in self._all:
            each.move(step, turned, seconds, self._accuracy, by_gps)
        self._fresh, self._seconds = self._fresh + abs(step) + 0.2 * seconds, self._seconds + seconds
        self._paint, self._guesses = {}, []
        adrift = self._best is self._by_gps or self._best.across > _HALF_LANE
        self._distrust = min(self._distrust + _DISTRUST_PER_M * abs(step), _MOST_DISTRUST) if adrift else 0.0

    def take_gps(self, place: complex, heading: float | None = None) -> None:
        if abs(place - self._by_gps.on_map) > _ASTRAY + 5 * self._accuracy.gps:
            self._start(place, self._by_gps.mean[YAW] if heading is None else heading)
            return
        for each in self._all:
            each.take_gps(place, self._accuracy)
            if heading is not None:
                each.take_heading(heading, _HEADING_ERROR)

    def take_sighting(self, sighting: Sighting, taken_at: tuple[complex, float] | None = None) -> None:
        """`taken_at` is the step and the turn to where the vehicle was for the picture, if that is not here."""
        if taken_at is None:
            self._see(sighting)
            return
        step, turned = taken_at
        for each in self._all:
            each.slide(step, turned)
        self._see(sighting)
        for each in self._all + self._guesses:
            each.slide(-step * cmath.rect(1, -turned), -turned)

    def _see(self, sighting: Sighting) -> None:
        icp = Icp(sighting)
        if len(icp.lengths) * POINT_LENGTH < _LEAST_PAINT:
            self._guess_by_edges(sighting)
            return
        trust, self._fresh = _TRUST * min(self._fresh / _FRESH_M, 1), 0.0
        lines = self._lines_ahead(self._best)
        vague = [each for each in self._all if each is self._by_gps or each.across > _VAGUE]
        sharp = [each for each in self._all if each not in vague]
        for each in sharp:
            self._match(each, icp, sighting, lines, trust)
        for parent in vague:
            for seed in icp.seeds(lines.paint.seen_from(parent.on_map, parent.turn), parent.doubt):
                place = parent.on_map + 1j * seed[1] * parent.turn
                if not any(_aside(each, place) < _SAME_LANE and each.weight > parent.weight + 3 for each in sharp):
                    self._match(child := parent.copy(), icp, sighting, lines, trust, seed)
                    if self._paint.get(child, 0) >= _FIRST_PAINT:
                        child.weight -= self._distrust
                        self._all.append(child)
        self._prune()
        self._guess_by_edges(sighting)

    def _guess_by_edges(self, sighting: Sighting) -> None:
        """Bridges the gap until a dash shows, at the start and where markings resume.

        Parked cars make edges too, so a guess is not carried on. Where paint has fitted before, fainter edges will do.
        """
        parent = self._best
        starting = self._seconds <= _GUESSING_S and parent.across >= _HALF_LANE
        if (parent is self._by_gps and not starting) or any(each.across < _VAGUE for each in self._all):
            return
        samples = self._lines_ahead(parent).samples
        for offset, lane in lanes_beside(self._nearby, parent.on_map, parent.turn, min(3 * parent.across, 16)):
            child = parent.copy()
            child.take_alignment(np.diag([0, _IN_LANE**-2, 0]), np.array([0, -offset / _IN_LANE**2, 0]))
            fit = _TRUST * evidence.of_edges(sighting, samples.seen_from(child.on_map, child.turn))
            gain = fit - (offset / parent.across) ** 2 / 2 - math.log(parent.across / _IN_LANE) + _ON_LANE
            if is_marked(lane) and fit > (1 if starting else 0) and gain > 0:
                child.weight += gain
                self._guesses.append(child)

    def estimate(self) -> Estimate:
        every = self._all + self._guesses
        best, covariance, within = max(every, key=lambda each: each.weight), np.zeros((3, 3)), 0.0
        weights = np.exp([(each.weight - best.weight) / _CAUTION for each in every])
        self._follow(best.on_map)
        offset, lane = next(iter(lanes_beside(self._nearby, best.on_map, best.turn, 0.5)), (None, None))
        half = lane.width / 2 if lane else _HALF_LANE
        for share, each in zip(weights / weights.sum(), every, strict=True):
            apart = each.mean[:3] - best.mean[:3]
            covariance += share * (each.covariance[:3, :3] + np.outer(apart, apart))
            aside, spread = _aside(best, each.on_map), math.sqrt(2) * each.across
            within += share * (math.erf((half - aside) / spread) + math.erf((half + aside) / spread)) / 2
        x, y = best.mean[PLACE].tolist()
        name, paint = lane.id if lane else None, self._paint.get(best, 0.0)
        return Estimate(x, y, cmath.phase(best.turn), covariance, name, offset, within, paint)

    @property
    def _best(self) -> Hypothesis:
        return max(self._all, key=lambda each: each.weight)

    def _start(self, place: complex, yaw: float) -> None:
        self._by_gps = Hypothesis.at(place, yaw, self._accuracy)
        self._by_gps.take_gps(place, self._accuracy)
        self._all, self._fresh, self._seconds = [self._by_gps], _FRESH_M, 0.0
        self._paint, self._guesses = {}, []

    def _fetch(self, place: complex) -> None:
        self._centre, self._nearby = place, self._map.near(place.real, place.imag, _FETCHED)
        self._lines = Lines.of(self._nearby.markings)

    def _follow(self, place: complex) -> None:
        if abs(place - self._centre) > _REFETCH:
            self._fetch(place)

    def _lines_ahead(self, best: Hypothesis) -> Lines:
        self._follow(best.on_map)
        middle = best.on_map + _VIEW_MIDDLE * best.turn
        return Lines(*(pieces.around(middle, _VIEW_RADIUS + 10) for pieces in self._lines))

    def _match(
        self, each: Hypothesis, icp: Icp, sighting: Sighting, lines: Lines, trust: float, seed: Floats | None = None
    ) -> None:
        middle = sighting.view.foot + _VIEW_MIDDLE + (0 if seed is None else 1j * seed[1])
        paint, prior = lines.paint.seen_from(each.on_map, each.turn).around(middle, _VIEW_RADIUS), each.doubt
        if not len(paint.kinds):
            return
        alignment = icp.align(paint, prior, seed)
        matched = POINT_LENGTH * float(alignment.matches.sum())
        if matched >= _LEAST_PAINT:
            each.take_alignment(alignment.information, alignment.pull)
            self._paint[each] = matched
        if seed is not None:  # a child has only its share of where its parent might be
            each.weight -= float(alignment.shift[1:] @ np.linalg.solve(prior[1:, 1:], alignment.shift[1:])) / 2
            share = math.log(max(prior[1, 1] / _VAGUE**2, 1)) / 2
            on_lane = lanes_beside(self._nearby, each.on_map, each.turn, 0)
            each.weight += min(_ON_LANE - share, 0) if on_lane else -_ON_LANE - share
        samples = lines.samples.seen_from(each.on_map, each.turn)
        fit = evidence.of_paint(sighting, icp.lengths, alignment, samples)
        # Edges choose between lanes whose paint fits. Alone they prove little: parked cars and shadows make them too.
        fit += evidence.of_edges(sighting, samples) * min(matched / _AMPLE_PAINT, 1)
        each.weight += max(trust * fit, _WORST)

    def _prune(self) -> None:
        top, kept = self._best.weight, list[Hypothesis]()
        for each in sorted(self._all, key=lambda each: -each.weight):
            each.weight = max(each.weight - top, _FLOOR)
            peers = (other for other in kept if max(other.across, _VAGUE) > each.across / 1.5)
            if each is not self._by_gps and not any(_aside(other, each.on_map) < _SAME_LANE for other in peers):
                kept.append(each)
        self._all = [*kept[:_MOST_HYPOTHESES], self._by_gps]


def _aside(hypothesis: Hypothesis, place: complex) -> float:
    return abs(((place - hypothesis.on_map) / hypothesis.turn).imag)
