"""The vector map of an Argoverse 2 log or scenario."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gridfuse_codegen.documents import parse_json
from gridfuse_codegen.errors import GridfuseError

from .coordinates import line_of, reading
from .graph import Lane, LaneKind, LaneMap, MarkingType, linked, markings_of
from .polylines import between, points_at, stations

_MARKINGS: dict[str, MarkingType] = {
    "DASHED": "dashed",
    "DOUBLE_DASH": "dashed",
    "SOLID": "solid",
    "DOUBLE_SOLID": "double",
    "DASH_SOLID": "double",
    "SOLID_DASH": "double",
}
_KINDS: dict[str, LaneKind] = {"BIKE": "bicycle", "BUS": "bus"}


def read_argoverse(archive: bytes | Mapping[str, Any], name: str = "Argoverse 2 map") -> LaneMap:
    """From the JSON file's bytes, or what they parse to. `name` is for messages."""
    with reading(name):
        segments = (parse_json(archive) if isinstance(archive, bytes) else archive)["lane_segments"].items()
    lanes = {}
    for key, segment in segments:
        with reading(f"{name}: lane segment {key}"):
            lane = _lane(segment)
        lanes[lane.id] = lane
    if not lanes:
        raise GridfuseError(f"{name} has no lane segment")
    beside = [
        replace(
            lane,
            left_neighbour=_if_same_way(lane, lanes.get(lane.left_neighbour or "")),
            right_neighbour=_if_same_way(lane, lanes.get(lane.right_neighbour or "")),
        )
        for lane in lanes.values()
    ]
    return LaneMap(linked(beside), markings_of(beside))


def _lane(segment: Mapping[str, Any]) -> Lane:
    sides = ("left", "right")
    left, right = (line_of([(at["x"], at["y"]) for at in segment[f"{side}_lane_boundary"]]) for side in sides)
    left_paint, right_paint = (
        _MARKINGS.get(segment[f"{side}_lane_mark_type"].upper().rpartition("_")[0]) for side in sides
    )
    # The two boundaries' points do not pair up, even where they are as many.
    shares = np.linspace(0, 1, max(10, len(left), len(right)))
    return Lane(
        _name(segment["id"]),
        between(*(points_at(line, shares * stations(line)[-1]) for line in (left, right))),
        left,
        right,
        successors=tuple(map(_name, segment["successors"])),
        predecessors=tuple(map(_name, segment["predecessors"])),
        left_neighbour=_name(segment["left_neighbor_id"]),
        right_neighbour=_name(segment["right_neighbor_id"]),
        may_change_left=left_paint in (None, "dashed"),
        may_change_right=right_paint in (None, "dashed"),
        left_marking=left_paint or "none",
        right_marking=right_paint or "none",
        kind=_KINDS.get(segment["lane_type"], "vehicle"),
        junction=bool(segment["is_intersection"]),
    )


def _name(number: float | None) -> str:
    """Some tools write an id as 12.0."""
    return "" if number is None else str(int(number))


def _if_same_way(lane: Lane, other: Lane | None) -> str | None:
    """Argoverse calls oncoming lanes neighbours too."""
    if other is None:
        return None
    return other.id if (lane.centre[-1] - lane.centre[0]) @ (other.centre[-1] - other.centre[0]) > 0 else None
