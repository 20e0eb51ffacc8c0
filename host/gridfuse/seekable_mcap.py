"""Finds a topic's messages in an MCAP file without unpacking its chunks."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator
from io import SEEK_CUR

import numpy as np
from mcap.opcode import Opcode

from .sources.ros.mcap_file import MAGIC_BYTES, McapFile
from .sources.ros.storage import Message

_RECORD, _INDEX = struct.Struct("<BQ"), struct.Struct("<HI")


class SeekableMcap(McapFile):
    def index(self, topic: str) -> tuple[array[int], array[int]]:
        """Each message's time in nanoseconds and the place of its chunk, in the order of the file.

        It walks the indexes that follow each chunk, which a file without a summary has too.
        """
        times, places, chunk = array("Q"), array("Q"), 0
        end = self.path.stat().st_size
        with self.path.open("rb") as file:
            place = file.seek(MAGIC_BYTES)
            while place + _RECORD.size <= end:
                opcode, size = _RECORD.unpack(file.read(_RECORD.size))
                if opcode in (0, Opcode.DATA_END) or place + _RECORD.size + size > end:
                    break
                if opcode == Opcode.CHUNK:
                    chunk = place
                if opcode == Opcode.MESSAGE_INDEX and size % 16 == _INDEX.size:
                    content = file.read(size)
                    if self._names.get(_INDEX.unpack_from(content)[0]) == topic:
                        entries = np.frombuffer(content, "<u8", offset=_INDEX.size).reshape(-1, 2)
                        times.extend(entries[entries[:, 1].argsort(), 0].tolist())
                        places.extend([chunk] * len(entries))
                    size = 0
                place = file.seek(size, SEEK_CUR)
        return times, places

    def chunk(self, place: int) -> Iterator[Message]:
        return (Message(logged, topic, bytes(data)) for logged, topic, data in self._read(place))
