"""What a bag's file offers, and the parts that chunked files have in common."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from io import SEEK_CUR, BytesIO
from itertools import count
from pathlib import Path
from typing import NamedTuple, Protocol, cast

MAX_RECORD_BYTES = 1 << 30
_WORTH_A_VIEW_BYTES = 1 << 16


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


def in_time_order(chunks: Iterable[tuple[int, int]], read: Callable[[int], Iterable[Message]]) -> Iterator[Message]:
    """Merges chunks, given as (first time, place in the file). Only chunks that overlap in time are held together."""
    waiting: list[tuple[int, int, Message]] = []
    arrival = count()
    try:
        for start, place in sorted(chunks):
            while waiting and waiting[0][0] <= start:
                yield heapq.heappop(waiting)[2]
            for message in read(place):
                heapq.heappush(waiting, (message.logged, next(arrival), message))
    except Damage:
        yield from (entry[2] for entry in sorted(waiting))
        raise
    yield from (entry[2] for entry in sorted(waiting))


def decompressed(method: str, data: bytes) -> bytes:
    """As much as the data holds, even where it is cut short. Raises ValueError if it is corrupt."""
    import bz2

    import lz4.frame
    import zstandard

    try:
        if method in ("", "none"):
            return data
        if method == "bz2":
            return bz2.BZ2Decompressor().decompress(data, MAX_RECORD_BYTES)
        if method == "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data))
        if method == "zstd":
            return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    except (OSError, RuntimeError, zstandard.ZstdError) as error:
        raise ValueError(f"{method}: {error}") from None
    raise ValueError(f"compression {method[:20]!r} is not supported")
