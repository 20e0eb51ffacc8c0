"""The roads and turn restrictions of an OpenStreetMap file."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ...sources.unpacking import UnpackedCopy
from ..georeference import extra
from ..polylines import Points
from .sections import ROAD_CLASSES

MAX_ROADS = 200_000
MAX_RESTRICTED_TURNS = 1024
CUT_IT = "cut out the area that you need, for example with `osmium extract`"


class Way(NamedTuple):
    id: int
    tags: dict[str, str]
    nodes: list[int]
    degrees: Points
    """Latitude and longitude."""


class Restriction(NamedTuple):
    source: int
    via: int
    target: int
    only: bool


def read_extract(path: Path, encoding: str) -> tuple[list[Way], list[Restriction]]:
    """`encoding` is one of libosmium's formats. A way that lacks some nodes comes as the stretches that are there."""
    osmium = extra("osmium")
    copy = UnpackedCopy(path)
    if copy.damage:
        raise GridfuseError(f"{path}: truncated or corrupt: {copy.damage}")
    file = osmium.io.File(str(copy.path.absolute()), encoding.partition(".")[0])
    places: dict[int, tuple[float, float]] = {}
    roads: dict[int, tuple[dict[str, str], list[int]]] = {}
    restrictions: list[Restriction] = []
    try:
        # Nodes are read first and alone, since Overpass may put them after their ways.
        locator = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
        locator.ignore_errors()
        with osmium.io.Reader(file, osmium.osm.NODE) as nodes:
            osmium.apply(nodes, locator)
        wanted = osmium.filter.TagFilter(*(("highway", name) for name in ROAD_CLASSES), ("type", "restriction"))
        things = osmium.FileProcessor(file, osmium.osm.WAY | osmium.osm.RELATION)
        for thing in things.with_filter(wanted).with_filter(locator):
            tags = dict(thing.tags)
            if thing.deleted:
                continue
            if thing.is_relation():
                restrictions += _restrictions(thing, tags)
            elif tags.get("highway") in ROAD_CLASSES and tags.get("area") != "yes":
                located = [(node.ref, node.location) for node in thing.nodes]
                places.update((node, (place.lat, place.lon)) for node, place in located if place.valid())
                roads[thing.id] = tags, [node for node, _ in located]
                if len(roads) > MAX_ROADS:
                    raise GridfuseError(f"has more than {MAX_ROADS:,} roads; {CUT_IT}")
        if any(node < 0 for _, nodes in roads.values() for node in nodes):
            # An editor gives new nodes negative ids, which the locator does not keep.
            for node in osmium.FileProcessor(file, osmium.osm.NODE):
                if node.id < 0 and node.location.valid():
                    places[node.id] = node.lat, node.lon
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise GridfuseError(f"{path}: {error}") from None
    ways = []
    for number, (tags, nodes) in sorted(roads.items()):
        for known, run in groupby(nodes, places.__contains__):
            if known and len(stretch := list(run)) > 1:
                ways.append(Way(number, tags, stretch, np.array([places[node] for node in stretch])))
    return ways, restrictions


def _restrictions(relation: Any, tags: dict[str, str]) -> Iterator[Restriction]:
    rule = tags.get("restriction:motorcar") or tags.get("restriction", "")
    if not rule.startswith(("no_", "only_")) or "motorcar" in tags.get("except", ""):
        return
    members = [(member.role, member.type, member.ref) for member in relation.members]
    sources, vias, targets = (
        [ref for *given, ref in members if given == role] for role in (["from", "w"], ["via", "n"], ["to", "w"])
    )
    if len(sources) * len(vias) * len(targets) > MAX_RESTRICTED_TURNS:
        raise ValueError(f"relation {relation.id} restricts more turns than the limit of {MAX_RESTRICTED_TURNS}")
    only = rule.startswith("only_")
    yield from (Restriction(source, via, target, only) for source in sources for via in vias for target in targets)
