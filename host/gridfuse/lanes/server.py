"""Answers area queries on a lane map over HTTP."""

from __future__ import annotations

import asyncio
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
from aiohttp import web

from gridfuse_codegen.errors import GridfuseError

from ..display.guarded_server import GuardedServer
from .geojson import to_geojson
from .georeference import Georeference
from .graph import LaneMap
from .polylines import Points

MAX_FEATURES = 100_000
"""In one answer."""
_QUERIES = "ask with lat, lon and radius; or x, y and radius; or bbox=west,south,east,north; or nothing, for all"


class LaneServer(GuardedServer):
    def __init__(self, lane_map: LaneMap, host: str = "127.0.0.1", port: int = 0) -> None:
        self._map, self._digest = lane_map, _digest(lane_map)
        lane_map.near(0, 0, 0)  # builds the index before the first client waits for it
        super().__init__("lane server", self._respond, host, port)

    async def _respond(self, path: str, request: web.Request) -> web.Response:
        if not path:
            tie = self._map.georeference
            counts = {"lanes": len(self._map.lanes), "markings": len(self._map.markings)}
            return web.json_response(
                {"map": self._digest, "georeference": tie and asdict(tie), "bounds": self._map.bounds} | counts
            )
        if path != "lanes":
            raise web.HTTPNotFound(text="This lane server has / and /lanes.")
        try:
            text = await asyncio.to_thread(self._geojson, request.query)
        except GridfuseError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return web.Response(text=text, content_type="application/geo+json")

    def _geojson(self, query: Mapping[str, str]) -> str:
        area = self._area(query)
        if (count := len(area.lanes) + len(area.markings)) > MAX_FEATURES:
            raise GridfuseError(f"that is {count:,} lanes and markings, over {MAX_FEATURES:,}; ask for a smaller area")
        return json.dumps(to_geojson(area) | {"map": self._digest}, separators=(",", ":"))

    def _area(self, query: Mapping[str, str]) -> LaneMap:
        keys, tie = sorted(query), self._map.georeference
        if not keys:
            return self._map
        if keys == ["bbox"]:
            west, south, east, north = _numbers(query, "bbox", 4)
            if south > north or (west > east and not tie):
                raise GridfuseError("bbox is west,south,east,north")
            box = np.array([(west, south), (east, north)])
            return self._within(*(_in_metres(box, tie, self._map.bounds) if tie else box))
        if keys not in (["radius", "x", "y"], ["lat", "lon", "radius"]):
            raise GridfuseError(_QUERIES)
        given = {key: _numbers(query, key, 1)[0] for key in keys}
        if "x" in given:
            return self._map.near(**given)
        if not tie:
            raise GridfuseError("this map has no georeference; ask with x, y and radius")
        x, y = tie.place(given["lat"], given["lon"])
        return self._map.near(x, y, given["radius"])

    def _within(self, low: Points, high: Points) -> LaneMap:
        def overlaps(*lines: Points) -> bool:
            points = np.concatenate(lines)
            return bool((points.min(axis=0) <= high).all() and (points.max(axis=0) >= low).all())

        x, y = (low + high) / 2
        around = self._map.near(x, y, math.dist(low, high) / 2)
        return LaneMap(
            [lane for lane in around.lanes.values() if overlaps(lane.left, lane.right)],
            [marking for marking in around.markings if overlaps(marking.points)],
            around.georeference,
        )


def _in_metres(box: Points, tie: Georeference, bounds: tuple[float, float, float, float]) -> Points:
    """A box around what a box of longitudes and latitudes has of the map. Far from it, the projection fails."""

    def grid(corners: Points) -> Points:
        return np.reshape(np.meshgrid(*np.linspace(corners[0], corners[1], 17).T), (2, -1))

    (west, south), (east, north) = box
    half = (east - west if east >= west else east - west + 360) / 2
    middle = math.remainder(west + half - tie.longitude, 360)
    latitudes, longitudes = tie.to_wgs84(*grid(np.reshape(bounds, (2, 2)) + np.array([[-100], [100]]))).T
    longitudes = (longitudes - tie.longitude + 180) % 360 - 180
    low, high = (longitudes.min(), latitudes.min()), (longitudes.max(), latitudes.max())
    longitudes, latitudes = grid(np.clip([(middle - half, south), (middle + half, north)], low, high))
    points = tie.to_local(latitudes, longitudes + tie.longitude)
    return np.array([points.min(axis=0), points.max(axis=0)])


def _numbers(query: Mapping[str, str], key: str, count: int) -> list[float]:
    try:
        numbers = [float(text) for text in query[key].split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(abs(number) < 1e9 for number in numbers):
        raise GridfuseError(f"{key} must be {'a number' if count == 1 else f'{count} numbers'}, with a decimal point")
    return numbers


def _digest(lane_map: LaneMap) -> str:
    """Lets a client notice that the server now has another map."""
    digest = hashlib.sha256(repr(lane_map.georeference).encode())
    for thing in (*lane_map.lanes.values(), *lane_map.markings):
        for value in vars(thing).values():
            digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return digest.hexdigest()[:16]
