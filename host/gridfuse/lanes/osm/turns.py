"""Which lane leads to which at a node."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .extract import Restriction
from .overrides import Move, OverrideError
from .roads import Arm

_STRAIGHT, _HAIRPIN = math.radians(40), math.radians(150)
Pairs = Sequence[tuple[int, int]]


class Turn(NamedTuple):
    source: Arm
    target: Arm
    angle: float
    """To the left."""
    pairs: list[tuple[int, int]]
    """Arriving and leaving lanes, counted from 0 on their driver's left."""

    @property
    def move(self) -> Move:
        return self.source.road.way, -self.source.leaving_way, self.target.road.way, self.target.leaving_way


def turns_at(arms: Sequence[Arm], restrictions: Sequence[Restriction], given: Mapping[Move, Pairs]) -> list[Turn]:
    """`given` has the lanes that the override file pairs from one way to another, counted from 1."""
    bearings = {arm: arm.bearing for arm in arms}
    turns, stated, served = [], [], []
    for source in (arm for arm in arms if arm.arriving):
        rules = [rule for rule in restrictions if rule.source == source.road.way]
        only = {rule.target for rule in rules if rule.only} & {arm.road.way for arm in arms}
        banned = {rule.target for rule in rules if not rule.only and rule.target != rule.source}
        exits = []
        for target in (arm for arm in arms if arm.leaving and arm is not source):
            way = target.road.way
            turn = Turn(source, target, math.remainder(bearings[target] - bearings[source] - math.pi, math.tau), [])
            if turn.move in given:
                stated.append(_as_given(turn, given[turn.move]))
            elif way in only or not (only or way in banned or (abs(turn.angle) > _HAIRPIN and len(arms) > 2)):
                exits.append(turn)
        exits.sort(key=lambda turn: -turn.angle)
        turns += exits
        served += _lanes_for(exits, [turn for turn in stated if turn.source is source and turn.pairs])
    for turn, lanes in zip(turns, served, strict=True):
        rivals = [other for other in turns if other.target is turn.target and other is not turn]
        shift, last = _shift(turn, lanes, rivals), len(turn.target.leaving) - 1
        turn.pairs.extend((lane, min(max(place + shift, 0), last)) for place, lane in enumerate(lanes))
    for target in arms:
        _feed_new_lanes([turn for turn in turns if turn.target is target and turn.pairs], stated)
    return turns + stated


def _as_given(turn: Turn, pairs: Pairs) -> Turn:
    arriving, leaving = len(turn.source.arriving), len(turn.target.leaving)
    for source, target in dict.fromkeys(pairs):
        if source > arriving or target > leaving:
            raise OverrideError(
                f"the turn from {turn.source.road.way} to {turn.target.road.way} has lanes [{source}, {target}], "
                f"but {arriving} arrive and {leaving} leave; from_direction and to_direction choose among several turns"
            )
        turn.pairs.append((source - 1, target - 1))
    return turn


def _lanes_for(exits: Sequence[Turn], stated: Sequence[Turn]) -> list[list[int]]:
    """For one arm's exits from left to right, the arriving lanes that take each."""
    if not exits:
        return []
    slots = exits[0].source.arriving
    every = range(len(slots))
    straightest = min(exits, key=lambda turn: abs(turn.angle))
    ahead = [turn for turn in exits if abs(turn.angle) < _STRAIGHT]
    through = max(ahead, key=lambda turn: (turn.target.road.section.rank, -abs(turn.angle)), default=None)
    sides = [
        "through" if turn is through else "left" if turn.angle > (through.angle if through else 0) else "right"
        for turn in exits
    ]
    roads = {side for side, turn in zip(sides, exits, strict=True) if turn.target.road.section.rank > 1} or set(sides)
    capacities = [len(turn.target.leaving) for turn in exits]
    if any(slot.turns - {"", "none"} for slot in slots):
        # An arrow for a side without a road is meant for a later junction.
        arrows = [{_side(word) if _side(word) in roads else "through" for word in slot.turns} for slot in slots]
        served = [[lane for lane in every if side in arrows[lane]] for side in sides]
    elif sum(capacities) == len(slots) and len(ahead) == len(exits):
        served = [list(range(sum(capacities[:k]), sum(capacities[: k + 1]))) for k in range(len(exits))]
    else:
        served = [list(every) if side == "through" else [] for side in sides]
    taken = {lane for turn in stated for lane, _ in turn.pairs}
    for lanes, side in zip(served, sides, strict=True):
        if not lanes:
            lanes += every if side == "through" else [0 if side == "left" else len(slots) - 1]
        taken.update(lanes)
    for lane in set(every) - taken:
        nearer = 0 if 2 * lane < len(slots) else -1
        served[exits.index(straightest) if through else nearer].append(lane)
    return [sorted(lanes) for lanes in served]


def _side(arrow: str) -> str:
    if arrow.startswith("merge"):
        return "through"
    return "left" if arrow.endswith("left") else "right" if arrow.endswith("right") else "through"


def _shift(turn: Turn, lanes: Sequence[int], rivals: Sequence[Turn]) -> int:
    """The leaving lane that the leftmost of these lanes leads to."""
    leaving, arriving = turn.target.leaving, [turn.source.arriving[lane] for lane in lanes]
    spare = len(leaving) - len(lanes)
    merging = [other.angle for other in rivals if abs(other.angle) < _STRAIGHT]
    if abs(turn.angle) >= _STRAIGHT:
        return 0 if turn.angle > 0 else spare
    if merging:
        return 0 if turn.angle > max(merging) else spare
    wider = leaving if spare > 0 else arriving
    if wider[0].turns <= {"left", "slight_left", "sharp_left", "merge_to_right"}:
        return 1 if spare > 0 else max(spare, -1)
    if wider[-1].turns <= {"right", "slight_right", "sharp_right", "merge_to_left"}:
        return 0
    start = turn.source.boundary(arriving[0].left)
    heading = turn.target.outward - turn.source.outward or 1
    gap = ((turn.target.boundary(leaving[0].left) - start) / heading * abs(heading)).imag
    width = abs(turn.source.boundary(arriving[0].right) - start)
    # Between ways drawn along their middles it is a tie: lanes come and go on the kerb's side.
    nearest = round(gap / width + (0.25 if turn.source.road.section.keep_left else -0.25))
    return min(max(nearest, min(spare, 0)), max(spare, 0))


def _feed_new_lanes(turns: Sequence[Turn], stated: Sequence[Turn]) -> None:
    """A leaving lane that nothing leads to branches off the lane that leads nearest to it."""
    if not turns:
        return
    links = [(turn, *pair) for turn in turns for pair in turn.pairs]
    fed = {lane for turn in (*turns, *stated) if turn.target is turns[0].target for _, lane in turn.pairs}
    for lane in set(range(len(turns[0].target.leaving))) - fed:
        turn, source, _ = min(links, key=lambda link: (abs(link[2] - lane), abs(link[0].angle)))
        turn.pairs.append((source, lane))
