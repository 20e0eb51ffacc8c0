"""The lanelets of a CommonRoad scenario, 2018b or 2020a."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from gridfuse_codegen.documents import parse_xml
from gridfuse_codegen.errors import GridfuseError

from .coordinates import line_of, reading
from .graph import Lane, LaneKind, LaneMap, MarkingType, linked, markings_of
from .polylines import Points, between

_MARKINGS: dict[str, MarkingType] = {
    "dashed": "dashed",
    "broad_dashed": "dashed",
    "dashed_dashed": "dashed",
    "solid": "solid",
    "broad_solid": "solid",
    "solid_solid": "double",
    "solid_dashed": "double",
    "dashed_solid": "double",
    "curb": "edge",
    "lowered_curb": "edge",
}
_NO_CROSSING = {"solid", "broad_solid", "solid_solid", "solid_dashed", "dashed_solid", "curb"}
_KINDS: dict[str | None, LaneKind] = {"bicycleLane": "bicycle", "busLane": "bus"}
_ON_FOOT = {"sidewalk", "crosswalk"}
_SPEED_SIGNS = {"274", "R2-1", "r301", "B14"}  # Germany and most others, the USA, Spain, France


def read_commonroad(scenario: bytes | Element, name: str = "CommonRoad scenario") -> LaneMap:
    """From the file's bytes or its root element. `name` is for messages."""
    with reading(name):
        root = parse_xml(scenario) if isinstance(scenario, bytes) else scenario
        limits = {
            sign.get("id"): float(value)
            for sign in root.iterfind("trafficSign")
            for part in sign.iterfind("trafficSignElement")
            if part.findtext("trafficSignID") in _SPEED_SIGNS and (value := part.findtext("additionalValue"))
        }
    lanes = []
    for lanelet in root.iterfind("lanelet"):
        with reading(f"{name}: lanelet {lanelet.get('id')}"):
            if _ON_FOOT.isdisjoint(kind.text for kind in lanelet.iterfind("laneletType")):
                lanes.append(_lane(lanelet, limits))
    if not lanes:
        raise GridfuseError(f"{name} has no lanelet for vehicles")
    return LaneMap(linked(lanes), markings_of(lanes))


def _lane(lanelet: Element, limits: dict[str | None, float]) -> Lane:
    (left, left_paint), (right, right_paint) = _bound(lanelet, "leftBound"), _bound(lanelet, "rightBound")
    speeds = [limits.get(sign.get("ref")) for sign in lanelet.iterfind("trafficSignRef")]
    speeds.append(float(lanelet.findtext("speedLimit") or 0))
    return Lane(
        lanelet.attrib["id"],
        between(left, right),
        left,
        right,
        successors=tuple(link.attrib["ref"] for link in lanelet.iterfind("successor")),
        predecessors=tuple(link.attrib["ref"] for link in lanelet.iterfind("predecessor")),
        left_neighbour=_neighbour(lanelet.find("adjacentLeft")),
        right_neighbour=_neighbour(lanelet.find("adjacentRight")),
        may_change_left=left_paint not in _NO_CROSSING,
        may_change_right=right_paint not in _NO_CROSSING,
        left_marking=_MARKINGS.get(left_paint, "none"),
        right_marking=_MARKINGS.get(right_paint, "none"),
        kind=next((_KINDS[kind.text] for kind in lanelet.iterfind("laneletType") if kind.text in _KINDS), "vehicle"),
        speed_limit=min((speed for speed in speeds if speed and 0 < speed < 1000), default=None),
    )


def _bound(lanelet: Element, side: str) -> tuple[Points, str]:
    bound = lanelet.find(side)
    if bound is None:
        raise KeyError(side)
    points = line_of([[float(point.findtext(axis) or "nan") for axis in "xy"] for point in bound.iterfind("point")])
    return points, bound.findtext("lineMarking", "").strip()


def _neighbour(adjacent: Element | None) -> str | None:
    return adjacent.get("ref") if adjacent is not None and adjacent.get("drivingDir") == "same" else None
