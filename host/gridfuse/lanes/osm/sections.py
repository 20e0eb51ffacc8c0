"""What a road's tags say of its cross-section. A tag that cannot be understood counts as absent."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..graph import LaneKind, MarkingType
from ..units import metres_of, speed_of
from .overrides import MAX_LANES, OverrideError, WayOverride

Tags = Mapping[str, str]
FORWARD, BACKWARD = 1, -1
SHOULDER = 0.5
"""Metres from a painted outer line to the road's edge."""


class RoadClass(NamedTuple):
    rank: int
    lane_width: float


_MAIN = {
    "motorway": RoadClass(12, 3.75),
    "trunk": RoadClass(10, 3.5),
    "primary": RoadClass(8, 3.5),
    "secondary": RoadClass(6, 3.25),
    "tertiary": RoadClass(4, 3.25),
}
ROAD_CLASSES = (
    _MAIN
    | {f"{name}_link": RoadClass(main.rank - 1, main.lane_width) for name, main in _MAIN.items()}
    | dict.fromkeys(("unclassified", "residential", "road", "busway"), RoadClass(2, 3.0))
    | dict.fromkeys(("living_street", "service"), RoadClass(1, 3.0))
)
_DIVIDERS: dict[str, MarkingType] = {"dashed_line": "dashed", "solid_line": "solid", "double_solid_line": "double"}


class Slot(NamedTuple):
    """A lane of the section."""

    left: int
    right: int
    """The numbers of its boundaries, on its driver's left and right."""
    turns: frozenset[str]
    may_change_left: bool
    may_change_right: bool
    kind: LaneKind


class Section(NamedTuple):
    offsets: list[float]
    """Of the boundaries from left to right, looking along the way: metres to the left of its line."""
    markings: list[MarkingType]
    slots: dict[int, list[Slot]]
    """For each direction, from its driver's left."""
    speed_limits: dict[int, float | None]
    rank: int
    keep_left: bool
    layer: float


def section_of(tags: Tags, override: WayOverride, driving_side: str) -> Section | None:
    """None for a road that an override leaves without lanes."""
    road, keep_left = ROAD_CLASSES[tags["highway"]], tags.get("driving_side", driving_side) == "left"
    forward, backward, middle = _counts(tags, road)
    shared = not forward and not backward
    if override.lanes_forward is not None or override.lanes_backward is not None:
        forward = (forward or shared) if override.lanes_forward is None else override.lanes_forward
        backward = (backward or shared) if override.lanes_backward is None else override.lanes_backward
        if not forward and not backward:
            return None
        shared, middle = False, middle if forward and backward else 0
    total = 1 if shared else forward + middle + backward
    starts = (
        {FORWARD: 0, BACKWARD: total} if keep_left else {FORWARD: total - forward - shared, BACKWARD: backward + shared}
    )
    counts, oneway = {FORWARD: forward + shared, BACKWARD: backward + shared}, not (shared or (forward and backward))

    across = (metres_of(tags.get("width", "")) or 0) / total
    widths = [override.lane_width or (across if 2.2 <= across <= 4.5 else road.lane_width)] * total
    slots: dict[int, list[Slot]] = {FORWARD: [], BACKWARD: []}
    for way, count in counts.items():
        listed = (_per_lane(tags, key, way, count, oneway) for key in ("turn", "change", "width", "bus", "psv"))
        for number, (turn, change, width, bus, psv) in enumerate(zip(*listed, strict=True)):
            left = starts[way] + way * number
            to_left, to_right = (
                change not in ("no", f"not_{a}", f"only_{b}") for a, b in pairwise(("left", "right", "left"))
            )
            kind: LaneKind = "bus" if "designated" in (bus, psv) or tags["highway"] == "busway" else "vehicle"
            slots[way].append(Slot(left, left + way, frozenset(turn.split(";")), to_left, to_right, kind))
            if not override.lane_width and 1.5 <= (metres := metres_of(width) or 0) <= 8:
                widths[min(left, left + way)] = metres

    markings = _markings(tags, road, slots, total)
    if override.markings is not None:
        if len(override.markings) != total + 1:
            raise OverrideError(
                f"way {override.id} has {total} lane(s), so `markings` needs {total + 1} entries, "
                f"not {len(override.markings)}; or set lanes_forward and lanes_backward too"
            )
        markings = list(override.markings)
        crossable = [marking in ("dashed", "none") for marking in markings]
        for way, own in slots.items():
            slots[way] = [
                s._replace(may_change_left=crossable[s.left], may_change_right=crossable[s.right]) for s in own
            ]

    from_left = [0.0, *accumulate(widths)]
    line = _placement(tags, slots, from_left, oneway) + override.shift
    speeds = {
        way: speed_of(tags.get(f"maxspeed:{name}", tags.get("maxspeed", "")))
        for way, name in ((FORWARD, "forward"), (BACKWARD, "backward"))
    }
    layer = float(tags["layer"]) if re.fullmatch(r"-?[0-9]", tags.get("layer", "")) else 0.0
    return Section([line - at for at in from_left], markings, slots, speeds, road.rank, keep_left, layer)


def _counts(tags: Tags, road: RoadClass) -> tuple[int, int, int]:
    """Lanes forward, backward and between them. None at all stands for one lane that both directions share."""
    total, forward, backward, middle = (
        _count(tags, f"lanes{end}") for end in ("", ":forward", ":backward", ":both_ways")
    )
    implied = tags["highway"].startswith("motorway") or tags.get("junction") in ("roundabout", "circular")
    oneway = tags.get("oneway", "yes" if implied else "no")
    if oneway in ("yes", "true", "1", "-1", "reverse"):
        count = total or _listed(tags, "turn:lanes") or (2 if tags["highway"] in ("motorway", "trunk") else 1)
        return (0, count, 0) if oneway in ("-1", "reverse") else (count, 0, 0)
    forward, backward = forward or _listed(tags, "turn:lanes:forward"), backward or _listed(tags, "turn:lanes:backward")
    if not forward and not backward and (total == 1 or (not total and road.rank == 1)):
        return 0, 0, 0
    rest = total - middle
    forward = forward or max(1, rest - backward if backward else (rest + 1) // 2)
    return forward, backward or max(1, rest - forward), middle


def _markings(tags: Tags, road: RoadClass, slots: Mapping[int, list[Slot]], total: int) -> list[MarkingType]:
    painted = tags.get("lane_markings", "yes" if road.rank > 2 or _count(tags, "lanes") > 1 else "no") != "no"
    if not painted:
        return ["none" if 0 < number < total else "edge" for number in range(total + 1)]
    centre: MarkingType = (
        "double" if total > 3 else "solid" if total > 2 or tags.get("overtaking") == "no" else "dashed"
    )
    markings = ["none" if tags.get("divider") == "no" else _DIVIDERS.get(tags.get("divider", ""), centre)] * (total + 1)
    for own in slots.values():
        for left, right in pairwise(own):
            crossings = left.may_change_right + right.may_change_left
            markings[left.right] = "dashed" if crossings == 2 else "double" if crossings else "solid"
    speed = speed_of(tags.get("maxspeed", "")) or 99
    in_town = speed < 15 or tags.get("sidewalk", "no") not in ("no", "none") or tags.get("lit") == "yes"
    markings[0] = markings[-1] = "solid" if road.rank > 8 or (road.rank > 4 and not in_town) else "edge"
    return markings


def _placement(tags: Tags, slots: Mapping[int, list[Slot]], from_left: list[float], oneway: bool) -> float:
    """How far from the leftmost boundary the way's line is drawn."""
    for way, key in ((FORWARD, "placement:forward"), (BACKWARD, "placement:backward")):
        given = tags.get(key, tags.get("placement", "") if oneway else "")
        found = re.fullmatch(r"(left|middle|right)_of:([1-9])", given)
        if found and int(found[2]) <= len(slots[way]):
            slot = slots[way][int(found[2]) - 1]
            share = {"left": 0, "middle": 0.5, "right": 1}[found[1]]
            return from_left[slot.left] * (1 - share) + from_left[slot.right] * share
    return from_left[-1] / 2


def _per_lane(tags: Tags, key: str, way: int, count: int, oneway: bool) -> list[str]:
    suffix = "forward" if way == FORWARD else "backward"
    values = (
        tags.get(f"{key}:lanes:{suffix}", tags.get(f"{key}:lanes", "") if oneway else "").replace(" ", "").split("|")
    )
    return values if len(values) == count else [""] * count


def _listed(tags: Tags, key: str) -> int:
    return min(tags[key].count("|") + 1, MAX_LANES) if key in tags else 0


def _count(tags: Tags, key: str) -> int:
    found = re.match(r"\s*([0-9]+)", tags.get(key, ""))
    return int(found[1]) if found and int(found[1]) <= MAX_LANES else 0
