"""A lane map's query time against its size, and Lanelet2 files against the lanelet2 package.

The second part needs that package, and GRIDFUSE_DATA. The exit status is 1 if queries slow by half in the largest map.
"""

import os
import resource
import sys
import tempfile
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np

from gridfuse.lanes import open_lane_map
from gridfuse.lanes.server import LaneServer
from host.tests.street_maps import town, write_osm
from tools.lane_map_checks import lanelet2_graph

BLOCKS, RADIUS = (6, 20, 64), 50
DRIVE = np.linspace((-200, 2), (200, 2), 200)


def least_seconds(jobs, rounds=7):
    """CPU time, with the jobs taking turns."""

    def seconds(job):
        start = time.process_time()
        job()
        return time.process_time() - start

    return np.min([[seconds(job) for job in jobs] for _ in range(rounds)], axis=0)


def growth(folder):
    maps, jobs, requests, random = [], [], [], np.random.default_rng(0)
    for blocks in BLOCKS:
        path, start = write_osm(folder / "town.osm", town(blocks)), time.process_time()
        lane_map = open_lane_map(path)
        lane_map.near(0, 0, 0)
        maps.append((len(lane_map.lanes), time.process_time() - start))
        # All over the map, but short of its rim, where there is less to find.
        places = random.uniform(-1, 1, (200, 2)) * (blocks / 2 - 1) * 100
        for route in (places, DRIVE):
            jobs.append(lambda found=lane_map, route=route: [found.near(x, y, RADIUS) for x, y in route])
        with closing(LaneServer(lane_map)) as server:
            urls = [f"{server.url}lanes?x={x}&y={y}&radius={RADIUS}" for x, y in places[:40]]
            fetch = build_opener(ProxyHandler({})).open
            requests.append(
                least_seconds([lambda urls=urls, fetch=fetch: [fetch(url).read() for url in urls]], 3)[0] / 40
            )
    queries = least_seconds(jobs, 15).reshape(-1, 2) / 200 * 1e6
    for (lanes, opening), (scattered, driving), request in zip(maps, queries, requests, strict=True):
        print(f"{lanes:7,} lanes open in {opening:.2f} s.", end=" ")
        print(f"Query: driving {driving:.0f} µs, scattered {scattered:.0f} µs, HTTP {request * 1e3:.1f} ms")
    scattered, driving = queries[-1] / queries[0]
    print(f"{maps[-1][0] / maps[0][0]:.0f}× the lanes: {driving:.2f}× the time driving, {scattered:.2f}× scattered")
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
    return max(scattered, driving)


def against_lanelet2(path):
    from lanelet2.core import BasicPoint2d
    from lanelet2.geometry import findWithin2d

    ours = open_lane_map(path)
    theirs, _, _ = lanelet2_graph(path, ours.georeference)
    places = [lane.centre[0].tolist() for lane in ours.lanes.values()][::4]
    layers = theirs.laneletLayer, theirs.lineStringLayer
    seconds = least_seconds(
        [
            lambda: open_lane_map(path),
            lambda: lanelet2_graph(path, ours.georeference),
            lambda: [ours.near(x, y, RADIUS) for x, y in places],
            lambda: [findWithin2d(layer, BasicPoint2d(x, y), RADIUS) for x, y in places for layer in layers],
        ]
    )
    print(f"Opening: {seconds[0] * 1e3:.0f} ms, lanelet2 {seconds[1] * 1e3:.0f} ms")
    print(f"Query: {seconds[2] / len(places) * 1e6:.0f} µs, lanelet2 {seconds[3] / len(places) * 1e6:.0f} µs")


if __name__ == "__main__":
    if find_spec("lanelet2") and os.environ.get("GRIDFUSE_DATA"):
        against_lanelet2(Path(os.environ["GRIDFUSE_DATA"], "vision/lanelet2-example/mapping_example.osm"))
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(int(growth(Path(scratch)) > 1.5))
