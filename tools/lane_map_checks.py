"""Lane maps against what is known otherwise: KITTI's RTK tracks, and the lanelet2 package if it is installed.

GRIDFUSE_DATA names the folder of real recordings.
"""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from gridfuse.lanes import open_lane_map
from gridfuse.lanes.polylines import distances_to_segments, points_at, stations

STEP, REACH = 5.0, 8.0
"""Metres between the places of a track that are checked, and from there to the lanes that it may be on."""


def gap_to(lane, place, heading):
    """To the part of the lane that runs within 60° of the heading."""
    steps = np.diff(lane.centre, axis=0)
    same_way = steps @ heading > 0.5 * np.hypot(*steps.T) * np.hypot(*heading)
    return distances_to_segments(place, lane.centre[:-1], steps)[same_way].min(initial=np.inf)


def track_on_lanes(map_path, track_path):
    """A break is a place where no route through the graph stays within REACH of the track."""
    lane_map = open_lane_map(map_path)
    track = lane_map.georeference.to_local(*np.loadtxt(track_path, delimiter=",", skiprows=1)[:, :2].T)
    places = points_at(track, np.arange(0, stations(track)[-1], STEP))
    gaps, inside, routes, breaks = [], [], set(), 0
    for place, heading in zip(places, np.gradient(places, axis=0), strict=True):
        near = lane_map.near(*place, REACH + STEP).lanes
        found = {name: gap_to(lane, place, heading) for name, lane in near.items()}
        nearest = min(found, key=found.get, default=None)
        gaps.append(found.get(nearest, np.inf))
        inside.append(bool(nearest) and gaps[-1] <= near[nearest].width / 2)
        reached, waiting = set(), list(routes)
        while waiting:
            if (name := waiting.pop()) in near and name not in reached:
                reached.add(name)
                waiting += [*near[name].successors, near[name].left_neighbour, near[name].right_neighbour]
        close = {name for name, gap in found.items() if gap <= REACH}
        breaks += bool(routes) and not close & reached
        routes = close & reached or close
    return {"km": len(places) * STEP / 1000, "median_m": np.median(gaps), "inside": np.mean(inside), "breaks": breaks}


def lanelet2_graph(path, georeference):
    import lanelet2

    origin = lanelet2.io.Origin(georeference.latitude, georeference.longitude)
    theirs = lanelet2.io.load(str(path), lanelet2.projection.LocalCartesianProjector(origin))
    traffic = lanelet2.traffic_rules
    rules = traffic.create(traffic.Locations.Germany, traffic.Participants.Vehicle)
    return theirs, rules, lanelet2.routing.RoutingGraph(theirs, rules)


def lanelet2_differences(path):
    """The lanes for cars whose boundary, successors, neighbours or lane changes differ from the package's."""

    def name_of(lanelet):
        return lanelet and f"{lanelet.id}{'/back' * lanelet.inverted()}"

    lane_map = open_lane_map(path)
    ours = {name: lane for name, lane in lane_map.lanes.items() if lane.kind == "vehicle"}
    loaded, rules, graph = lanelet2_graph(path, lane_map.georeference)
    theirs = {name_of(one): one for both in loaded.laneletLayer for one in (both, both.invert()) if rules.canPass(one)}
    differing = ours.keys() ^ theirs.keys()
    for name in ours.keys() & theirs.keys():
        lane, lanelet = ours[name], theirs[name]
        same = set(map(name_of, graph.following(lanelet))) == ours.keys() & lane.successors
        same &= np.allclose([(point.x, point.y) for point in lanelet.leftBound], lane.left, 0, 0.001)
        for neighbour, may_change, free, barred in (
            (lane.left_neighbour, lane.may_change_left, graph.left(lanelet), graph.adjacentLeft(lanelet)),
            (lane.right_neighbour, lane.may_change_right, graph.right(lanelet), graph.adjacentRight(lanelet)),
        ):
            same &= (name_of(free or barred), bool(free)) == (
                (neighbour, may_change) if neighbour in ours else (None, False)
            )
        if not same:
            differing.add(name)
    return sorted(differing)


def main():
    data = Path(os.environ["GRIDFUSE_DATA"], "vision")
    for track in sorted(data.glob("osm-karlsruhe/*_gps.csv")):
        figures = track_on_lanes(track.with_name(track.name.replace("_gps.csv", ".osm")), track)
        print(track.name, *(f"{key} {figure:.3g}" for key, figure in figures.items()), sep="  ")
    if find_spec("lanelet2"):
        print("Lanes that differ from lanelet2's:", lanelet2_differences(data / "lanelet2-example/mapping_example.osm"))


if __name__ == "__main__":
    main()
