"""The map behind `gridfuse lanes serve`, used like one from a file."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from gridfuse_codegen.documents import parse_json
from gridfuse_codegen.errors import GridfuseError

from .coordinates import reading
from .geojson import from_geojson
from .georeference import Georeference
from .graph import Lane, LaneMap, Marking, check_circle

AHEAD = 150.0
"""Metres fetched beyond a query, so that a moving vehicle seldom waits for the server."""
TIMEOUT_S, MAX_ANSWER_BYTES = 30.0, 512 << 20
_KEPT_AREAS = 8


class RemoteLaneMap(LaneMap):
    """`near` fetches only the surroundings. `lanes` and `markings` fetch everything, once."""

    def __init__(self, url: str) -> None:
        with reading("the lane server's address"):
            self._url = urlsplit(url)
            # Without the path, which may hold an access token.
            self._name = f"the lane server at {self._url.netloc.rpartition('@')[2]}"
            if not self._url.hostname or self._url.port == 0:
                raise ValueError("give it as `gridfuse lanes serve` printed it, such as http://127.0.0.1:8081/")
        about = self._get("")
        with reading(f"{self._name} is not `gridfuse lanes serve`"):
            self._digest, self.bounds = about["map"], tuple(about["bounds"])
            super().__init__((), (), about["georeference"] and Georeference(**about["georeference"]))
        self._areas: list[tuple[float, float, float, LaneMap]] = []

    @property
    def lanes(self) -> Mapping[str, Lane]:
        return self._whole.lanes

    @property
    def markings(self) -> Sequence[Marking]:
        return self._whole.markings

    def near(self, x: float, y: float, radius: float) -> LaneMap:
        check_circle(x, y, radius)
        for kept_x, kept_y, kept_radius, area in self._areas:
            if math.hypot(x - kept_x, y - kept_y) + radius <= kept_radius:
                return area.near(x, y, radius)
        area = self._fetch(x=x, y=y, radius=min(radius + AHEAD, 1e8))
        self._areas = [(x, y, radius + AHEAD, area), *self._areas[: _KEPT_AREAS - 1]]
        return area.near(x, y, radius)

    @cached_property
    def _whole(self) -> LaneMap:
        whole = self._fetch()
        self._areas = [(0, 0, math.inf, whole)]
        return whole

    def _fetch(self, **query: float) -> LaneMap:
        collection = self._get(f"lanes?{urlencode({key: float(value) for key, value in query.items()})}")
        with reading(f"{self._name} gave a malformed answer"):
            if collection["map"] != self._digest:
                raise GridfuseError(f"{self._name} now has another map; open it again")
            return from_geojson(collection, self.georeference)

    def _get(self, path: str) -> Any:
        connect = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        try:
            with closing(connect(self._url.hostname or "", self._url.port, timeout=TIMEOUT_S)) as connection:
                connection.request("GET", f"{self._url.path.rstrip('/')}/{path}")
                response = connection.getresponse()
                body = response.read(MAX_ANSWER_BYTES)
        except (OSError, HTTPException, UnicodeError) as error:
            raise GridfuseError(f"{self._name} does not answer: {getattr(error, 'strerror', None) or error}") from None
        if response.status != 200:
            raise GridfuseError(f"{self._name} answers {response.status}: {body[:200].decode(errors='replace')!r}")
        with reading(f"{self._name} does not answer with whole JSON"):
            return parse_json(body)
