"""The Collective Perception Message (TS 103 324 V2.1.1): the objects that a station tracks."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from typing import Any

from . import uper
from .messages import (
    CLASS_OF_TYPE,
    CPM,
    DEVIATIONS_IN_95,
    NO_ERROR,
    Fields,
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

MAX_BYTES = 1100
"""GeoNetworking carries 1398 bytes. This leaves room for BTP, and for the radio's signature and certificate."""
MAX_SEGMENTS = 8
_OBJECT_BYTES, _OTHER_BYTES, _SENSOR_BYTES = 31, 50, 3  # at most
_FROM_VEHICLE, _FROM_ROADSIDE, _SENSORS, _OBJECTS = 1, 2, 3, 5
_LIDAR = 2
_FARTHEST_CM, _FASTEST_CM_S, _NO_SPEED = 131071, 16382, 16383
_NO_POSITION_ERROR, _NO_SIZE, _NO_SIZE_ERROR, _NO_PERCENT = 4096, 256, 32, 101
# For what another maker's message leaves out.
_USUAL_DEVIATION, _USUAL_CONFIDENCE, _USUAL_SIZES = 0.3, 0.8, {"car": (4.5, 1.8), "truck": (10.0, 2.5)}
# A vehicle's class has 4 bits, but asn1tools reads none and then misreads every later object. So it is not sent.
_KINDS: dict[str, tuple[str, Any]] = {
    "pedestrian": ("person", ("pedestrian", 0)),
    "crowd": ("group", {"count": 0}),
    "two_wheeler": ("person", ("cyclist", 0)),
    "misc": ("other", 0),
}
_PEOPLE = {"pedestrian": "pedestrian", "cyclist": "two_wheeler", "motorcyclist": "two_wheeler"}


def capacity(sensors: int) -> int:
    """How many objects fit in the segments of one CPM."""
    return MAX_SEGMENTS * ((MAX_BYTES - _OTHER_BYTES - _SENSOR_BYTES * sensors) // _OBJECT_BYTES)


def encode_cpm(origin: Origin, things: Sequence[Thing], tracked: int, sensors: int = 0) -> list[bytes]:
    """Its segments. `things` are some of the `tracked` objects; the `sensors` are listed, if there are any."""
    share = capacity(sensors) // MAX_SEGMENTS
    parts = [things[start : start + share] for start in range(0, len(things) or 1, share)]
    bearing = {"bearing": {"value": decidegrees(origin.bearing), "error": NO_ERROR}}
    shared = [(_FROM_ROADSIDE, "FromRoadside", {}) if origin.roadside else (_FROM_VEHICLE, "FromVehicle", bearing)]
    lidars = [{"id": number, "kind": _LIDAR, "shadowed": True} for number in range(sensors)]
    segments = []
    for number, part in enumerate(parts, 1):
        contents: list[tuple[int, str, Any]] = [*shared]
        if lidars and number == 1:
            contents.append((_SENSORS, "Sensors", lidars))
        objects = [_object_fields(thing, origin.time_ms) for thing in part]
        contents.append((_OBJECTS, "Objects", {"total": min(tracked, 255), "objects": objects}))
        reference: Fields = {"time": origin.time_ms, "place": place_fields(origin.degrees)}
        if len(parts) > 1:
            reference["segment"] = {"count": len(parts), "number": number}
        containers = [{"id": kind, "content": uper.encode(name, content)} for kind, name, content in contents]
        body = {"reference": reference, "containers": containers}
        segments.append(uper.encode("Cpm", {"header": header_fields(CPM, origin), "body": body}))
    return segments


def _object_fields(thing: Thing, time_ms: int) -> Fields:
    def pair(vector: complex, deviation: float, most: int, unknown_error: int) -> Fields:
        error = clamped(math.ceil(deviation * DEVIATIONS_IN_95 * 100), 1, unknown_error - 1)
        east, north = clamped(vector.real * 100, -most - 1, most), clamped(vector.imag * 100, -most - 1, most)
        return {"east": {"value": east, "error": error}, "north": {"value": north, "error": error}}

    # The standard's mean of three ratings: confidence, success in detecting it, and age.
    quality = (int(thing.confidence * 15) + 15 + min(int(thing.age * 10), 15)) // 3
    fields = {
        "id": thing.id % 65536,
        "time": thing.time_ms - time_ms,
        "position": pair(thing.position, thing.position_deviation, _FARTHEST_CM, _NO_POSITION_ERROR),
        "velocity": ("cartesian", pair(thing.velocity, thing.velocity_deviation, _FASTEST_CM_S, NO_ERROR)),
        "angles": {"yaw": {"value": decidegrees(math.degrees(thing.yaw)), "error": NO_ERROR}},
        "width": {"value": decimetres(thing.width, _NO_SIZE - 1), "error": _NO_SIZE_ERROR},
        "length": {"value": decimetres(thing.length, _NO_SIZE - 1), "error": _NO_SIZE_ERROR},
        "age": clamped(thing.age * 1000, 0, 1500),
        "quality": quality,
    }
    if thing.class_name in _KINDS:
        percent = clamped(thing.class_probability * 100, 1, 100)
        fields["classes"] = [{"kind": _KINDS[thing.class_name], "confidence": percent}]
    return fields


def decode_cpm(data: bytes) -> Report:
    try:
        return _report(uper.decode("Cpm", data, whole=True))
    except ValueError:
        return _report(uper.decode("CpmWithExtensionBit", data, whole=True))


def _report(fields: Fields) -> Report:
    reference, things = fields["body"]["reference"], []
    for container in fields["body"]["containers"]:
        if container["id"] == _OBJECTS:
            objects = uper.decode("Objects", container["content"], whole=True)["objects"]
            things += [_thing(one, reference["time"]) for one in objects]
    degrees, deviation = read_place(reference["place"])
    segment = reference.get("segment", {}).get("number", 1)
    return Report(fields["header"]["station"], reference["time"], degrees, things, deviation, segment)


def _thing(fields: Fields, time_ms: int) -> Thing:
    if "id" not in fields:
        raise ValueError("an object has no id")
    east, north = fields["position"]["east"], fields["position"]["north"]
    velocity, velocity_error = _velocity(*fields.get("velocity", (None, None)))
    yaw = fields["angles"]["yaw"]["value"] if "angles" in fields else 3600
    class_name, probability = _class(fields.get("classes", ()))
    length, width = (
        fields[side]["value"] / 10 if side in fields and fields[side]["value"] != _NO_SIZE else usual
        for side, usual in zip(("length", "width"), _USUAL_SIZES.get(class_name or "", (0.6, 0.6)), strict=True)
    )
    return Thing(
        fields["id"],
        time_ms + fields["time"],
        complex(east["value"], north["value"]) / 100,
        velocity,
        math.radians(yaw / 10) if yaw < 3600 else cmath.phase(velocity),
        length,
        width,
        _deviation(max(east["error"], north["error"]), _NO_POSITION_ERROR),
        _deviation(velocity_error, NO_ERROR),
        fields.get("age", 0) / 1000,
        fields["quality"] / 15 if "quality" in fields else _USUAL_CONFIDENCE,
        class_name,
        probability,
    )


def _deviation(error: int, unknown: int) -> float:
    return _USUAL_DEVIATION if error == unknown else error / 100 / DEVIATIONS_IN_95


def _velocity(form: str | None, fields: Any) -> tuple[complex, int]:
    if form == "cartesian" and _NO_SPEED not in (fields["east"]["value"], fields["north"]["value"]):
        east, north = fields["east"], fields["north"]
        return complex(east["value"], north["value"]) / 100, max(east["error"], north["error"])
    if form == "polar" and fields["speed"]["value"] != _NO_SPEED and fields["direction"]["value"] < 3600:
        speed = fields["speed"]
        return cmath.rect(speed["value"] / 100, math.radians(fields["direction"]["value"] / 10)), speed["error"]
    return 0j, NO_ERROR


def _class(classes: Sequence[Fields]) -> tuple[str | None, float]:
    if not classes:
        return None, 1.0
    best = max(classes, key=lambda entry: entry["confidence"] % _NO_PERCENT)
    family, member = best["kind"]
    if family == "vehicle":
        name = CLASS_OF_TYPE.get(member)
    else:
        name = _PEOPLE.get(member[0], "misc") if family == "person" else "crowd" if family == "group" else "misc"
    return name, best["confidence"] % _NO_PERCENT / 100 or _USUAL_CONFIDENCE
