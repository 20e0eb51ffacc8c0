"""What the three messages share: their sender, their time, and things in SI units."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..earth import Degrees

Fields = dict[str, Any]

VERSION = 2
DENM, CAM, CPM = 1, 2, 14
ROADSIDE = 15
STATION_TYPES = {"car": 5, "bus": 6, "light_truck": 7, "heavy_truck": 8, "special": 10, "roadside": ROADSIDE}
CLASS_OF_TYPE = {1: "pedestrian", 5: "car"} | dict.fromkeys((2, 3, 4, 12), "two_wheeler")
CLASS_OF_TYPE |= dict.fromkeys((6, 7, 8, 9, 10, 11, 14), "truck")
YEAR_2004 = 1_072_915_200
_LEAP_SECONDS = 5  # from 2004 to the latest, at the end of 2016
DEVIATIONS_IN_95 = 1.96
CLOCK_NOT_SET = "the clock is not set"
NO_ANGLE, NO_ERROR = 3601, 127
_NO_AXIS = 4095


class ImplausibleError(Exception):
    """A well-formed message that cannot be true, or cannot be placed."""


class Origin(NamedTuple):
    """The sending station at one moment."""

    station: int
    station_type: int
    time_ms: int
    degrees: Degrees
    bearing: float = 0.0
    speed: float = 0.0
    """Below 0 in reverse."""

    @property
    def roadside(self) -> bool:
        return self.station_type == ROADSIDE


class Thing(NamedTuple):
    """An object, as east + i north of a message's place."""

    id: int
    time_ms: int
    position: complex
    velocity: complex = 0j
    yaw: float = 0.0
    """Anticlockwise from east."""
    length: float = 0.5
    width: float = 0.5
    position_deviation: float = 0.0
    velocity_deviation: float = 0.0
    age: float = 0.0
    confidence: float = 1.0
    class_name: str | None = None
    class_probability: float = 1.0


class Report(NamedTuple):
    """What a CAM or a CPM says."""

    station: int
    time_ms: int
    degrees: Degrees
    things: list[Thing]
    deviation: float = 0.0
    """Of `degrees`, in metres; 0 if it is not stated."""
    segment: int = 1


def its_time(unix_seconds: float) -> int:
    """Milliseconds since 2004, with leap seconds."""
    return round((unix_seconds - YEAR_2004 + _LEAP_SECONDS) * 1000)


def is_clock_set(unix_seconds: float) -> bool:
    """A box without a battery for its clock starts in 1970."""
    return 0 <= its_time(unix_seconds) < 1 << 42


def clamped(value: float, low: int, high: int) -> int:
    return min(max(round(value), low), high)


def decimetres(metres: float, most: int) -> int:
    """A size is rounded up."""
    return clamped(math.ceil(metres * 10 - 1e-6), 1, most)


def decidegrees(degrees: float) -> int:
    return round(degrees * 10) % 3600


def tenths_of_microdegrees(degrees: Degrees) -> tuple[int, int]:
    longitude = round(degrees[1] * 1e7)
    return round(degrees[0] * 1e7), -longitude if longitude == -1_800_000_000 else longitude


def as_sent(degrees: Degrees) -> Degrees:
    latitude, longitude = tenths_of_microdegrees(degrees)
    return latitude / 1e7, longitude / 1e7


def header_fields(message: int, origin: Origin) -> Fields:
    return {"version": VERSION, "message": message, "station": origin.station}


def place_fields(degrees: Degrees) -> Fields:
    """Its accuracy and altitude are stated as unknown."""
    latitude, longitude = tenths_of_microdegrees(degrees)
    ellipse = {"majorAxis": _NO_AXIS, "minorAxis": _NO_AXIS, "majorBearing": NO_ANGLE}
    return {"latitude": latitude, "longitude": longitude, **ellipse, "altitude": 800_001, "altitudeError": 15}


def read_place(place: Fields) -> tuple[Degrees, float]:
    """With its deviation in metres."""
    degrees = place["latitude"] / 1e7, place["longitude"] / 1e7
    if degrees[0] > 90 or degrees[1] > 180:
        raise ImplausibleError("no position")
    axis = place["majorAxis"] % _NO_AXIS / 100
    return degrees, axis / math.sqrt(-2 * math.log(0.05))  # a 95% ellipse
