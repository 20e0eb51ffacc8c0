"""GeoNetworking (EN 302 636-4-1) and BTP (EN 302 636-5-1) around a message."""

from __future__ import annotations

import struct
from typing import NamedTuple

from .messages import Origin, decidegrees, tenths_of_microdegrees

CAM_PORT, DENM_PORT, CPM_PORT = 2001, 2002, 2009
MAX_PACKET_BYTES = 2304
"""The most that an 802.11 frame holds."""

_VERSION, _PLAIN, _SECURED = 0x10, 1, 2
_BTP_A, _BTP_B = 1, 2
_BEACON, _SINGLE_HOP, _TO_CIRCLE = 0x10, 0x50, 0x40
_EXTENDED_BYTES = {0x10: 24, 0x20: 48, 0x50: 28, 0x51: 28, 0x60: 36, 0x61: 48} | {
    kind + shape: 44 for kind in (0x30, 0x40) for shape in range(3)
}
_ONE_SECOND = 1 << 2 | 1
_TRAFFIC_CLASSES = {DENM_PORT: 1, CAM_PORT: 2, CPM_PORT: 2}
_AREA_HOPS = 10
_ETHERNET_BROADCAST, _ETHERTYPE = b"\xff" * 6, b"\x89\x47"
# IEEE 1609.2 in OER: version 3, then unsecured data (0x80), or signed data (0x81) that holds it.
_UNSECURED, _SIGNED, _HOLDS_DATA = b"\x03\x80", b"\x03\x81", 0x40


class Unpacked(NamedTuple):
    port: int | None
    """None for a packet without BTP."""
    message: bytes
    stamp: int
    """When the sender last took its position, in ms modulo 2³²."""


def single_hop(origin: Origin, port: int, message: bytes) -> bytes:
    return _packet(origin, _SINGLE_HOP, 1, _position_vector(origin) + bytes(4), port, message)


def to_circle(origin: Origin, sequence: int, radius: int, port: int, message: bytes) -> bytes:
    """For all within `radius` metres of the origin."""
    area = struct.pack(">iiH6x", *tenths_of_microdegrees(origin.degrees), radius)
    extended = struct.pack(">H2x", sequence % 65536) + _position_vector(origin) + area
    return _packet(origin, _TO_CIRCLE, _AREA_HOPS, extended, port, message)


def _packet(origin: Origin, kind: int, hops: int, extended: bytes, port: int, message: bytes) -> bytes:
    basic = bytes([_VERSION | _PLAIN, 0, _ONE_SECOND, hops])
    mobile = 0 if origin.roadside else 0x80
    common = struct.pack(">4BHBx", _BTP_B << 4, kind, _TRAFFIC_CLASSES[port], mobile, len(message) + 4, hops)
    return basic + common + extended + struct.pack(">H2x", port) + message


def _position_vector(origin: Origin) -> bytes:
    address = struct.pack(">HBxI", origin.station_type << 10, 0x02, origin.station)  # a locally administered one
    accurate_speed = 0x8000 | round(origin.speed * 100) & 0x7FFF
    place = tenths_of_microdegrees(origin.degrees)
    return address + struct.pack(
        ">IiiHH", origin.time_ms % (1 << 32), *place, accurate_speed, decidegrees(origin.bearing)
    )


def unpacked(packet: bytes) -> Unpacked:
    """A signature is not checked.

    Raises ValueError if it is not a GeoNetworking packet, alone or in a broadcast Ethernet frame.
    """
    if packet.startswith(_ETHERNET_BROADCAST) and packet[12:14] == _ETHERTYPE:
        packet = packet[14:]
    if len(packet) < 12 or packet[0] not in (_VERSION | _PLAIN, _VERSION | _SECURED):
        raise ValueError("not GeoNetworking version 1")
    body = _secured_payload(packet[4:]) if packet[0] & _SECURED else packet[4:]
    if len(body) < 8 or body[1] not in _EXTENDED_BYTES:
        raise ValueError("an unknown header type")
    start, size = 8 + _EXTENDED_BYTES[body[1]], int.from_bytes(body[4:6], "big")
    if len(body) < start + size:
        raise ValueError("cut short")
    (stamp,) = struct.unpack_from(">I", body, 16 if body[1] in (_BEACON, _SINGLE_HOP) else 20)
    if body[0] >> 4 not in (_BTP_A, _BTP_B):
        return Unpacked(None, b"", stamp)
    if size < 4:
        raise ValueError("no BTP header")
    return Unpacked(int.from_bytes(body[start : start + 2], "big"), body[start + 4 : start + size], stamp)


def _secured_payload(data: bytes) -> bytes:
    if data.startswith(_SIGNED) and data[3] & _HOLDS_DATA:
        data = data[4:]
    if not data.startswith(_UNSECURED):
        raise ValueError("encrypted, or of another security version")
    start, size = 3, data[2]
    if size >= 0x80:
        start += size - 0x80
        size = int.from_bytes(data[3:start], "big")
    if len(data) < start + size:
        raise ValueError("cut short")
    return data[start : start + size]
