"""UDP to and from the radio."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from typing import Any

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.v2x_settings import host_and_port

from .geonet import MAX_PACKET_BYTES

MAX_PACKETS_A_FRAME = 1000
_SOCKET_BYTES = 2 << 20  # the system grants what net.core.rmem_max allows


def _socket_for(address: str) -> tuple[socket.socket, Any]:
    try:
        found = socket.getaddrinfo(*host_and_port(address), type=socket.SOCK_DGRAM)
        family, kind, _, _, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        opened = socket.socket(family, kind)
    except (OSError, ValueError) as error:
        raise GridfuseError(f"the V2X address {address}: {getattr(error, 'strerror', error)}") from None
    opened.setblocking(False)
    return opened, place


class Transmitter:
    """Never waits, and outlives a radio that is unplugged."""

    def __init__(self, address: str) -> None:
        self._socket, self._place = _socket_for(address)
        self.errors, self.last_error = 0, ""

    def send(self, packet: bytes) -> bool:
        try:
            self._socket.sendto(packet, self._place)
        except OSError as error:
            self.errors, self.last_error = self.errors + 1, str(error.strerror)
            return False
        return True

    def close(self) -> None:
        self._socket.close()


class Listener:
    def __init__(self, address: str) -> None:
        self._socket, place = _socket_for(address)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BYTES)
            self._socket.bind(place)
        except OSError as error:
            self._socket.close()
            raise GridfuseError(
                f"v2x.listen: cannot listen on {address}: {error.strerror}; name this computer's address on the "
                "radio's network, and a port that no other program has"
            ) from None

    def waiting(self) -> Iterator[bytes]:
        """One that is too long is cut to a byte over the limit."""
        for _ in range(MAX_PACKETS_A_FRAME):
            try:
                yield self._socket.recv(MAX_PACKET_BYTES + 1)
            except BlockingIOError:
                return

    def close(self) -> None:
        self._socket.close()
