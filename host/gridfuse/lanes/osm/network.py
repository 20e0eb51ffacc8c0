"""Cuts ways into roads at the nodes that they share, and joins their lanes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..coordinates import projected
from ..graph import Lane, LaneMap, Marking, linked
from ..polylines import Points
from .extract import Restriction, Way, read_extract
from .forks import clear_overlaps
from .junctions import join
from .overrides import OverrideError, Overrides, WayOverride, check_ids, read_overrides
from .roads import Arm, Road, set_back
from .sections import section_of
from .turns import turns_at

MAX_ARMS = 32


def read_osm(path: Path, encoding: str, overrides: Path | None = None) -> LaneMap:
    corrections = read_overrides(overrides) if overrides else Overrides()
    ways, restrictions = read_extract(path, encoding)
    if not ways:
        raise GridfuseError(f"{path} has no road: no way with a `highway` tag for cars, together with its nodes")
    georeference, points = projected(np.concatenate([way.degrees for way in ways]), str(path))
    try:
        check_ids(corrections, {way.id for way in ways})
        roads, nodes = _roads(ways, points, corrections)
        for node, arms in nodes.items():
            if len(arms) > MAX_ARMS:
                raise GridfuseError(f"{path}: {len(arms)} roads meet at node {node}; the limit is {MAX_ARMS}")
        lane_map = _joined(roads, nodes, restrictions, corrections)
    except OverrideError as error:
        raise GridfuseError(f"{overrides}: {error}") from None
    lane_map.georeference = georeference
    return lane_map


def _roads(ways: Sequence[Way], points: Points, overrides: Overrides) -> tuple[list[Road], dict[int, list[Arm]]]:
    given, plain = {way.id: way for way in overrides.way}, WayOverride(id=0)
    places = dict(zip((node for way in ways for node in way.nodes), (points @ [1, 1j]).tolist(), strict=True))
    sections = [section_of(way.tags, given.get(way.id, plain), overrides.driving_side) for way in ways]
    kept = [(way, section) for way, section in zip(ways, sections, strict=True) if section]
    # Nodes at the very same place count as one, or the road between them would have no direction.
    merged = {places[a]: a for way, _ in kept for a, b in pairwise(way.nodes) if places[a] == places[b]}
    paths = [[node for node, _ in groupby(merged.get(places[n], n) for n in way.nodes)] for way, _ in kept]
    uses = Counter(node for path in paths for node in path)
    roads, parts, nodes = [], Counter[int](), defaultdict(list)
    for (way, section), path in zip(kept, paths, strict=True):
        cuts = [k for k, node in enumerate(path) if uses[node] > 1 or k in (0, len(path) - 1)]
        for first, last in pairwise(cuts):
            parts[way.id] += 1
            roads.append(
                road := Road(way.id, parts[way.id], section, [places[node] for node in path[first : last + 1]])
            )
            nodes[path[first]].append(road.start)
            nodes[path[last]].append(road.end)
    return roads, nodes


def _joined(
    roads: Sequence[Road], nodes: dict[int, list[Arm]], restrictions: Sequence[Restriction], overrides: Overrides
) -> LaneMap:
    for arms in nodes.values():
        set_back(arms)
    lanes: list[Lane] = []
    markings: list[Marking] = []
    for road in roads:
        road.lay_out()
    for arms in nodes.values():
        clear_overlaps(arms)
    for road in roads:
        lanes += road.lanes()
        markings += road.markings()
    rules = defaultdict(list)
    for restriction in restrictions:
        rules[restriction.via].append(restriction)
    given = {move: turn.lanes for turn in overrides.turn for move in turn.moves}
    unused = set(given)
    for node, arms in nodes.items():
        if len(arms) > 1:
            turns = turns_at(arms, rules[node], given)
            unused.difference_update(turn.move for turn in turns)
            through, lines = join(arms, turns)
            lanes += through
            markings += lines
    for turn in overrides.turn:
        if unused.issuperset(turn.moves):
            raise OverrideError(
                f"the turn from {turn.source} to {turn.target}: no lane of the one ends where one of the other starts"
            )
    return LaneMap(linked(lanes), markings)
