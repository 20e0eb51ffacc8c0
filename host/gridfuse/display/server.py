"""Serves the page from a thread of its own. Browsers ask for each frame, so nothing waits for a slow one."""

from __future__ import annotations

import asyncio
import json
import logging
import math
import os
import socket
import struct
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from aiohttp import web

from gridfuse_codegen.errors import GridfuseError

from .access import Guard
from .packets import Packet

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
HOLD_S = 0.2
"""How long a request waits for a new frame before it gets only the state."""
_LOOK_S = 0.005
_log = logging.getLogger("gridfuse.display")
_log.setLevel(logging.CRITICAL)  # a client's malformed request is not the user's concern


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
        self._feed, self._guard = feed, Guard.of(host := host.strip("[]"), token)
        self._files = {path.name: path.read_bytes() for path in _PAGE.iterdir() if path.suffix in _TYPES}
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError, TypeError) as error:
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else error
            raise GridfuseError(f"the display cannot listen on {host}:{port}: {cause}; choose another") from None
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{listener.getsockname()[1]}{self._guard.root}"
        app = web.Application()
        app.router.add_get("/{path:.*}", self._answer)
        self._runner = web.AppRunner(app, access_log=None, logger=_log, shutdown_timeout=HOLD_S, keepalive_timeout=30)
        self._painter = ThreadPoolExecutor(1, "gridfuse painter")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="gridfuse display", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()

    def __enter__(self) -> Display:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._painter.shutdown(cancel_futures=True)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _start(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    async def _answer(self, request: web.Request) -> web.Response:
        if refusal := self._guard.refusal(request.path, request.headers):
            raise web.HTTPForbidden(text=refusal, headers=_HEADERS)
        if not request.path.startswith(self._guard.root):
            raise web.HTTPFound(self._guard.root, headers=_HEADERS)
        name = request.path.removeprefix(self._guard.root) or "index.html"
        if name == "frame":
            return web.Response(body=await self._frame(request.query), headers=_HEADERS)
        if name not in self._files:
            raise web.HTTPNotFound(headers=_HEADERS)
        kind = _TYPES[Path(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8", headers=_HEADERS)

    async def _frame(self, query: Mapping[str, str]) -> bytes:
        """Four bytes of length, that much JSON, and the pictures that it lists."""
        try:
            seconds, shown, camera = float(query.get("t", 0)), int(query.get("shown", -1)), int(query.get("camera", 0))
        except ValueError:
            seconds = math.nan
        if not math.isfinite(seconds):
            raise web.HTTPBadRequest(text="t, shown and camera must be numbers", headers=_HEADERS)
        asked, packet = self._loop.time(), None
        hold_until = asked + HOLD_S * ("t" not in query)
        while (number := self._feed.number_at(seconds)) in (None, shown) and self._loop.time() < hold_until:
            await asyncio.sleep(_LOOK_S)
        if number is not None and number != shown:
            try:
                packet = await self._loop.run_in_executor(self._painter, self._feed.packet, number, camera)
            except GridfuseError as error:
                raise web.HTTPInternalServerError(text=str(error), headers=_HEADERS) from None
        state = {"waited": self._loop.time() - asked} | self._feed.state(packet)
        text = json.dumps(state | {"frame": packet and packet.header}, separators=(",", ":")).encode()
        return b"".join([struct.pack("<I", len(text)), text, *(packet.pictures if packet else ())])
