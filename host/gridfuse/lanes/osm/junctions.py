"""The lanes, lines and kerbs that join the roads at a node."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..graph import Lane, Marking, MarkingType
from ..polylines import Points
from .forks import part_narrowly
from .roads import Arm, as_points
from .turns import Turn

_SHARES = np.linspace(0, 1, 9)
_BEZIER = np.array([math.comb(3, k) * _SHARES**k * (1 - _SHARES) ** (3 - k) for k in range(4)], complex)
Paint = dict[frozenset[tuple[Arm, int]], Marking]
"""By the boundaries that it joins, so that a shared line is there once."""


def join(arms: Sequence[Arm], turns: Sequence[Turn]) -> tuple[list[Lane], list[Marking]]:
    around = sorted(arms, key=lambda arm: arm.bearing)
    next_left = dict(zip(around, around[1:] + around[:1], strict=True))
    main = _main_road(arms)
    paint: Paint = {}
    lanes = [lane for turn in turns for lane in _lanes(turn, {turn.source, turn.target} == main, next_left, paint)]
    kerbs = []
    next_right = {other: arm for arm, other in next_left.items()}
    for arm, other in next_left.items():
        # No kerb crosses the nose of a fork, or rounds the back of one.
        if len(arms) == 2 or (cmath.phase(other.outward / arm.outward) - 0.5) % math.tau < math.pi + 0.5:
            arm, other = _outermost(arm, next_right[arm], True), _outermost(other, next_left[other], False)
            kerbs.append(Marking(_curve(arm, arm.edge(on_left=True), other, other.edge(on_left=False)), "edge"))
            start, end = arm.outer(on_left=True), other.outer(on_left=False)
            if (kind := arm.road.section.markings[start]) == other.road.section.markings[end]:
                line = _curve(arm, arm.boundary(start), other, other.boundary(end))
                paint[frozenset([(arm, start), (other, end)])] = Marking(line, kind)
    return lanes, [marking for marking in paint.values() if marking.type not in ("edge", "none")] + kerbs


def _outermost(arm: Arm, beside: Arm, on_left: bool) -> Arm:
    """A ramp may still lie wholly on the road beside it, whose side is then the outer one."""
    covered = arm.outer(on_left) + 1 in arm.hidden and part_narrowly(arm, beside)
    return beside if covered else arm


def _main_road(arms: Sequence[Arm]) -> set[Arm]:
    """The two arms whose paint goes on through the node, since all others are lesser roads."""
    ranked = sorted(arms, key=lambda arm: -arm.road.section.rank)
    return set(ranked[:2]) if len(arms) == 2 or ranked[1].road.section.rank > ranked[2].road.section.rank else set()


def _lanes(turn: Turn, on_main_road: bool, next_left: dict[Arm, Arm], paint: Paint) -> Iterator[Lane]:
    source, target = turn.source, turn.target
    ends = {
        (a, b): (source.road.lane_id(-source.leaving_way, a), target.road.lane_id(target.leaving_way, b))
        for a, b in turn.pairs
    }
    names = {pair: ">".join(both) for pair, both in ends.items()}
    # Where lanes split or merge, paint follows the shift that most of them have, and the first of those.
    shifts = [b - a for a, b in turn.pairs]
    usual = max(shifts, key=shifts.count, default=0)
    for a, b in turn.pairs:
        before, after = source.arriving[a], target.leaving[b]
        lines = []
        sides: list[MarkingType] = []
        for start, end, no_side_road in (
            (before.left, after.left, next_left[target] is source),
            (before.right, after.right, next_left[source] is target),
        ):
            lines.append(_curve(source, source.boundary(start), target, target.boundary(end)))
            kinds = source.road.section.markings, target.road.section.markings
            outer = start in (0, len(kinds[0]) - 1) or end in (0, len(kinds[1]) - 1)
            goes_on = on_main_road and b - a == usual and (no_side_road or not outer)
            sides.append(kinds[0][start] if goes_on and kinds[0][start] == kinds[1][end] else "none")
            if sides[-1] != "none":
                paint[frozenset([(source, start), (target, end)])] = Marking(lines[-1], sides[-1])
        yield Lane(
            names[a, b],
            (lines[0] + lines[1]) / 2,
            lines[0],
            lines[1],
            predecessors=ends[a, b][:1],
            successors=ends[a, b][1:],
            left_neighbour=names.get((a - 1, b - 1)),
            right_neighbour=names.get((a + 1, b + 1)),
            may_change_left=on_main_road and before.may_change_left,
            may_change_right=on_main_road and before.may_change_right,
            left_marking=sides[0],
            right_marking=sides[1],
            kind=after.kind,
            junction=len(next_left) > 2,
            speed_limit=target.road.section.speed_limits[target.leaving_way],
        )


def _curve(source: Arm, start: complex, target: Arm, end: complex) -> Points:
    """Leaves and arrives along the roads. Between symmetric ends it is close to a circle's arc."""
    bend = cmath.phase(-target.outward / source.outward)
    handle = abs(end - start) / (3 * math.cos(bend / 4) ** 2)
    return as_points(np.array([start, start - source.outward * handle, end - target.outward * handle, end]) @ _BEZIER)
