"""A GPS receiver's fixes by time: live from a serial port, or from its log."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import serial

from gridfuse_codegen.errors import GridfuseError

from .nmea import Epoch, NmeaLog, timed_sentences
from .tracks import DAY

_RETRY_S, _READ_WAIT_S, _LONGEST_LINE = 1.0, 0.1, 1024
_CLOCK_TRUSTED_S = 1.0
"""A fix arrives up to this late, so it cannot correct a clock that is closer than that."""


class Fix(NamedTuple):
    time: float
    """Unix time."""
    degrees: tuple[float, float]
    speed: float | None
    course: float | None
    """Radians anticlockwise from east, as is `heading`."""
    heading: float | None


class Gps(Protocol):
    def latest(self, until: float) -> Fix | None:
        """The last fix that is no later than a Unix time."""

    def now(self) -> float:
        """The best that is known of the present Unix time."""

    def diagnosis(self) -> str:
        """Why there is no current fix."""

    def close(self) -> None: ...


def open_gps(name: str, baud: int) -> Gps:
    """A device may be missing for now, as while a box starts."""
    if not (name.upper().startswith(("/DEV/", "COM")) or Path(name).exists()) or Path(name).is_dir():
        raise GridfuseError(f"{name}: no such GPS; give a serial port such as /dev/ttyACM0, or an NMEA log")
    return LoggedGps(Path(name)) if Path(name).is_file() else SerialGps(name, baud)


def _fix_of(epoch: Epoch, at: float) -> Fix:
    assert epoch.degrees is not None
    return Fix(at, epoch.degrees, epoch.speed, epoch.course, epoch.heading)


class LoggedGps:
    """Its present starts at its first fix when it is first asked for."""

    def __init__(self, path: Path) -> None:
        try:
            self._log = NmeaLog(path, [])
        except OSError as error:
            raise GridfuseError(f"{path}: {error.strerror}") from None
        self._first = next(self._log.fixes())[0]
        self._started: float | None = None
        self._days: float | None = 0.0 if self._log.dated else None
        self._last: Fix | None = None
        self._next: tuple[float, Epoch] | None = None
        self._rewind()

    def latest(self, until: float) -> Fix | None:
        days = self._shift(until)
        if self._last and until < self._last.time:
            self._rewind()
        while self._next and self._next[0] + days <= until:
            self._last, self._next = _fix_of(self._next[1], self._next[0] + days), next(self._rest, None)
        return self._last

    def now(self) -> float:
        if self._started is None:
            self._started = time.monotonic()
            return self._first + self._shift(time.time())
        return self._first + self._shift(time.time()) + time.monotonic() - self._started

    def diagnosis(self) -> str:
        return f"{self._log.path} has no fix for this time"

    def close(self) -> None:
        self._next = None

    def _shift(self, near: float) -> float:
        """A log without dates is of the day that is first asked about."""
        if self._days is None:
            self._days = DAY * round((near - self._first) / DAY)
        return self._days

    def _rewind(self) -> None:
        self._rest = self._log.fixes()
        self._last, self._next = None, next(self._rest, None)


class SerialGps:
    """Reads on a thread of its own, and opens the port again whenever it is missing."""

    def __init__(self, port: str, baud: int) -> None:
        self._port, self._baud = port, baud
        self._fixes: deque[Fix] = deque(maxlen=64)
        self._leads: deque[float] = deque(maxlen=64)
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._fault = "no data has come yet"
        self._thread = threading.Thread(target=self._work, name="gridfuse gps", daemon=True)
        self._thread.start()

    def latest(self, until: float) -> Fix | None:
        with self._lock:
            return next((fix for fix in reversed(self._fixes) if fix.time <= until), None)

    def now(self) -> float:
        """The computer's clock, unless the receiver shows that to be wrong."""
        with self._lock:
            by_receiver = time.monotonic() + max(self._leads) if self._leads else time.time()
        return by_receiver if abs(by_receiver - time.time()) > _CLOCK_TRUSTED_S else time.time()

    def diagnosis(self) -> str:
        return f"the GPS on {self._port} has no fix: {self._fault}"

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _work(self) -> None:
        epoch, dated = Epoch(-1.0), None
        for seconds, _, sentence in timed_sentences(self._lines(), lambda line: None):
            self._fault = "check its antenna's view of the sky"
            is_new = seconds != epoch.seconds
            epoch = Epoch(seconds) if is_new else epoch
            with suppress(ValueError, TypeError, AttributeError):
                epoch.take(sentence)
            if epoch.degrees:
                dated = epoch.midnight + seconds if epoch.date else dated
                at = seconds + DAY * round(((dated or time.time()) - seconds) / DAY)
                self._add(_fix_of(epoch, at))

    def _add(self, fix: Fix) -> None:
        lead = fix.time - time.monotonic()
        with self._lock:
            if self._fixes and self._fixes[-1].time == fix.time:
                self._fixes[-1] = fix  # a receiver that is stuck on one time must not hold the clock there
                return
            if self._leads and lead < max(self._leads) - 5 * _CLOCK_TRUSTED_S:
                self._leads.clear()
            self._fixes.append(fix)
            self._leads.append(lead)

    def _lines(self) -> Iterator[str]:
        while not self._stop.is_set():
            try:
                with serial.Serial(self._port, self._baud, timeout=_READ_WAIT_S, exclusive=True) as port:
                    self._fault, rest = f"no NMEA has come; check that it sends at {self._baud} baud", b""
                    while not self._stop.is_set():
                        *lines, rest = (rest[-_LONGEST_LINE:] + port.read(port.in_waiting or 1)).split(b"\n")
                        yield from (line.decode("ascii", "replace") for line in lines)
            except (OSError, ValueError) as error:
                code = getattr(error, "errno", None)
                self._fault = os.strerror(code) if code else str(error)
                self._stop.wait(_RETRY_S)
