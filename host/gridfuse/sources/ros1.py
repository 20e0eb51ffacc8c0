"""ROS 1 bags. The records are walked here, as rosbags needs a whole index and keeps an entry per message."""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterator
from io import SEEK_END
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from .recording import Recording
from .ros.storage import (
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
from .unpacking import decompressed, unpacked_head

if TYPE_CHECKING:
    from .ros.files import BagFiles

MAGIC = b"#ROSBAG V2.0\n"
MESSAGE, CHUNK, CONNECTION = b"\2", b"\5", b"\7"
_MALFORMED = (ValueError, KeyError, struct.error, StopIteration, OverflowError, OSError)
Fields = dict[bytes, bytes]


def _fields(header: bytes) -> Fields:
    fields, place, header = {}, 0, bytes(header)
    while place < len(header):
        (size,) = struct.unpack_from("<I", header, place)
        name, value = header[place + 4 : place + 4 + size].split(b"=", 1)
        fields[name] = value
        place += 4 + size
    return fields


def _sized(file: BinaryIO) -> tuple[bytes, bool]:
    """A block that follows its length, and whether all of it was there."""
    (size,) = struct.unpack("<I", file.read(4))
    data = record_data(file, size)
    return data, len(data) == size


def _record(file: BinaryIO) -> Iterator[tuple[Fields, bytes]]:
    """The next record or, for a chunk, the whole records in it."""
    fields, (data, whole) = _fields(_sized(file)[0]), _sized(file)
    if fields[b"op"] == CHUNK:
        if isinstance(file, ChunkContent):
            raise ValueError("a chunk within a chunk")
        # A chunk that was never closed has size 0; if it is not compressed, its records follow as if on their own.
        content = decompressed(fields[b"compression"].decode(), data, MAX_RECORD_BYTES) if data else b""
        inner = ChunkContent(content)
        while inner.tell() < len(content):
            yield from _record(inner)
    elif whole:
        yield fields, data
    if not whole:
        raise ValueError("a record is cut short")


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")


def _nanoseconds(field: bytes) -> int:
    return _number(field[:4]) * 10**9 + _number(field[4:])


class BagFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, Topic] = {}
        self.damage: str | None = None
        self._names: dict[int, str] = {}
        self._shared = SharedChunks(self._read)
        self._chunks: list[tuple[int, int, frozenset[str]]] | None = None
        try:
            self._chunks = self._read_index()
        except _MALFORMED:
            self._survey()

    def _connect(self, fields: Fields, data: bytes) -> None:
        name = self._names[_number(fields[b"conn"])] = fields[b"topic"].decode()
        self.topics.setdefault(name, Topic(_fields(data)[b"type"].decode()))

    def _read_index(self) -> list[tuple[int, int, frozenset[str]]]:
        chunks, topic_sets = [], dict[frozenset[str], frozenset[str]]()
        with self.path.open("rb") as file:
            file.seek(len(MAGIC))
            header = next(_record(file))[0]
            if not file.seek(_number(header[b"index_pos"])):
                raise ValueError("no index")
            for _ in range(_number(header[b"conn_count"])):
                self._connect(*next(_record(file)))
            for _ in range(_number(header[b"chunk_count"])):
                fields, data = next(_record(file))
                counts = list(struct.iter_unpack("<II", data))
                for connection, count in counts:
                    self.topics[self._names[connection]].count += count
                names = frozenset(self._names[connection] for connection, _ in counts)
                start, place = _nanoseconds(fields[b"start_time"]), _number(fields[b"chunk_pos"])
                chunks.append((start, place, topic_sets.setdefault(names, names)))
        return chunks

    def _survey(self) -> None:
        """Without an index, the topics are found by reading everything."""
        self.topics.clear()
        self._names.clear()
        self.damage = f"its index is missing; read to its end, at byte {self.path.stat().st_size}"
        try:
            for message in self._read(len(MAGIC), everything=True):
                self.topics[message.topic].count += 1
        except Damage as damage:
            self.damage = str(damage)

    def _read(self, place: int, everything: bool = False) -> Iterator[Message]:
        with self.path.open("rb") as file:
            end = file.seek(0, SEEK_END) if everything else place + 1
            try:
                file.seek(place)
                while (place := file.tell()) < end:
                    for fields, data in _record(file):
                        if fields[b"op"] == CONNECTION:
                            self._connect(fields, data)
                        elif fields[b"op"] == MESSAGE:
                            yield Message(_nanoseconds(fields[b"time"]), self._names[_number(fields[b"conn"])], data)
            except _MALFORMED as error:
                raise damage_at(place, error) from None

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        if self._chunks is None:
            return (message for message in self._read(len(MAGIC), everything=True) if message.topic in topics)
        chunks = ((start, place) for start, place, names in self._chunks if not names.isdisjoint(topics))
        return in_time_order(chunks, lambda place: self._shared.messages(place, topics))


def claims(path: Path) -> bool:
    return unpacked_head(path, len(MAGIC)) == MAGIC


def files_of(path: Path) -> BagFiles:
    from .ros.files import BagFiles
    from .ros.messages import ros1_decoder

    return BagFiles(path, [path], BagFile, ros1_decoder())


def read(path: Path) -> Recording:
    from .ros.bag import Bag

    return Bag(files_of(path))
