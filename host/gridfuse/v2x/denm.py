"""The Decentralized Environmental Notification Message (EN 302 637-3, TS 103 831), for roadworks."""

from __future__ import annotations

from typing import NamedTuple

from ..earth import Degrees
from . import uper
from .messages import DENM, Fields, Origin, header_fields, place_fields, read_place

ROADWORKS = 3
REACH_M = 500
_WITHIN_500_M, _ALL_DIRECTIONS, _CANCELLATION = 3, 0, 0
_DEFAULT_VALIDITY_S = 600


class Notice(NamedTuple):
    station: int
    event: tuple[int, int]
    """The station that first reported it, and its number there."""
    time_ms: int
    expires_ms: int
    degrees: Degrees
    deviation: float
    cause: int | None
    cancelled: bool


def encode_roadworks(origin: Origin, number: int, validity_s: int, cancel: bool = False) -> bytes:
    event: Fields = {"origin": origin.station, "number": number, "stationType": origin.station_type}
    event |= {"detected": origin.time_ms, "time": origin.time_ms, "place": place_fields(origin.degrees)}
    event |= {"reach": _WITHIN_500_M, "directions": _ALL_DIRECTIONS}
    if validity_s != _DEFAULT_VALIDITY_S:
        event["validity"] = validity_s
    situation = {"quality": 0, "cause": {"code": ROADWORKS, "detail": 0}}
    notice: Fields = {"event": event, "situation": situation, "approach": {"paths": [[]]}}
    if cancel:
        notice = {"event": event | {"ending": _CANCELLATION}}
    return uper.encode("Denm", {"header": header_fields(DENM, origin), "notice": notice})


def decode_denm(data: bytes) -> Notice:
    fields = uper.decode("Denm", data)
    station, event = fields["header"]["station"], fields["notice"]["event"]
    situation = None if "ending" in event else fields["notice"].get("situation")
    return Notice(
        station,
        (event["origin"], event["number"]),
        event["time"],
        min(event["detected"], event["time"]) + 1000 * event.get("validity", _DEFAULT_VALIDITY_S),
        *read_place(event["place"]),
        cause=situation["cause"]["code"] if situation else None,
        cancelled=event.get("ending") == _CANCELLATION and event["origin"] == station,
    )
