"""An HTTP server on a thread of its own, which answers only those whom a Guard lets in."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Awaitable, Callable

from aiohttp import web

from gridfuse_codegen.errors import GridfuseError

from .access import Guard

Answer = Callable[[str, web.Request], Awaitable[web.Response]]
"""Takes the path without its token or leading slash."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
MAX_CONNECTIONS, MAX_REQUESTS = 128, 64
"""At a time. Clients must not use up the files and the memory of the run that they watch."""
_SHUTDOWN_S = 0.2
_log = logging.getLogger("gridfuse.display")
_log.setLevel(logging.CRITICAL)  # a client's malformed request is not the user's concern


class GuardedServer:
    """Listens from now until it is closed. Port 0 takes any that is free. `name` is for messages."""

    def __init__(self, name: str, answer: Answer, host: str, port: int, token: str | None = None) -> None:
        self._name, self._answer, self._guard = name, answer, Guard.of(host := host.strip("[]"), token)
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError, TypeError) as error:
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else error
            raise GridfuseError(f"the {name} cannot listen on {host}:{port}: {cause}; choose another") from None
        shown = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{listener.getsockname()[1]}{self._guard.root}"
        app = web.Application()
        app.router.add_get("/{path:.*}", self._guarded)
        app.on_response_prepare.append(_add_headers)
        self._runner = web.AppRunner(
            app, access_log=None, logger=_log, shutdown_timeout=_SHUTDOWN_S, keepalive_timeout=30
        )
        self._loop, self._answering = asyncio.new_event_loop(), 0
        self._thread = threading.Thread(target=self._loop.run_forever, name=f"gridfuse {name}", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._listening.close)
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _start(self, listener: socket.socket) -> None:
        await self._runner.setup()
        self._listening = await self._loop.create_server(self._connected, sock=listener)

    def _connected(self) -> web.RequestHandler:
        """The oldest gives way, so that idle connections lock nobody out."""
        server = self._runner.server
        assert server
        for oldest in server.connections[: 1 - MAX_CONNECTIONS]:
            oldest.force_close()
        return server()

    async def _guarded(self, request: web.Request) -> web.Response:
        if refusal := self._guard.refusal(request.path, request.headers, self._name):
            raise web.HTTPForbidden(text=refusal)
        if not request.path.startswith(self._guard.root):
            raise web.HTTPFound(self._guard.root)
        if self._answering >= MAX_REQUESTS:
            raise web.HTTPTooManyRequests(text=f"The {self._name} answers {MAX_REQUESTS} requests at a time.")
        self._answering += 1
        try:
            return await self._answer(request.path.removeprefix(self._guard.root), request)
        finally:
            self._answering -= 1


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
