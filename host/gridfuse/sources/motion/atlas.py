"""The key views of a recording, tied to each other along the way and wherever the way returns."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...planar import Places
from .outline import STILL, Fit, Outline, thinned
from .pose_graph import Key, Link, link_of, relax
from .search import PIXEL, searched

RECENT = 30
"""Keys that a scan is laid over."""
AROUND = 15
"""Keys on each side of an old one that a revisit is laid over."""
MAX_POINTS = 1_000_000
"""Of the settled keys, at 40 bytes each."""
STEP_ERROR, REVISIT_ERROR = 0.01, 0.03
"""Metres, of one link."""
WHEEL_ERROR = 0.1
"""The share of a step that is added where the walls leave a direction to the odometry."""
NEAR = 4.0
"""Metres within which an old key may have seen the same walls."""
DRIFT, TURN_DRIFT = 0.02, math.radians(0.1)
"""The most that matching is expected to stray in a metre."""
STRAYING = (1, 3, 10, 10)
"""How many metres of matching a metre counts for, by the number of directions that were left open."""
MAX_SEARCH, MAX_TURN = 6.0, math.radians(20)
SURE_WAY = 20.0
"""Metres of matching after which a revisit is searched for, and must have no rival."""
MIN_SHARE, MIN_SCORE, MAX_RIVAL = 0.55, 0.45, 0.88
SLACK = 0.1
"""Metres by which a revisit may disagree before the keys are moved at once."""


class Atlas:
    def __init__(self, first: Key) -> None:
        self.keys = [first]
        self.settled = 1
        """So many of the first keys no longer move."""
        self._links: list[Link] = []
        self._strained = False
        self._places = np.array([first.placement.shift])
        self._travelled = np.zeros(1)
        self._ways = np.zeros(1)
        """For each key, the metres of matching between it and the newest, by the shortest known chain of links."""

    @property
    def free(self) -> int:
        return len(self.keys) - self.settled

    def recent(self) -> Outline:
        return _joined(self.keys[-RECENT:])

    def add(self, key: Key, fit: Fit) -> None:
        metres = self.keys[-1].placement.to(fit.placement).size(lever=1.0)
        link = link_of(self.keys[-1], key, fit, STEP_ERROR, STEP_ERROR + WHEEL_ERROR * metres, revisit=False)
        metres *= STRAYING[len(fit.loose)]
        self.keys.append(key)
        self._links.append(link)
        self._places = np.append(self._places, key.placement.shift)
        self._travelled = np.append(self._travelled, self._travelled[-1] + metres)
        self._ways = np.append(self._ways + metres, 0.0)

    def revisited(self, places: Places) -> list[Key]:
        """Ties the newest key, whose view `places` is, to older ones that saw the same, and returns those."""
        key, tied = self.keys[-1], []
        for number in self._candidates():
            if (fit := self._fit_at(number, places)) is None:
                continue
            tied.append(self.keys[number])
            self._links.append(link_of(tied[-1], key, fit, REVISIT_ERROR, math.inf, revisit=True))
            self._strained = key.seen_before = True
            if fit.fixed:
                self._ways = np.minimum(self._ways, np.abs(self._travelled - self._travelled[number]))
            if key.placement.to(fit.placement).size(fit.lever) > SLACK:
                self.relax()
        return tied

    def _candidates(self) -> set[int]:
        """The nearest keys of two earlier passes: the first, and the one that is most loosely tied to this."""
        old = slice(max(len(self.keys) - RECENT - AROUND, 0))
        distances = np.abs(self._places[old] - self._places[-1])
        near = np.flatnonzero(distances < NEAR + np.minimum(DRIFT * self._ways[old], MAX_SEARCH))
        if not len(near):
            return set()
        passes = np.split(near, np.flatnonzero(np.diff(near) > AROUND) + 1)
        nearest = [int(numbers[distances[numbers].argmin()]) for numbers in passes]
        return {nearest[0], max(nearest, key=self._ways.__getitem__)}

    def _fit_at(self, number: int, places: Places) -> Fit | None:
        around = range(max(number - AROUND, 0), number + AROUND + 1)
        outline = _joined([self.keys[other] for other in around])
        guess, way, doubtful = self.keys[-1].placement, float(self._ways[number]), False
        if way > SURE_WAY:
            # One view is too easily mistaken for another place's, so the last several are searched for.
            wide = guess.to(STILL).of(_joined(self.keys[-AROUND::2]).places)
            metres, turn = min(0.6 + DRIFT * way, MAX_SEARCH), min(TURN_DRIFT * way, MAX_TURN)
            found = searched(outline.places, wide[thinned(wide, 2 * PIXEL)], guess, metres, turn)
            if found.score < MIN_SCORE:
                return None
            doubtful = found.rival > MAX_RIVAL * found.score
            guess = guess if doubtful else found.placement
        fit = outline.align(places, guess)
        # A corridor has rivals all along it, and still tells how far its walls are.
        return None if fit.share < MIN_SHARE or (doubtful and fit.fixed) else fit

    def relax(self) -> None:
        if self._strained:
            relax(self.keys[self.settled :], self._links)
            self._note_places()
        self._strained = False

    def settle(self, count: int, as_recorded: bool) -> None:
        """Pins the first `count` keys that were free: where they are, or else where the recording puts them."""
        first, self.settled = self.settled, self.settled + count
        if as_recorded:
            last = self.keys[self.settled - 1]
            for key in self.keys[self.settled :]:
                key.placement = last.own.then(last.placement.to(key.placement))
            for key in self.keys[first : self.settled]:
                key.placement = key.own
        free = set(self.keys[self.settled :])
        self._links = [link for link in self._links if link.end in free]
        self._forget()
        self._note_places()

    def _forget(self) -> None:
        """Keys of places that were known already go first, then the furthest."""
        old = self.keys[: max(self.settled - RECENT, 0)]
        here = self.keys[-1].placement.shift
        order = sorted(range(len(old)), key=lambda n: (old[n].seen_before, abs(old[n].placement.shift - here)))
        gone = np.array(order, int)[np.cumsum([len(old[n].outline.places) for n in order]) > MAX_POINTS]
        self.keys = [self.keys[number] for number in np.delete(np.arange(len(self.keys)), gone)]
        self._travelled, self._ways = np.delete(self._travelled, gone), np.delete(self._ways, gone)
        self.settled -= len(gone)

    def _note_places(self) -> None:
        self._places = np.array([key.placement.shift for key in self.keys])


def _joined(keys: Sequence[Key]) -> Outline:
    return Outline.joined([(key.outline, key.placement) for key in keys])
