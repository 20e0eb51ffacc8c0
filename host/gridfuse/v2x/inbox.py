"""What has been received and still holds. Everything else is dropped and counted."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from ..earth import Degrees, metres_between
from . import geonet
from .cam import decode_cam
from .cpm import decode_cpm
from .denm import ROADWORKS, Notice, decode_denm
from .messages import CAM, CPM, DENM, VERSION, ImplausibleError, Report, Thing

STALE_MS, EARLY_MS = 1000, 500
HOLDS_MS = {"object": 1600, "vehicle": 2100}
MAX_STATIONS, MAX_ENTRIES, MAX_EVENTS = 512, 4096, 1024
MAX_MESSAGES_A_SECOND = 100
MAX_DISTANCE_M, MAX_SPEED, MAX_JUMP_M, MAX_OBJECT_M = 2000.0, 100.0, 30.0, 1310.0
FIRST_ID = 1 << 30
_DROPPED = ("stale", "replayed", "malformed", "implausible", "overload", "objects")
_COUNTERS = ("received", "ignored", "unplaced", *(f"dropped_{why}" for why in _DROPPED))
_MESSAGE_ON = {geonet.CAM_PORT: CAM, geonet.DENM_PORT: DENM, geonet.CPM_PORT: CPM}
_FORGET_MS = 3000

Kind = Literal["object", "vehicle", "cone"]


@dataclass
class Entry:
    id: int
    station: int
    kind: Kind
    degrees: Degrees
    deviation: float
    thing: Thing
    expires_ms: int
    is_self: bool | None = None
    """Whether it is the receiving vehicle; None until that has been looked at."""


@dataclass
class _Peer:
    time_ms: int
    degrees: Degrees
    seen: dict[tuple[Kind, int, int], int] = field(default_factory=dict)
    """The times of its recent messages."""


class Inbox:
    def __init__(self, own_station: int) -> None:
        self._own_station = own_station
        self.counts = Counter(dict.fromkeys(_COUNTERS, 0))
        self.entries: dict[tuple[Kind, int, int], Entry] = {}
        self.peers: dict[int, _Peer] = {}
        self._events: dict[tuple[int, int], Notice] = {}
        self._ids = count()
        self._second, self._this_second = 0, Counter[int]()

    def take(self, packet: bytes, now: int, here: Degrees) -> None:
        try:
            outcome = self._take(packet, now, here)
        except ValueError:
            outcome = "dropped_malformed"
        except ImplausibleError:
            outcome = "dropped_implausible"
        self.counts[outcome] += 1

    def expire(self, now: int) -> None:
        """What lies in the future is from before the clock was set back."""
        self.entries = {k: e for k, e in self.entries.items() if e.thing.time_ms - _FORGET_MS <= now <= e.expires_ms}
        self._events = {k: e for k, e in self._events.items() if e.time_ms - _FORGET_MS <= now <= e.expires_ms}
        self.peers = {k: peer for k, peer in self.peers.items() if abs(now - peer.time_ms) <= _FORGET_MS}

    def _take(self, packet: bytes, now: int, here: Degrees) -> str:
        if len(packet) > geonet.MAX_PACKET_BYTES:
            raise ValueError("too long")
        port, message, stamp = geonet.unpacked(packet)
        if port not in _MESSAGE_ON:
            return "ignored"
        if len(message) < 6 or message[1] != _MESSAGE_ON[port]:
            raise ValueError("not the message of its port")
        station = int.from_bytes(message[2:6], "big")
        if message[0] != VERSION or station == self._own_station:
            return "ignored"
        if not self._is_within_rate(station, now):
            return "dropped_overload"
        if port == geonet.DENM_PORT:
            return self._take_notice(decode_denm(message), now, here)
        if port == geonet.CAM_PORT:
            return self._take_report(decode_cam(message, now, stamp), "vehicle", now, here)
        return self._take_report(decode_cpm(message), "object", now, here)

    def _is_within_rate(self, station: int, now: int) -> bool:
        if now // 1000 != self._second:
            self._second, self._this_second = now // 1000, Counter()
        self._this_second[station] += 1
        return self._this_second[station] <= MAX_MESSAGES_A_SECOND

    def _take_report(self, report: Report, kind: Kind, now: int, here: Degrees) -> str:
        if now - report.time_ms > STALE_MS:
            return "dropped_stale"
        _check_origin(report.time_ms, report.degrees, now, here)
        if report.station not in self.peers and len(self.peers) >= MAX_STATIONS:
            return "dropped_overload"
        peer = self.peers.setdefault(report.station, _Peer(report.time_ms, report.degrees))
        if (message := (kind, report.time_ms, report.segment)) in peer.seen:
            return "dropped_replayed"
        reach = MAX_JUMP_M + MAX_SPEED * abs(report.time_ms - peer.time_ms) / 1000
        if metres_between(report.degrees, peer.degrees) > reach:
            raise ImplausibleError("the station has jumped")
        if report.time_ms > peer.time_ms:
            peer.time_ms, peer.degrees = report.time_ms, report.degrees
        peer.seen = {key: time for key, time in peer.seen.items() if now - time <= STALE_MS} | {message: report.time_ms}
        for thing in report.things:
            expires = thing.time_ms + HOLDS_MS[kind]
            possible = abs(thing.velocity) <= MAX_SPEED and abs(thing.position) < MAX_OBJECT_M
            current = thing.time_ms - EARLY_MS <= now <= expires
            if not (possible and current and self._keep(report, kind, thing, expires)):
                self.counts["dropped_objects"] += 1
        return "received"

    def _take_notice(self, notice: Notice, now: int, here: Degrees) -> str:
        if notice.cause != ROADWORKS and not notice.cancelled:
            return "ignored"
        if notice.expires_ms < now:
            return "dropped_stale"
        _check_origin(notice.time_ms, notice.degrees, now, here)
        known = self._events.get(notice.event)
        if known and notice.time_ms <= known.time_ms:
            return "ignored" if notice.time_ms == known.time_ms else "dropped_replayed"  # a DENM is meant to repeat
        if not known and len(self._events) >= MAX_EVENTS:
            return "dropped_overload"
        # Remembered for as long as an earlier version holds, so that a replay cannot bring that back.
        self._events[notice.event] = notice._replace(
            expires_ms=max(notice.expires_ms, known.expires_ms if known else 0)
        )
        station, number = notice.event
        if notice.cancelled:
            self.entries.pop(("cone", station, number), None)
            return "received"
        report = Report(station, notice.time_ms, notice.degrees, [], notice.deviation)
        kept = self._keep(report, "cone", Thing(number, notice.time_ms, 0j), notice.expires_ms)
        return "received" if kept else "dropped_overload"

    def _keep(self, report: Report, kind: Kind, thing: Thing, expires: int) -> bool:
        key = kind, report.station, thing.id
        known = self.entries.get(key)
        if not known and len(self.entries) >= MAX_ENTRIES:
            return False
        if not known or thing.time_ms >= known.thing.time_ms:
            number = known.id if known else FIRST_ID + next(self._ids) % FIRST_ID
            self.entries[key] = Entry(number, report.station, kind, report.degrees, report.deviation, thing, expires)
        return True


def _check_origin(time_ms: int, degrees: Degrees, now: int, here: Degrees) -> None:
    if time_ms - now > EARLY_MS:
        raise ImplausibleError("from the future")
    if metres_between(degrees, here) > MAX_DISTANCE_M:
        raise ImplausibleError("beyond a radio's reach")
