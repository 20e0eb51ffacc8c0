"""The latest scene of a run that is under way."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gridfuse_codegen import wire
from gridfuse_codegen.rig import Rig

from ..results import Scene
from .packets import Moment, Packet, Painter, Trajectories

LEAST_PATIENCE_S = 0.6
"""A page calls a scene stale after so long, or after three frames' time if that is more."""
LONGEST_REST_S = 2.0
Health = Mapping[str, Mapping[str, Any]]


class _Latest(NamedTuple):
    number: int
    moment: Moment
    painter: Painter
    seconds: float
    arrived: float


class LiveFeed:
    """A Sink that only keeps a reference. It outlasts the runs that `begin` on it."""

    def __init__(self, trajectories: Trajectories | None = None) -> None:
        self._trajectories = trajectories
        self._latest: _Latest | None = None
        self._arrivals: deque[tuple[int, float]] = deque(maxlen=16)
        self._health: Callable[[], Health] = dict
        self._title, self._live, self._patience = "gridfuse", True, LEAST_PATIENCE_S
        self._number = time.time_ns() // 10**6  # so that a page which outlives the server does not take it for seen
        self.halt = "Starting"
        """Why no scenes are coming; empty while they are."""
        self.unchanged_at: Callable[[], float] = lambda: -math.inf
        """When a reading that was passed over last showed that nothing had moved, by time.monotonic()."""

    def begin(self, title: str, rig: Rig, live: bool, health: Callable[[], Health], speed: float = 1.0) -> None:
        self._title, self._live, self._health, self._latest = title, live, health, None
        self._painter = Painter(rig, rig.cameras, self._trajectories)
        self._patience = max(LEAST_PATIENCE_S, wire.stale_us(rig) / 1e6 / min(speed or 1, 1))
        self._arrivals.clear()

    def expect(self, frame_number: int) -> None:
        """A scene's age counts from here, since it may wait long behind a slow disk before it is written."""
        self._arrivals.append((frame_number, time.monotonic()))

    def write(self, frame_number: int, scene: Scene) -> None:
        before, arrived = self._latest, dict(self._arrivals.copy()).get(frame_number, time.monotonic())
        seconds = before.seconds + max(scene.time - before.moment.scene.time, 0) if before else 0.0
        self._number += 1
        moment = Moment.after(before and before.moment, scene)
        self._latest, self.halt = _Latest(self._number, moment, self._painter, seconds, arrived), ""

    def close(self) -> None:
        self.halt = "The run has ended"

    def number_at(self, seconds: float) -> int | None:
        latest = self._latest
        return latest and latest.number

    def packet(self, number: int, camera: int) -> Packet | None:
        if (latest := self._latest) is None:
            return None
        packet = latest.painter.packet(latest.moment, latest.number, latest.seconds, camera)
        return packet._replace(header=packet.header | {"arrived": latest.arrived})

    def state(self, packet: Packet | None) -> dict[str, Any]:
        latest, now, unchanged_at = self._latest, time.monotonic(), self.unchanged_at()
        arrived = packet.header["arrived"] if packet else latest.arrived if latest else now
        resting = unchanged_at > -math.inf and now - arrived < LONGEST_REST_S
        good_for = max(arrived, unchanged_at if resting else arrived) + self._patience - now
        return {
            "mode": "live" if self._live else "replay",
            "title": self._title,
            "halt": self.halt,
            "age": now - arrived,
            "good_for": 0 if self.halt or not latest else good_for,
            "resting": resting,
            "health": self._health(),
        }
