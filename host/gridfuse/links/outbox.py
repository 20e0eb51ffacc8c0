"""Sending packets no faster than a small board reads them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count

from gridfuse_codegen import wire

from .channel import Channel
from .codec import Packet, pack

_POLL_BYTES = wire.packet_bytes(wire.POLL) + 1


def _on_the_line(packet: bytes) -> int:
    return len(packet) + len(packet) // 254 + 3


class Outbox:
    """Keeps what the edge may not have read yet within its buffer.

    The edge answers in order, so the `health` that answers a `poll` shows that it has read everything before it.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._tokens = count()
        self.start(0, 0)

    def start(self, sequence: int, buffer_bytes: int) -> None:
        """Begin a session, and forget what was waiting. A buffer of 0 bytes sets no limit."""
        self._room = buffer_bytes - buffer_bytes // 8  # the rest is for reminders
        self._last_whole = sequence
        self._waiting: deque[tuple[bytes, int | None]] = deque()
        self._marks: dict[int, int] = {}
        self._sent_bytes = self._marked_bytes = self._read_bytes = 0

    def longest_tail(self, chunk_bytes: int, message: wire.Message = wire.DATA) -> int:
        """Two packets with their polls fit the buffer, so that one travels while the other is read."""
        fitting = self._room // 2 - wire.packet_bytes(message) - _POLL_BYTES - 2
        return min(chunk_bytes, max(fitting, 16)) if self._room else chunk_bytes

    @property
    def is_holding_back(self) -> bool:
        return bool(self._waiting)

    def send(self, packets: list[bytes], sequence: int | None = None) -> None:
        """With `sequence`, the packets are that frame."""
        self._waiting.extend((packet, None) for packet in packets[:-1])
        self._waiting.append((packets[-1], sequence))
        self._release()

    def poll(self) -> tuple[int, bytes]:
        """A poll to send now, and the part number of its answer. It gives up no frame that is still being sent."""
        token = next(self._tokens) % 2**16
        if self._room:
            self._marks[token] = self._marked_bytes = self._sent_bytes = self._sent_bytes + _POLL_BYTES
        return token, pack(wire.POLL, self._last_whole, token)

    def notice(self, packets: Iterable[Packet]) -> bool:
        """Returns whether the packets show that the edge has read more of what was held back."""
        was_waiting = len(self._waiting)
        for packet in packets:
            if packet.message is wire.HEALTH and packet.part in self._marks:
                self._read_bytes = self._marks[packet.part]
                self._marks = {token: at for token, at in self._marks.items() if at > self._read_bytes}
        self._release()
        return len(self._waiting) < was_waiting

    def _release(self) -> None:
        if packets := list(self._fitting()):
            self._channel.send(packets)

    def _fitting(self) -> Iterator[bytes]:
        while self._waiting:
            packet, ends_frame = self._waiting[0]
            unread = self._sent_bytes - self._read_bytes
            if self._room and unread and unread + _on_the_line(packet) + _POLL_BYTES > self._room:
                if not self._marks:
                    yield self.poll()[1]
                return
            self._waiting.popleft()
            self._sent_bytes += _on_the_line(packet)
            self._last_whole = self._last_whole if ends_frame is None else ends_frame
            yield packet
            if self._room and self._sent_bytes - self._marked_bytes >= self._room // 4:
                yield self.poll()[1]
