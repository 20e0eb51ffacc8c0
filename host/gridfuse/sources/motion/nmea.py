"""NMEA 0183 logs. The world is east and north from the first fix."""

from __future__ import annotations

import cmath
import datetime
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import pynmea2

from gridfuse_codegen.errors import GridfuseError

from ...earth import east_north
from ...readings import Pose
from ..recording import Tally
from ..text import MAX_LINE
from ..transforms import from_rpy
from .tracks import DAY

KNOT = 1852 / 3600
STEERING_SPEED = 0.5
"""m/s. Below it the course over ground is noise."""
STANDING_SPEED, STANDING_WANDER = 0.15, 3.0
"""Fixes that report less speed, and stay within so many metres, are of a vehicle that stands."""
MIN_STEP = 0.3
"""Metres between two fixes that give a heading, in a log with no course."""
_SENTENCE = re.compile(r"\$[A-OQ-Z][A-Z](RMC|GGA|GLL|GNS|VTG|HDT|ZDA),[^$*\r\n]*(\*[0-9A-Fa-f]{2})?")


@dataclass
class Epoch:
    """What the sentences of one moment say."""

    seconds: float
    """Since midnight, UTC."""
    date: datetime.date | None = None
    degrees: tuple[float, float] | None = None
    speed: float | None = None
    course: float | None = None
    heading: float | None = None

    @property
    def midnight(self) -> float:
        """As Unix time; 0 without a date."""
        return (self.date - datetime.date(1970, 1, 1)).days * DAY if self.date else 0.0

    def take(self, sentence: Any) -> None:
        kind = sentence.sentence_type
        if kind == "HDT":
            self.heading = _yaw(sentence.heading)
        elif kind == "ZDA":
            self.date = sentence.datestamp if sentence.year else self.date
        elif kind == "VTG":
            self._take_velocity(sentence.spd_over_grnd_kts, sentence.true_track)
        elif _has_fix(sentence):
            if not (abs(sentence.latitude) <= 90 and abs(sentence.longitude) <= 180):
                raise ValueError("not a place on the Earth")
            self.degrees = sentence.latitude, sentence.longitude
            if kind == "RMC":
                self.date = sentence.datestamp if isinstance(sentence.datestamp, datetime.date) else self.date
                self._take_velocity(sentence.spd_over_grnd, sentence.true_course)

    def _take_velocity(self, knots: Any, course: Any) -> None:
        if knots is not None:
            self.speed, self.course = _finite(knots) * KNOT, _yaw(course)


def _finite(field: Any) -> float:
    if not math.isfinite(value := float(field)):
        raise ValueError("not finite")
    return value


def _yaw(bearing: Any) -> float | None:
    return None if bearing in (None, "") else math.radians(90 - _finite(bearing))


def _has_fix(sentence: Any) -> bool:
    if not (sentence.lat and sentence.lon and sentence.lat_dir in ("N", "S") and sentence.lon_dir in ("E", "W")):
        return False
    if sentence.sentence_type == "GGA":
        return bool(sentence.gps_qual and sentence.gps_qual != "0")
    return bool(sentence.mode_indicator.strip("N") if sentence.sentence_type == "GNS" else sentence.status == "A")


class NmeaLog:
    def __init__(self, path: Path, notes: list[str]) -> None:
        self.path, self._notes = path, notes
        first = next(self.fixes(), None)
        if first is None:
            cause = f"{path}: an NMEA log with no position fix (RMC, GGA, GLL or GNS)"
            raise GridfuseError("\n".join([cause, *(note for note in notes if str(path) in note)]))
        self.dated = any(epoch.date for _, epoch in islice(self.fixes(), 100))
        heading = next((yaw for _, _, yaw in self._places() if yaw is not None), None)
        self._first_heading = heading or 0.0
        self.origin = first[1].degrees or (0.0, 0.0)
        origin = "{:.7f}, {:.7f}".format(*self.origin)
        notes.append(f"{path}: the world's x is east and its y north, from {origin}")
        if heading is None:
            notes.append(f"{path}: the vehicle never moves, so its heading is unknown; it is taken to face east")

    def timed_poses(self) -> Iterator[tuple[float, Pose]]:
        heading = self._first_heading
        for time, place, yaw in self._places():
            heading = heading if yaw is None else yaw
            yield time, from_rpy((place.real, place.imag, 0.0), yaw=heading)

    def _places(self) -> Iterator[tuple[float, complex, float | None]]:
        origin, place, marked = None, 0j, 0j
        for time, epoch in self.fixes():
            assert epoch.degrees is not None
            origin = origin or epoch.degrees
            fix = east_north(epoch.degrees, origin)
            if epoch.speed is None or epoch.speed > STANDING_SPEED or abs(fix - place) > STANDING_WANDER:
                place = fix
            yaw = epoch.heading
            if yaw is None and (epoch.speed is None or epoch.speed > STEERING_SPEED):
                stepped = abs(place - marked) > MIN_STEP
                yaw = epoch.course if epoch.course is not None else cmath.phase(place - marked) if stepped else None
                marked = place if stepped else marked
            yield time, place, yaw

    def fixes(self) -> Iterator[tuple[float, Epoch]]:
        epochs = (epoch for epoch in self._epochs() if epoch.degrees)
        head = list(islice(epochs, 100))
        dated = next((epoch for epoch in head if epoch.date), None)
        latest = None if dated is None else dated.midnight + dated.seconds
        for epoch in chain(head, epochs):
            time = epoch.midnight + epoch.seconds
            if epoch.date is None and latest is not None:
                time += DAY * round((latest - time) / DAY)
            yield (latest := time), epoch

    def _epochs(self) -> Iterator[Epoch]:
        broken = Tally(self._notes)
        for seconds, group in groupby(self._sentences(broken), key=lambda entry: entry[0]):
            epoch = Epoch(seconds)
            for _, line, sentence in group:
                try:
                    epoch.take(sentence)
                except (ValueError, TypeError, AttributeError, OverflowError):
                    broken.add(f"{self.path}: line {line}: a field cannot be read, so the sentence is left out")
            yield epoch

    def _sentences(self, broken: Tally) -> Iterator[tuple[float, int, Any]]:
        with self.path.open(encoding="ascii", errors="replace") as file:
            yield from timed_sentences(
                iter(lambda: file.readline(MAX_LINE), ""),
                lambda line: broken.add(f"{self.path}: line {line}: the sentence is cut or corrupt, and is left out"),
            )


def timed_sentences(lines: Iterable[str], broken: Callable[[int], None]) -> Iterator[tuple[float, int, Any]]:
    """Each with its time of day and its line; one that has no time goes with the one before."""
    seconds, checked = None, False
    # Receivers mix binary messages in, and loggers put their own stamps around each sentence.
    for line, text in enumerate(lines, 1):
        for found in _SENTENCE.finditer(text):
            try:
                # Where sentences have checksums, one without was cut short.
                sentence = pynmea2.parse(found[0].strip(), check=(checked := checked or bool(found[2])))
                if found[1] not in ("VTG", "HDT"):
                    at = sentence.timestamp
                    seconds = at and at.hour * 3600 + at.minute * 60 + at.second + at.microsecond / 1e6
            except (ValueError, AttributeError):
                broken(line)
                continue
            if seconds is not None:
                yield seconds, line, sentence
