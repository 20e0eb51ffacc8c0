"""Serves the page from a thread of its own. Browsers ask for each frame, so nothing waits for a slow one."""

from __future__ import annotations

import asyncio
import json
import math
import struct
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from aiohttp import web

from gridfuse_codegen.errors import GridfuseError

from .guarded_server import GuardedServer
from .packets import Packet

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HOLD_S = 0.2
"""How long a request waits for a new frame before it gets only the state."""
_LOOK_S = 0.005


class Feed(Protocol):
    def number_at(self, seconds: float) -> int | None:
        """Names the frame to show, if there is one. A live feed has only its latest."""

    def packet(self, number: int, camera: int) -> Packet | None:
        """Called on one thread, which may be slow."""

    def state(self, packet: Packet | None) -> dict[str, Any]:
        """What is true now, for a page that is about to show that packet, or else keeps the latest frame."""


class Display:
    """Listens from now until it is closed. Port 0 takes any that is free."""

    def __init__(self, feed: Feed, host: str = "127.0.0.1", port: int = 8080, token: str | None = None) -> None:
        self._feed, self._painter = feed, ThreadPoolExecutor(1, "gridfuse painter")
        self._files = {path.name: path.read_bytes() for path in _PAGE.iterdir() if path.suffix in _TYPES}
        self._server = GuardedServer("display", self._answer, host, port, token)
        self.url = self._server.url

    def __enter__(self) -> Display:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()
        self._painter.shutdown(cancel_futures=True)

    async def _answer(self, path: str, request: web.Request) -> web.Response:
        name = path or "index.html"
        if name == "frame":
            return web.Response(body=await self._frame(request.query))
        if name not in self._files:
            raise web.HTTPNotFound
        kind = _TYPES[Path(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8")

    async def _frame(self, query: Mapping[str, str]) -> bytes:
        """Four bytes of length, that much JSON, and the pictures that it lists."""
        try:
            seconds, shown, camera = float(query.get("t", 0)), int(query.get("shown", -1)), int(query.get("camera", 0))
        except ValueError:
            seconds = math.nan
        if not math.isfinite(seconds):
            raise web.HTTPBadRequest(text="t, shown and camera must be numbers")
        loop = asyncio.get_running_loop()
        asked, packet = loop.time(), None
        hold_until = asked + HOLD_S * ("t" not in query)
        while (number := self._feed.number_at(seconds)) in (None, shown) and loop.time() < hold_until:
            await asyncio.sleep(_LOOK_S)
        if number is not None and number != shown:
            try:
                packet = await loop.run_in_executor(self._painter, self._feed.packet, number, camera)
            except GridfuseError as error:
                raise web.HTTPInternalServerError(text=str(error)) from None
        state = {"waited": loop.time() - asked} | self._feed.state(packet)
        text = json.dumps(state | {"frame": packet and packet.header}, separators=(",", ":")).encode()
        return b"".join([struct.pack("<I", len(text)), text, *(packet.pictures if packet else ())])
