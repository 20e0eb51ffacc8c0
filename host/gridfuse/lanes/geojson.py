"""A lane map as GeoJSON (RFC 7946), and back. A map without a georeference keeps its metres."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from .georeference import Georeference
from .graph import Lane, LaneMap, Marking
from .polylines import Points

_PROPERTIES = [field.name for field in fields(Lane) if field.name not in ("centre", "left", "right")]


def to_geojson(lane_map: LaneMap) -> dict[str, Any]:
    lanes, tie = lane_map.lanes.values(), lane_map.georeference
    lines = [line for lane in lanes for line in (lane.centre, lane.left, lane.right)]
    lines += [marking.points for marking in lane_map.markings]
    points = np.concatenate([*lines, np.empty((0, 2))])
    points = tie.to_wgs84(*points.T)[:, ::-1].round(9) if tie else points.round(4)  # both about 0.1 mm
    given = (line.tolist() for line in _split(points, lines))
    features = [
        _feature("MultiLineString", [next(given) for _ in range(3)], {key: getattr(lane, key) for key in _PROPERTIES})
        for lane in lanes
    ]
    features += [_feature("LineString", next(given), {"marking": marking.type}) for marking in lane_map.markings]
    return {"type": "FeatureCollection", "units": "degrees" if tie else "metres", "features": features}


def from_geojson(collection: Mapping[str, Any], tie: Georeference | None) -> LaneMap:
    """Reads what `to_geojson` wrote of a map with that georeference."""
    lanes = [feature for feature in collection["features"] if "marking" not in feature["properties"]]
    markings = [feature for feature in collection["features"] if "marking" in feature["properties"]]
    lines = [line for lane in lanes for line in lane["geometry"]["coordinates"]]
    lines += [marking["geometry"]["coordinates"] for marking in markings]
    points = np.array([point for line in lines for point in line], float).reshape(-1, 2)
    given = iter(_split(tie.to_local(points[:, 1], points[:, 0]) if tie else points, lines))
    return LaneMap(
        [_lane(lane["properties"], next(given), next(given), next(given)) for lane in lanes],
        [Marking(next(given), marking["properties"]["marking"]) for marking in markings],
        tie,
    )


def _lane(properties: Mapping[str, Any], centre: Points, left: Points, right: Points) -> Lane:
    own = {key: properties[key] for key in _PROPERTIES}
    own |= {key: tuple(own[key]) for key in ("successors", "predecessors")}
    return Lane(centre=centre, left=left, right=right, **own)


def _feature(shape: str, coordinates: Any, properties: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "Feature", "geometry": {"type": shape, "coordinates": coordinates}, "properties": properties}


def _split(points: Points, like: Sequence[Any]) -> list[Points]:
    ends = np.cumsum([len(line) for line in like], dtype=int).tolist()
    return [points[end - len(line) : end] for end, line in zip(ends, like, strict=True)]
