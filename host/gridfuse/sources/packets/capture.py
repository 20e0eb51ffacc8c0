"""The UDP datagrams in a pcap or pcapng file."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from gridfuse_codegen.errors import GridfuseError

from ..unpacking import UNPACK_ERRORS, PastLimit, limit_in

PCAPNG_MAGIC = b"\x0a\x0d\x0d\x0a"
PCAP_MAGICS = {
    b"\xd4\xc3\xb2\xa1": ("<", 1e-6),
    b"\xa1\xb2\xc3\xd4": (">", 1e-6),
    b"\x4d\x3c\xb2\xa1": ("<", 1e-9),
    b"\xa1\xb2\x3c\x4d": (">", 1e-9),
}
MAX_RECORD_BYTES = 1 << 24
MAX_UNFINISHED = 64
_ETHERNET = 1
# By link type: where the IP header starts. BSD loopback, Ethernet, raw, Linux cooked, raw IPv4, Linux cooked 2.
_IP_AT = {0: 4, _ETHERNET: 14, 101: 0, 113: 16, 228: 0, 276: 20}
_VLAN_TAGS = (b"\x81\x00", b"\x88\xa8")
_IP = struct.Struct(">BxHHHxB2x4s")
_UDP = struct.Struct(">2xHH2x")
_Record = tuple[float, int, bytes]


class Datagram(NamedTuple):
    sender: bytes
    """Its IPv4 address."""
    port: int
    """The one that it was sent to."""
    payload: bytes
    time: float


def datagrams(file: BinaryIO, note: Callable[[str], None]) -> Iterator[Datagram]:
    """Whole IPv4 datagrams, with fragments joined. `note` is told of damage."""
    unfinished: dict[tuple[bytes, int], dict[int, tuple[bytes, bool]]] = {}
    magic, count = file.read(4), 0
    try:
        for time, link, data in _pcapng(file) if magic == PCAPNG_MAGIC else _pcap(file, magic):
            count += 1
            at = _IP_AT.get(link, len(data))
            while link == _ETHERNET and data[at - 2 : at] in _VLAN_TAGS:
                at += 4
            if len(data) < at + _IP.size:
                continue
            version, size, number, fragment, protocol, sender = _IP.unpack_from(data, at)
            if version >> 4 != 4 or protocol != 17:
                continue
            start, end = at + 4 * (version & 15), len(data)
            if fragment & 0x3FFF:
                pieces = unfinished.setdefault((sender, number), {})
                pieces[8 * (fragment & 0x1FFF)] = data[start : at + size], bool(fragment & 0x2000)
                if len(unfinished) > MAX_UNFINISHED:
                    del unfinished[next(iter(unfinished))]
                if not (data := _joined(pieces)):
                    continue
                unfinished.pop((sender, number), None)
                start, end = 0, len(data)
            if end - start >= _UDP.size:
                port, length = _UDP.unpack_from(data, start)
                if start + length <= end:
                    yield Datagram(sender, port, data[start + _UDP.size : start + length], time)
                else:
                    note("some packets were cut short as they were captured; capture with `tcpdump -s 0`")
    except GridfuseError:
        raise
    except (struct.error, ValueError, IndexError, KeyError, *UNPACK_ERRORS) as error:
        note(f"truncated or corrupt: reading stopped after packet {count}{limit_in(error)}")


def _joined(pieces: dict[int, tuple[bytes, bool]]) -> bytes:
    parts, at = [], 0
    while at in pieces and pieces[at][0]:
        data, more = pieces[at]
        parts.append(data)
        at += len(data)
        if not more:
            return b"".join(parts)
    return b""


def _exactly(file: BinaryIO, size: int) -> bytes:
    if size > MAX_RECORD_BYTES:
        raise PastLimit(f"the next states {size} bytes; the limit is {MAX_RECORD_BYTES >> 20} MiB")
    if size < 0 or len(data := file.read(size)) < size:
        raise ValueError("not a whole record")
    return data


def _pcap(file: BinaryIO, magic: bytes) -> Iterator[_Record]:
    order, tick = PCAP_MAGICS[magic]
    link = struct.unpack(order + "16xI", file.read(20))[0] & 0xFFFF
    header = struct.Struct(order + "III4x")
    while head := file.read(16):
        seconds, ticks, size = header.unpack(head)
        yield seconds + ticks * tick, link, _exactly(file, size)


def _pcapng(file: BinaryIO) -> Iterator[_Record]:
    head, order = PCAPNG_MAGIC + file.read(8), "<"
    interfaces: list[tuple[int, float]] = []
    while head:
        if head.startswith(PCAPNG_MAGIC):
            order, interfaces = "<" if head[8] == 0x4D else ">", []
        kind, size, first = struct.unpack(order + "III", head)
        body = _exactly(file, size - 12)
        if kind == 1:
            interfaces.append((struct.unpack_from(order + "H", head, 8)[0], _tick(body[4:-4], order)))
        elif kind == 6:
            high, low, size = struct.unpack_from(order + "III", body)
            link, tick = interfaces[first]
            yield ((high << 32) + low) * tick, link, body[16 : 16 + size]
        head = file.read(12)


def _tick(options: bytes, order: str) -> float:
    """The seconds in one unit of an interface's time stamps."""
    at = 0
    while at < len(options):
        code, size = struct.unpack_from(order + "HH", options, at)
        if code == 9:
            return float((2.0 if options[at + 4] & 0x80 else 10.0) ** -(options[at + 4] & 0x7F))
        at += 4 + size + -size % 4
    return 1e-6
