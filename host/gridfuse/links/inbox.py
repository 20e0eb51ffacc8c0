"""Waiting for the edge's packets."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

from gridfuse_codegen import wire
from gridfuse_codegen.errors import GridfuseError

from .channel import Channel, OutageError
from .codec import Packet, unpack
from .outbox import Outbox

_SLOWEST_REMINDERS = 8  # times `retry`
_REPEATED = (wire.WELCOME, wire.HEALTH, wire.STEERED)  # reminders cause spare ones


class Inbox:
    """The intact packets of a channel, in order. Once the edge is dead or silent, every wait fails at once."""

    def __init__(
        self, channel: Channel, outbox: Outbox, timeout: float, retry: float, silence: str, checked: bool
    ) -> None:
        self._channel = channel
        self._outbox = outbox
        self._timeout = timeout
        self._retry = retry
        self._silence = silence
        self._checked = checked
        self._outage: str | None = None
        self._packets: deque[Packet] = deque()
        self.failure: str | None = None
        self.corrupt = self.skipped = self.outages = 0

    def take(self, is_useful: Callable[[Packet], bool], reminder: Callable[[], bytes], eager: bool = False) -> Packet:
        """The next useful packet. While none comes, send a `reminder`: ever more rarely, unless `eager`.

        An edge that is merely slow has to keep the reminders in its buffer.
        """
        waited, pause = 0.0, self._retry
        due = pause
        while True:
            while self._packets:
                if is_useful(packet := self._packets.popleft()):
                    return packet
                self.skipped += packet.message not in _REPEATED
            if waited >= self._timeout:
                self.failure = f"the edge has not answered for {self._timeout:g} s; {self._outage or self._silence}"
            if self.failure:
                raise GridfuseError(self.failure)
            if waited >= due:
                self._channel.send([reminder()])
                pause = pause if eager else min(2 * pause, _SLOWEST_REMINDERS * self._retry)
                due = waited + pause
            started = time.monotonic()
            if self._receive(self._retry):
                waited, due, pause = 0.0, self._retry, self._retry
            else:  # our own suspension is not the edge's silence
                waited += min(time.monotonic() - started, 2 * self._retry)

    def take_ahead(self, is_useful: Callable[[Packet], bool], reminder: Callable[[], bytes]) -> Packet:
        """`take`, but the answers to frames that come first are kept for later."""
        kept = []

        def is_useful_or_kept(packet: Packet) -> bool:
            return is_useful(packet) or packet.message in (wire.RESULT, wire.DONE, wire.FAILED)

        while not is_useful(packet := self.take(is_useful_or_kept, reminder)):
            kept.append(packet)
        self._packets.extendleft(reversed(kept))
        return packet

    def has_answer_by(self, deadline: float) -> bool:
        """Whether the end of an answer has arrived, or does before `time.monotonic` reaches the deadline."""
        while not any(packet.message in (wire.DONE, wire.FAILED) for packet in self._packets):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._receive(min(left, self._retry))
        return True

    def put_back(self, packet: Packet) -> None:
        self._packets.appendleft(packet)

    def _receive(self, timeout: float) -> bool:
        """Returns whether sending has advanced."""
        try:
            received = self._channel.receive(timeout)
        except OutageError as outage:
            self.outages += self._outage is None
            self._outage = str(outage)
            return False
        except GridfuseError as error:
            self.failure = str(error)
            raise
        self._outage = None
        intact = [packet for data in received if (packet := unpack(data, self._checked))]
        self.corrupt += len(received) - len(intact)
        self._packets.extend(packet for packet in intact if packet.message is not wire.STALE)
        return self._outbox.notice(intact)
