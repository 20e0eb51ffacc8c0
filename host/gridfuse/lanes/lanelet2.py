"""A Lanelet2 map. libosmium would round its places to a centimetre, and refuse those given only in metres."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from .coordinates import MAX_COORDINATE, MAX_LINE_LENGTH, line_of, projected, reading
from .georeference import Georeference
from .graph import Lane, LaneKind, LaneMap, Marking, MarkingType, linked
from .polylines import Points, between, middle_of, side_of
from .units import speed_of

_PAINT: dict[str, MarkingType] = {
    "solid": "solid",
    "dashed": "dashed",
    "solid_solid": "double",
    "solid_dashed": "double",
    "dashed_solid": "double",
}
_EDGES = {"curbstone", "road_border", "guard_rail", "jersey_barrier"}
_KINDS: dict[str, LaneKind] = {"bus_lane": "bus", "bicycle_lane": "bicycle"}
_ROADS = {"road", "highway", "play_street", "exit"}
_YES = ("yes", "true", "1")


class _Line(NamedTuple):
    id: str
    nodes: list[str]
    points: Points
    marking: MarkingType
    to_left: bool
    to_right: bool
    """Whether it may be crossed that way, looking along it."""

    def reversed(self) -> _Line:
        return _Line(self.id, self.nodes[::-1], self.points[::-1], self.marking, self.to_right, self.to_left)

    @property
    def key(self) -> tuple[str, str]:
        return self.id, self.nodes[0]


def read_lanelet2(root: Element, name: str) -> LaneMap:
    georeference, numbers, places = _places(root, name)
    lines = _lines(root, name, numbers, places)
    bounded = []
    for relation, tags in _present(root, "relation"):
        if tags.get("type") == "lanelet" and (kind := _kind(tags)):
            with reading(f"{name}: lanelet {relation.get('id')}"):
                members = {member.get("role"): f"way {member.get('ref')}" for member in relation.findall("member")}
                left, right = _aligned(lines[members["left"]], lines[members["right"]])
                own, speed = relation.attrib["id"], speed_of(tags.get("speed_limit", ""))
            bounded.append((_lane(own, left, right, kind, speed), left, right))
            if tags.get("one_way", "yes") not in _YES:
                left, right = right.reversed(), left.reversed()
                bounded.append((_lane(f"{own}/back", left, right, kind, speed), left, right))
    if not bounded:
        raise GridfuseError(f"{name} has no lanelet for vehicles")
    starting = defaultdict(list)
    for lane, left, right in bounded:
        starting[left.nodes[0], right.nodes[0]].append(lane.id)
    by_left = {left.key: lane.id for lane, left, _ in reversed(bounded)}
    by_right = {right.key: lane.id for lane, _, right in reversed(bounded)}
    lanes = [
        replace(
            lane,
            successors=tuple(starting[left.nodes[-1], right.nodes[-1]]),
            left_neighbour=by_right.get(left.key),
            right_neighbour=by_left.get(right.key),
        )
        for lane, left, right in bounded
    ]
    markings = [Marking(line.points, line.marking) for line in lines.values() if line.marking != "none"]
    return LaneMap(linked(lanes), markings, georeference)


def _present(root: Element, kind: str) -> Iterator[tuple[Element, dict[str, str]]]:
    for element in root.findall(kind):
        if element.get("action") != "delete":
            yield element, {tag.get("k", ""): tag.get("v", "") for tag in element.findall("tag")}


def _places(root: Element, name: str) -> tuple[Georeference | None, dict[str, int], Points]:
    """The nodes' places, and their rows in that. Autoware's maps may have local_x and local_y instead of degrees."""
    nodes = [node for node in root.findall("node") if node.get("action") != "delete"]
    local = [] if all(node.get("lat") for node in nodes) else [tags for _, tags in _present(root, "node")]
    in_metres = bool(local) and all("local_x" in tags for tags in local)
    numbers, places = {}, list[tuple[float, float]]()
    with reading(lambda: f"{name}: node {nodes[len(places)].get('id')}"):
        for number, node in enumerate(nodes):
            numbers[f"node {node.attrib['id']}"] = number
            if in_metres:
                place = float(local[number]["local_x"]), float(local[number]["local_y"])
            else:
                place = float(node.attrib["lat"]), float(node.attrib["lon"])
                if not (abs(place[0]) <= 90 and abs(place[1]) <= 180):
                    raise ValueError(f"{list(place)} is not a latitude and a longitude")
            places.append(place)
    if in_metres or not places:
        return None, numbers, np.array(places).reshape(-1, 2)
    georeference, points = projected(np.array(places), name)
    return georeference, numbers, points


def _lines(root: Element, name: str, numbers: Mapping[str, int], places: Points) -> dict[str, _Line]:
    # No line through so few points of a map this small can be too long, so it needs no check of its own.
    in_range = len(places) and (np.abs(places) <= MAX_COORDINATE).all()
    few = MAX_LINE_LENGTH / (np.hypot(*np.ptp(places, axis=0)) + 1) if in_range else 0
    lines = {}
    with reading(lambda: f"{name}: way {way.get('id')}"):
        for way, tags in _present(root, "way"):
            if len(nodes := [node.attrib["ref"] for node in way.findall("nd")]) > 1:
                points, own = places.take([numbers[f"node {node}"] for node in nodes], 0), way.attrib["id"]
                lines[f"way {own}"] = _line(own, nodes, points if len(nodes) < few else line_of(points), tags)
    return lines


def _line(name: str, nodes: list[str], points: Points, tags: Mapping[str, str]) -> _Line:
    paint = tags.get("subtype", "solid") if tags.get("type") in ("line_thin", "line_thick") else ""
    marking = "edge" if tags.get("type") in _EDGES else _PAINT.get(paint, "none")
    to_left = tags.get("lane_change", tags.get("lane_change:left", "yes" * (paint in ("dashed", "solid_dashed"))))
    to_right = tags.get("lane_change", tags.get("lane_change:right", "yes" * (paint in ("dashed", "dashed_solid"))))
    return _Line(name, nodes, points, marking, to_left in _YES, to_right in _YES)


def _kind(tags: Mapping[str, str]) -> LaneKind | None:
    """None where nothing drives."""
    if any(key.startswith("participant:") for key in tags):
        allowed = {key.removeprefix("participant:") for key, value in tags.items() if value in _YES}
        if allowed & {"vehicle", "vehicle:car"}:
            return "vehicle"
        return "bus" if "vehicle:bus" in allowed else "bicycle" if "bicycle" in allowed else None
    subtype = tags.get("subtype", "road")
    return "vehicle" if subtype in _ROADS else _KINDS.get(subtype)


def _aligned(left: _Line, right: _Line) -> tuple[_Line, _Line]:
    """A boundary may be drawn either way. Traffic runs so that each lies on its own side."""
    return (
        left.reversed() if side_of(left.points, middle_of(right.points)) > 0 else left,
        right.reversed() if side_of(right.points, middle_of(left.points)) < 0 else right,
    )


def _lane(name: str, left: _Line, right: _Line, kind: LaneKind, speed_limit: float | None) -> Lane:
    return Lane(
        name,
        between(left.points, right.points),
        left.points,
        right.points,
        may_change_left=left.to_left,
        may_change_right=right.to_right,
        left_marking=left.marking,
        right_marking=right.marking,
        kind=kind,
        speed_limit=speed_limit,
    )
