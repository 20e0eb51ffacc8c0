"""The host's side of the wire protocol, over any channel."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import NamedTuple

from gridfuse_codegen import records, wire
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.lines import Line
from gridfuse_codegen.rig import Rig

from ..edge_data import EdgeCloud, EdgeFrame, EdgeResult
from .answers import raise_if_refused, result_of
from .capacity import traffic_of
from .channel import Channel
from .codec import Packet, frame_packets, look_packets, pack, retina_packets
from .handshake import EdgeInfo, accept_welcome
from .inbox import Inbox
from .local import LocalLink
from .outbox import Outbox

MAX_BYTES_A_CELL, MAX_OTHER_BYTES = 8, 4 << 20
"""In one answer: the planes, and the lists."""


class _Unanswered(NamedTuple):
    sequence: int
    session: int
    packet_sizes: list[int]


class WireLink:
    """A link to an edge that speaks the protocol. It owns the channel.

    After `retry` seconds of silence it asks the edge what became of a frame; after `timeout` it gives up.
    """

    silence = "it may be hung, or not a gridfuse edge"
    line: Line | None = None
    """What the transport can carry, where that is known."""
    checked = True
    """False saves the time of the CRCs, on a channel that cannot damage packets."""

    def __init__(self, channel: Channel, rig: Rig, timeout: float = 30.0, retry: float = 0.25) -> None:
        self._channel = channel
        self._rig = rig
        self._outbox = Outbox(channel)
        self._inbox = Inbox(channel, self._outbox, timeout, retry, self.silence, self.checked)
        self._sent = int.from_bytes(os.urandom(4), "little")  # so that an earlier session's answers cannot match
        self._retinas = count(self._sent)
        self._lost = self._resets = 0
        self._edge_counters: dict[str, int] = {}
        try:
            self.edge = self._shake_hands()
        except BaseException:
            channel.close()
            raise

    @property
    def classifier(self) -> str | None:
        """The provider with which the edge classifies, if it does."""
        return self.edge.classifier

    def exchange(self, frames: Iterable[EdgeFrame]) -> Iterator[EdgeResult | None]:
        unanswered: deque[_Unanswered] = deque()
        source = iter(frames)
        source_error = None
        while True:
            try:
                frame = next(source)
            except StopIteration:
                break
            except Exception as error:  # the frames that were read ahead of it still get their results
                source_error = error
                break
            next_due = time.monotonic() + frame.next_in
            unanswered.append(sent := self._send(frame))
            while unanswered and (
                len(unanswered) >= self.edge.window or (frame.next_in and self._inbox.has_answer_by(next_due))
            ):
                yield self._answer(unanswered.popleft())
            if self.classifier and (pictures := frame.look()) is not None:
                packets = look_packets(pictures, sent.sequence, self.edge.chunk_bytes, self.checked)
                self._channel.send(list(packets))
        yield from map(self._answer, unanswered)
        if source_error:
            raise source_error

    def steer(self, retina: bytes) -> bytes | None:
        self._rig.require_steering()
        sequence = next(self._retinas) % 2**32
        packets = list(retina_packets(retina, sequence, self._outbox.longest_tail(self.edge.chunk_bytes, wire.RETINA)))

        def is_reply(packet: Packet) -> bool:
            return self._was_reset(packet) or (
                packet.message is wire.STEERED and packet.sequence == sequence and packet.is_whole
            )

        def reminder() -> bytes:
            """The question must not overtake its retina."""
            return self._outbox.poll()[1] if self._outbox.is_holding_back else packets[-1]

        if self._inbox.failure:
            raise GridfuseError(self._inbox.failure)
        self._outbox.send(packets)
        reply = self._inbox.take_ahead(is_reply, reminder)
        if self._was_reset(reply):
            self._start_again()
            return None
        return bytes(reply.body[: records.STEERING.codec.size]) if reply.fields["whole"] else None

    def health(self) -> dict[str, int | str]:
        """The edge's counters are left out, or are the last that it gave, once it is closed, dead or silent."""
        tokens = set()

        def poll() -> bytes:
            token, packet = self._outbox.poll()
            tokens.add(token)
            return packet

        def is_reply(packet: Packet) -> bool:
            return self._was_reset(packet) or (
                packet.message is wire.HEALTH and packet.part in tokens and packet.is_whole
            )

        if not self._inbox.failure:
            with suppress(GridfuseError):
                self._channel.send([poll()])
                reply = self._inbox.take(is_reply, poll)
                self._edge_counters = reply.fields if reply.message is wire.HEALTH else {}
        return {
            "board": self.edge.board,
            "vector_path": self.edge.vector_path,
            "threads": self.edge.threads,
            "tracker": "yes" if self.edge.offered & wire.OBJECTS.bit else "no",
            "frames_lost": self._lost,
            "corrupt_packets": self._inbox.corrupt,
            "skipped_packets": self._inbox.skipped,
            "resets": self._resets,
            "outages": self._inbox.outages,
            **{f"edge_{name}": value for name, value in self._edge_counters.items()},
        }

    def close(self) -> None:
        self._inbox.failure = "the link is closed"
        self._channel.close()

    def _hello(self) -> bytes:
        return pack(wire.HELLO, self._sent)

    def _shake_hands(self) -> EdgeInfo:
        self._sent = (self._sent + 1) % 2**32
        self._outbox.start(self._sent, 0)
        self._channel.send([self._hello()])
        welcome = self._inbox.take(
            lambda packet: packet.message is wire.WELCOME and packet.sequence == self._sent, self._hello, eager=True
        )
        edge = accept_welcome(welcome, self._rig)
        self._outbox.start(self._sent, edge.buffer_bytes)
        return edge

    def _start_again(self) -> None:
        self._resets += 1
        self.edge = self._shake_hands()

    def _send(self, frame: EdgeFrame) -> _Unanswered:
        self._sent = (self._sent + 1) % 2**32
        chunk_bytes = self._outbox.longest_tail(self.edge.chunk_bytes)
        packets = list(frame_packets(self._fit(frame), self._sent, frame.wanted, chunk_bytes, self.checked))
        self._outbox.send(packets, self._sent)
        return _Unanswered(self._sent, self._resets, list(map(len, packets)))

    def _fit(self, frame: EdgeFrame) -> EdgeFrame:
        """An edge that takes no points gets its clouds as integers."""
        if self.edge.max_points or not any(isinstance(reading, EdgeCloud) for reading in frame.readings):
            return frame
        return self._preparer.prepare(frame)

    @cached_property
    def _preparer(self) -> LocalLink:
        return LocalLink(self._rig, tracking=False)

    @staticmethod
    def _was_reset(packet: Packet) -> bool:
        no_session = wire.REASONS.index(wire.NO_SESSION)
        return packet.message is wire.FAILED and packet.is_whole and packet.fields["reason"] == no_session

    def _answer(self, frame: _Unanswered) -> EdgeResult | None:
        packets = self._packets_of(frame.sequence) if frame.session == self._resets else None
        if packets is None:
            self._lost += 1
            return None
        traffic = traffic_of(self.line, frame.packet_sizes, packets) if self.line else None
        return result_of(packets, self.edge, frame.session, traffic)

    def _packets_of(self, sequence: int) -> list[Packet] | None:
        """The edge answers in order, so anything about a later frame means that this one is lost."""

        def is_current(packet: Packet) -> bool:
            is_ours = (packet.sequence - sequence) % 2**32 <= (self._sent - sequence) % 2**32
            return packet.is_whole and packet.message is not wire.STEERED and (is_ours or self._was_reset(packet))

        packets, left = [], MAX_BYTES_A_CELL * self.edge.width * self.edge.height + MAX_OTHER_BYTES
        for part in count():
            packet = self._inbox.take(is_current, lambda: self._outbox.poll()[1])
            if self._was_reset(packet):
                self._start_again()
                break
            if packet.sequence != sequence:
                self._inbox.put_back(packet)
                break
            if packet.message is wire.FAILED:
                raise_if_refused(packet, self._rig)
            if packet.part != part % 2**16 or packet.message not in (wire.RESULT, wire.DONE):
                break
            if (left := left - len(packet.body)) < 0:
                raise GridfuseError("the edge's answer to a frame is longer than any for this grid can be")
            packets.append(packet)
            if packet.message is wire.DONE:
                return packets
        return None
