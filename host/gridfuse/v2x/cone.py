"""A road cone that announces its roadworks."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import count

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.v2x_settings import V2xSettings

from ..sources.motion.gps import Gps, open_gps
from . import geonet, uper
from .denm import REACH_M, encode_roadworks
from .locator import FIX_HOLDS_S
from .messages import CLOCK_NOT_SET, ROADSIDE, Origin, is_clock_set, its_time
from .radio import Transmitter
from .station import station_id

EVERY_S, VALIDITY_S, CANCELLATIONS = 1.0, 10, 3


class Cone:
    """Each announcement holds for VALIDITY_S, so a cone whose battery dies is soon forgotten."""

    def __init__(self, settings: V2xSettings) -> None:
        if not settings.send:
            raise GridfuseError("a cone needs its radio's address")
        uper.types()
        self._station, self._position = station_id(settings), settings.position
        self.sent, gps, baud = 0, settings.gps, settings.gps_baud
        self._event, self._sequence = secrets.randbits(16), count(secrets.randbits(16))
        self._announced: Origin | None = None
        with ExitStack() as opened:
            self._radio = opened.enter_context(closing(Transmitter(settings.send)))
            self._gps: Gps | None = opened.enter_context(closing(open_gps(gps, baud))) if gps else None
            self._opened = opened.pop_all()

    def announcements(self) -> Iterator[str]:
        """Announces once a second for ever, and says each time what it did."""
        while True:
            yield self.announce()
            time.sleep(EVERY_S)

    def announce(self) -> str:
        now, degrees = self._gps.now() if self._gps else time.time(), self._position
        if self._gps:
            fix = self._gps.latest(now + FIX_HOLDS_S)
            if fix is None or now - fix.time > FIX_HOLDS_S:
                return f"nothing is sent: {self._gps.diagnosis()}"
            degrees = fix.degrees
        if not is_clock_set(now):
            return f"nothing is sent: {CLOCK_NOT_SET}"
        assert degrees is not None
        self._announced = Origin(self._station, ROADSIDE, its_time(now), degrees)
        if not self._send(self._announced):
            return f"sending failed: {self._radio.last_error}"
        self.sent += 1
        return f"announcing roadworks as station {self._station}"

    def close(self) -> None:
        """Cancels what it has announced."""
        with self._opened:
            if last := self._announced:
                now = its_time(self._gps.now() if self._gps else time.time())
                for _ in range(CANCELLATIONS):
                    self._send(last._replace(time_ms=max(now, last.time_ms + 1)), cancel=True)
                    time.sleep(0.1)

    def _send(self, origin: Origin, cancel: bool = False) -> bool:
        denm = encode_roadworks(origin, self._event, VALIDITY_S, cancel)
        return self._radio.send(geonet.to_circle(origin, next(self._sequence), REACH_M, geonet.DENM_PORT, denm))
