"""The `unix:PATH` link: the socket on which systemd offers a flashed board's edge program to that board."""

from __future__ import annotations

import select
import socket
from contextlib import suppress

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .client import WireLink
from .handshake import MismatchError
from .process import BOARD_TIMEOUT_S, PlainChannel
from .writer import Writer

_READ_BYTES = 1 << 20


class _SocketStream:
    def __init__(self, path: str) -> None:
        self._path, self._socket = path, socket.socket(socket.AF_UNIX)
        try:
            self._socket.connect(path)
        except OSError as error:
            self._socket.close()
            raise GridfuseError(
                f"cannot connect to {path}: {error.strerror or error}; `gridfuse flash` names the socket, "
                "which only the user who flashed may open"
            ) from None
        self._writer = Writer(self._write_now, self._socket.close)

    def write(self, data: bytes) -> None:
        self._writer.put(data)

    def read(self, timeout: float) -> bytes:
        if not select.select([self._socket], [], [], timeout)[0]:
            return b""
        with suppress(ConnectionError):
            if data := self._socket.recv(_READ_BYTES):
                return data
        raise GridfuseError(f"the edge program at {self._path} has stopped; `journalctl --user` tells why")

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # which also frees a write that waits
        self._writer.close()

    def _write_now(self, data: bytes) -> None:
        with suppress(OSError):
            self._socket.sendall(data)


class UnixLink(WireLink):
    """The service chooses the threads and the model."""

    checked = False

    def __init__(self, rig: Rig, address: str, threads: int = 1) -> None:
        try:
            super().__init__(PlainChannel(_SocketStream(address)), rig, BOARD_TIMEOUT_S)
        except MismatchError as error:
            raise MismatchError(error.difference, error.board, link="ssh:USER@HOST") from None
