"""Packets to and from bytes, by the wire schema."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import wire

from ..edge_data import EdgeFrame, EdgePicture, EdgePrepared, EdgeScan

_TO_HOST = {message.kind: message for message in (*wire.TO_HOST, wire.STEERED)}
_HEADER = wire.HEADER.codec


@dataclass(frozen=True)
class Packet:
    """An intact packet from the edge."""

    message: wire.Message
    sequence: int
    part: int
    body: memoryview

    @property
    def is_whole(self) -> bool:
        return len(self.body) >= self.message.codec.size

    @cached_property
    def fields(self) -> dict[str, int]:
        values = self.message.codec.unpack_from(self.body)[len(self.message.records) :]
        return {field.name: value for field, value in zip(self.message.fields, values, strict=True)}

    @property
    def tail(self) -> memoryview:
        return self.body[self.message.codec.size :]


def pack(
    message: wire.Message,
    sequence: int,
    part: int = 0,
    tail: bytes | memoryview = b"",
    checked: bool = True,
    **values: Any,
) -> bytes:
    """One packet with its CRC. `values` has the message's records and fields, by name."""
    names = [record.name for record in message.records] + [field.name for field in message.fields]
    head = _HEADER.pack(sequence % 2**32, part % 2**16, message.kind) + message.codec.pack(*map(values.get, names))
    crc = zlib.crc32(tail, zlib.crc32(head)) if checked else 0
    return b"".join((head, tail, crc.to_bytes(wire.CRC_BYTES, "little")))


def unpack(packet: bytes, has_crc: bool = True) -> Packet | None:
    """None if the packet is damaged, or not a message to the host."""
    checked, crc = memoryview(packet)[: -wire.CRC_BYTES], packet[-wire.CRC_BYTES :]
    if len(checked) < _HEADER.size or (has_crc and zlib.crc32(checked) != int.from_bytes(crc, "little")):
        return None
    sequence, part, kind = _HEADER.unpack_from(checked)
    return Packet(_TO_HOST[kind], sequence, part, checked[_HEADER.size :]) if kind in _TO_HOST else None


def frame_packets(
    frame: EdgeFrame, sequence: int, wanted: int, chunk_bytes: int, checked: bool = True
) -> Iterator[bytes]:
    part = count()
    yield pack(wire.BEGIN, sequence, next(part), frame=frame.header, wanted=wanted)
    for reading in frame.readings:
        values: NDArray[Any]
        if isinstance(reading, EdgeScan):
            values = np.ascontiguousarray(reading.beams, "<u2")
            yield pack(wire.BEAMS, sequence, next(part), scan=reading.shape, pose=reading.pose, sensor=reading.sensor)
        elif isinstance(reading, EdgePrepared):
            values = reading.content
            yield pack(wire.PREPARED, sequence, next(part), pose=reading.pose, sensor=reading.sensor, size=len(values))
        else:
            values = np.ascontiguousarray(reading.points, "<f4")
            rows, stride = values.shape
            yield pack(
                wire.POINTS, sequence, next(part), pose=reading.pose, sensor=reading.sensor, count=rows, stride=stride
            )
        data = values.reshape(-1).view(np.uint8).data
        for start in range(0, len(data), chunk_bytes):
            yield pack(wire.DATA, sequence, next(part), data[start : start + chunk_bytes], checked)
    yield pack(wire.END, sequence, next(part))


def look_packets(pictures: Sequence[EdgePicture], sequence: int, chunk_bytes: int, checked: bool) -> Iterator[bytes]:
    for picture in pictures:
        yield pack(wire.PICTURE, sequence, view=picture.view)
        data = np.ascontiguousarray(picture.pixels).reshape(-1).data
        for start in range(0, len(data), chunk_bytes):
            yield pack(wire.PIXELS, sequence, 0, data[start : start + chunk_bytes], checked, offset=start)
    yield pack(wire.LOOK, sequence)


def retina_packets(retina: bytes, sequence: int, chunk_bytes: int) -> Iterator[bytes]:
    for start in range(0, len(retina), chunk_bytes):
        yield pack(wire.RETINA, sequence, 0, retina[start : start + chunk_bytes], offset=start)
    yield pack(wire.STEER, sequence)


def decode_result(pieces: Sequence[Packet], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Join one result's packets into a flat array that owns its memory. Raises ValueError for a partial item."""
    run = np.dtype([("extra", "u1"), ("value", dtype)])
    parts = []
    for piece in pieces:
        if piece.fields["runs"]:
            runs = np.frombuffer(piece.tail, run)
            parts.append(np.repeat(runs["value"], runs["extra"].astype(np.intp) + 1).view(np.uint8).data)
        else:
            parts.append(piece.tail)
    return np.frombuffer(bytearray().join(parts), dtype)
