"""The Cooperative Awareness Message (EN 302 637-2, TS 103 900): the station itself."""

from __future__ import annotations

import cmath
import math

from . import uper
from .geodesy import direction_of
from .messages import (
    CAM,
    CLASS_OF_TYPE,
    NO_ERROR,
    Fields,
    ImplausibleError,
    Origin,
    Report,
    Thing,
    clamped,
    decidegrees,
    decimetres,
    header_fields,
    place_fields,
    read_place,
)

_BACKWARD, _STAMP_LAG_MS = 1, 2000
_NO_SPEED, _NO_LENGTH, _NO_WIDTH = 16383, 1023, 62
_USUAL_LENGTH, _USUAL_WIDTH, _VELOCITY_DEVIATION = 4.5, 1.8, 0.2


def encode_cam(origin: Origin, size: tuple[float, float], yaw_rate: float = 0.0, with_history: bool = False) -> bytes:
    """A vehicle's origin is the middle of its front. `size` is its length and width."""
    awareness: Fields = {"basics": {"stationType": origin.station_type, "place": place_fields(origin.degrees)}}
    awareness["state"] = ("roadside", {}) if origin.roadside else ("vehicle", _vehicle(origin, size, yaw_rate))
    if with_history and not origin.roadside:
        awareness["history"] = "vehicle", {"role": 0, "lights": 0, "path": []}
    fields = {"header": header_fields(CAM, origin), "time": origin.time_ms % 65536, "awareness": awareness}
    return uper.encode("Cam", fields)


def _vehicle(origin: Origin, size: tuple[float, float], yaw_rate: float) -> Fields:
    unknown = {"acceleration": {"value": 161, "error": 102}, "trailer": 4, "yawRateError": 8}
    unknown |= {"curvature": 1023, "curvatureError": 7, "curvatureMode": 2}
    reverses = origin.speed < -0.1  # the heading is that of the movement, not of the body
    return unknown | {
        "heading": {"value": decidegrees(origin.bearing + 180 * reverses), "error": NO_ERROR},
        "speed": {"value": clamped(abs(origin.speed) * 100, 0, _NO_SPEED - 1), "error": NO_ERROR},
        "direction": _BACKWARD if reverses else 0,
        "length": decimetres(size[0], _NO_LENGTH - 1),
        "width": decimetres(size[1], _NO_WIDTH - 1),
        "yawRate": clamped(math.degrees(yaw_rate) * 100, -32766, 32766),
    }


def decode_cam(data: bytes, now: int, stamp: int = 0) -> Report:
    """`stamp` is its packet's. A roadside station is no thing."""
    fields = uper.decode("Cam", data)
    basics, (kind, state) = fields["awareness"]["basics"], fields["awareness"]["state"]
    # Its time wraps every 65.536 s, when a replay would look fresh. A stamp that agrees with it tells which turn it is.
    stamped = _unwrapped(stamp, 1 << 32, now)
    time_ms = _unwrapped(fields["time"], 65536, stamped)
    if not stamp or abs(time_ms - stamped) > _STAMP_LAG_MS:
        time_ms = _unwrapped(fields["time"], 65536, now)
    degrees, deviation = read_place(basics["place"])
    things = [_body(state, time_ms, basics["stationType"])] if kind == "vehicle" else []
    return Report(fields["header"]["station"], time_ms, degrees, things, deviation)


def _unwrapped(value: int, period: int, near: int) -> int:
    return near + (value - near + period // 2) % period - period // 2


def _body(state: Fields, time_ms: int, station_type: int) -> Thing:
    speed = state["speed"]["value"] % _NO_SPEED / 100
    if state["heading"]["value"] >= 3600:
        if speed > 1:
            raise ImplausibleError("it moves, but has no heading")
        return Thing(0, time_ms, 0j, length=_USUAL_WIDTH, width=_USUAL_WIDTH)
    travel = direction_of(state["heading"]["value"] / 10)
    forward = -travel if state["direction"] == _BACKWARD else travel
    length = state["length"] % _NO_LENGTH / 10 or _USUAL_LENGTH
    return Thing(
        id=0,
        time_ms=time_ms,
        position=-forward * length / 2,
        velocity=travel * speed,
        yaw=cmath.phase(forward),
        length=length,
        width=state["width"] % _NO_WIDTH / 10 or _USUAL_WIDTH,
        velocity_deviation=_VELOCITY_DEVIATION,
        class_name=CLASS_OF_TYPE.get(station_type),
    )
