"""The MCAP storage of ROS 2 bags. The records are walked here, as the library drops a chunk that is cut short."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Collection, Iterator
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, ChunkIndex, Schema, Statistics

from ..unpacking import decompressed
from .storage import (
    MAX_RECORD_BYTES,
    ChunkContent,
    Damage,
    Message,
    SharedChunks,
    Topic,
    damage_at,
    in_time_order,
    record_data,
)

MAGIC_BYTES = 8
_RECORD = struct.Struct("<BQ")
_FOOTER = struct.Struct("<BQQQI8s")
_CHUNK = struct.Struct("<QQQII")
_MESSAGE = struct.Struct("<HIQQ")
_MALFORMED = (ValueError, KeyError, struct.error, McapError, OverflowError, OSError)


def _record(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The next record or, for a chunk, the whole records in it."""
    opcode, size = _RECORD.unpack(file.read(_RECORD.size))
    if not opcode or (opcode == Opcode.CHUNK and isinstance(file, ChunkContent)):
        raise ValueError("not a record")
    data = record_data(file, size)
    if opcode == Opcode.CHUNK:
        *_, crc, name_size = _CHUNK.unpack_from(data)
        name_end = _CHUNK.size + name_size
        method, content, start = str(data[_CHUNK.size : name_end], "utf-8"), data, name_end + 8
        if method:
            content, start = decompressed(method, data[start:], MAX_RECORD_BYTES), 0
        if crc and len(data) == size and zlib.crc32(memoryview(content)[start:]) != crc:
            raise ValueError("wrong checksum")
        inner = ChunkContent(content, start)
        while inner.tell() < len(content):
            yield from _record(inner)
    elif len(data) == size:
        yield opcode, data
    if len(data) < size:
        raise ValueError("a record is cut short")


class McapFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, Topic] = {}
        self.damage: str | None = None
        self._types: dict[int, str] = {0: ""}
        self._names: dict[int, str] = {}
        self._shared = SharedChunks(self._read)
        self._chunks: list[tuple[int, int, frozenset[int]]] = []
        self.has_summary = False
        try:
            self._read_summary()
            self.has_summary = True
        except _MALFORMED:
            self._survey()

    def _declare(self, opcode: int, data: bytes) -> None:
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(ReadDataStream(BytesIO(data)))
            self._types[schema.id] = schema.name
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(ReadDataStream(BytesIO(data)))
            kind, encoding = self._types[channel.schema_id], channel.message_encoding
            self._names[channel.id] = channel.topic
            self.topics.setdefault(channel.topic, Topic(kind if encoding == "cdr" else f"{kind} in {encoding}"))

    def _read_summary(self) -> None:
        counts, channel_sets = None, dict[frozenset[int], frozenset[int]]()
        with self.path.open("rb") as file:
            end = file.seek(-_FOOTER.size, SEEK_END)
            opcode, _, start, _, _, magic = _FOOTER.unpack(file.read())
            if opcode != Opcode.FOOTER or not magic.startswith(b"\x89MCAP") or not file.seek(start):
                raise ValueError("no summary")
            while file.tell() < end:
                for opcode, data in _record(file):
                    self._declare(opcode, data)
                    if opcode == Opcode.STATISTICS:
                        counts = Statistics.read(ReadDataStream(BytesIO(data))).channel_message_counts
                    elif opcode == Opcode.CHUNK_INDEX:
                        index = ChunkIndex.read(ReadDataStream(BytesIO(data)))
                        channels = frozenset(index.message_index_offsets)
                        channels = channel_sets.setdefault(channels, channels)
                        self._chunks.append((index.message_start_time, index.chunk_start_offset, channels))
        if not counts:
            raise ValueError("no statistics")
        for channel, count in counts.items():
            self.topics[self._names[channel]].count += count

    def _survey(self) -> None:
        """Without a summary, the topics are found by reading everything."""
        self.topics.clear()
        self._names.clear()
        self._chunks.clear()
        try:
            for message in self.in_file_order():
                self.topics[message.topic].count += 1
        except Damage as damage:
            self.damage = str(damage)

    def _read(self, place: int, everything: bool = False) -> Iterator[Message]:
        with self.path.open("rb") as file:
            try:
                file.seek(place)
                while True:
                    place = file.tell()
                    for opcode, data in _record(file):
                        if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                            return
                        if opcode == Opcode.MESSAGE:
                            channel, _, logged, _ = _MESSAGE.unpack_from(data)
                            yield Message(logged, self._names[channel], data[_MESSAGE.size :])
                        else:
                            self._declare(opcode, data)
                    if not everything:
                        return
            except _MALFORMED as error:
                raise damage_at(place, error) from None

    def in_file_order(self) -> Iterator[Message]:
        return (Message(logged, topic, bytes(data)) for logged, topic, data in self._read(MAGIC_BYTES, everything=True))

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        if not self._chunks:
            return (message for message in self.in_file_order() if message.topic in topics)
        wanted = {channel for channel, name in self._names.items() if name in topics}
        chunks = ((start, place) for start, place, channels in self._chunks if not channels or channels & wanted)
        return in_time_order(chunks, lambda place: self._shared.messages(place, topics))
