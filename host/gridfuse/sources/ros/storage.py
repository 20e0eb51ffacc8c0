"""What a bag's file offers, and the parts that chunked files have in common."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from io import SEEK_CUR, SEEK_END, BytesIO
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol, cast

from ..unpacking import PastLimit, limit_in

MAX_RECORD_BYTES = 1 << 30
MAX_OVERLAP_BYTES = 4 << 30
_TRUSTED_BYTES = 16 << 20
_WORTH_A_VIEW_BYTES = 1 << 16
_SHARED_CHUNKS, _LARGEST_SHARED_BYTES = 6, 16 << 20


class Message(NamedTuple):
    logged: int
    """Nanoseconds, on the recorder's clock."""
    topic: str
    data: bytes
    """A large one may be a memoryview, as ChunkContent gives it."""


class ChunkContent(BytesIO):
    """Gives large blocks as views, since copying a bag's images takes longer than reading them."""

    def __init__(self, content: bytes, start: int = 0) -> None:
        super().__init__(content)
        self._view = memoryview(content)
        self.seek(start)

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < _WORTH_A_VIEW_BYTES:
            return super().read(size)
        block = self._view[self.tell() :][:size]
        self.seek(len(block), SEEK_CUR)
        return cast(bytes, block)


@dataclass
class Topic:
    type: str
    """Without its package: LaserScan."""
    count: int = 0

    def __post_init__(self) -> None:
        self.type = self.type.rpartition("/")[2]


class Damage(Exception):
    """A file cannot be read past this place."""


class Storage(Protocol):
    """One file of serialised messages."""

    path: Path
    topics: dict[str, Topic]
    damage: str | None
    """Where the file stops making sense, if opening it showed that."""

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """Stream those topics in the order of recording. Raises Damage after the last message that can be read."""


class SharedChunks:
    """Scans and pictures are read side by side, out of the same chunks. This unpacks such a chunk only once."""

    def __init__(self, read: Callable[[int], Iterable[Message]]) -> None:
        self._read, self._recent = read, dict[int, list[Message]]()

    def messages(self, place: int, topics: Collection[str]) -> Iterator[Message]:
        chunk = []
        for message in self._recent.pop(place, None) or self._read(place):
            chunk.append(message)
            if message.topic in topics:
                yield message
        shared = any(len(message.data) >= _WORTH_A_VIEW_BYTES and message.topic not in topics for message in chunk)
        if shared and sum(len(message.data) for message in chunk) <= _LARGEST_SHARED_BYTES:
            self._recent = dict([*self._recent.items(), (place, chunk)][-_SHARED_CHUNKS:])


def in_time_order(chunks: Iterable[tuple[int, int]], read: Callable[[int], Iterable[Message]]) -> Iterator[Message]:
    """Merges chunks, given as (first time, place in the file). Only chunks that overlap in time are held together."""
    waiting: list[tuple[int, int, Message]] = []
    arrival, held = count(), 0
    try:
        for start, place in sorted(set(chunks)):
            while waiting and waiting[0][0] <= start:
                held -= len(waiting[0][2].data)
                yield heapq.heappop(waiting)[2]
            if held > MAX_OVERLAP_BYTES:
                cause = f"more than the limit of {MAX_OVERLAP_BYTES >> 20} MiB overlaps it in time; sort the bag"
                raise damage_at(place, PastLimit(cause))
            for message in read(place):
                held += len(message.data)
                heapq.heappush(waiting, (message.logged, next(arrival), message))
    except Damage:
        yield from (entry[2] for entry in sorted(waiting))
        raise
    yield from (entry[2] for entry in sorted(waiting))


def record_data(file: BinaryIO, size: int) -> bytes:
    """What is there of `size` bytes. A large size is not taken on trust, since `read` makes room for it first."""
    if size > MAX_RECORD_BYTES:
        raise PastLimit(f"it states {size} bytes; the limit is {MAX_RECORD_BYTES >> 20} MiB")
    if size > _TRUSTED_BYTES:
        start = file.tell()
        size = min(size, file.seek(0, SEEK_END) - start)
        file.seek(start)
    return file.read(size)


def damage_at(place: int, error: Exception) -> Damage:
    return Damage(f"reading stopped in the record at byte {place}{limit_in(error)}")
