"""Lane maps: grids of streets of any size, and a Lanelet2 file against the lanelet2 package."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from gridfuse.lanes import open_lane_map
from host.tests.street_maps import town, write_osm

from .inputs import DATA
from .timing import Case, command, each

LANELETS, RADIUS = DATA / "vision/lanelet2-example/mapping_example.osm", 50


def _opening(path):
    return lambda: open_lane_map(path).near(0, 0, 0)  # the first query makes the index


def _querying(lane_map, places):
    return each(lambda place: lane_map.near(*place, RADIUS), places)


def _lanelet2(path):
    from tools.lane_map_checks import lanelet2_graph

    return partial(lanelet2_graph, path, open_lane_map(path).georeference)


def open_town(blocks):
    yield Case(_opening(write_osm(Path("town.osm"), town(blocks))))


def near_in_town(blocks):
    # Short of the map's rim, where there is less to find.
    places = (np.random.default_rng(0).uniform(-1, 1, (200, 2)) * (blocks / 2 - 1) * 100).tolist()
    yield Case(_querying(open_lane_map(write_osm(Path("town.osm"), town(blocks))), places), calls=len(places))


def show(blocks):
    yield Case(command("lanes", "show", write_osm(Path("town.osm"), town(blocks)), "--out", "a.png", "--overwrite"))


def open_lanelets(copies):
    """Each copy has ids of its own, and lies a kilometre north of the last."""
    head, body = re.split(r"(?=<node)", LANELETS.read_text().replace("</osm>", ""), maxsplit=1)
    numbers = {}

    def copy(number):
        def renumbered(found):
            return f"{found[1]}{numbers.setdefault((number, found[2]), len(numbers) + 1)}"

        moved = re.sub(r"(?<= lat=.)[\d.]+", lambda found: f"{float(found[0]) + number / 100:.11f}", body)
        return re.sub(r"( (?:id|ref)=.)(-?\d+)", renumbered, moved)

    (path := Path("lanelets.osm")).write_text("".join([head, *map(copy, range(copies)), "</osm>"]))
    yield Case(_opening(path), partial(_lanelet2, path))


def near_lanelets(_):
    lane_map = open_lane_map(LANELETS)
    places = [lane.centre[0].tolist() for lane in lane_map.lanes.values()][::4]

    def baseline():
        from lanelet2.core import BasicPoint2d
        from lanelet2.geometry import findWithin2d

        theirs, _, _ = _lanelet2(LANELETS)()

        def near(place):
            for layer in (theirs.laneletLayer, theirs.lineStringLayer):
                assert findWithin2d(layer, BasicPoint2d(*place), RADIUS)

        return each(near, places)

    yield Case(_querying(lane_map, places), baseline, len(places))
