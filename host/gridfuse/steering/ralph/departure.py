"""The time until a wheel crosses the lane's line."""

from __future__ import annotations

import math
from collections import deque
from typing import Literal

Side = Literal["left", "right"]
WARNING_S, FARTHEST_S = 1.0, 10.0
_WINDOW_S, _SHORTEST_S, _CALM_S = 0.7, 0.3, 1.5


class Departure:
    """The sideways speed is the slope of the recent offsets, so it needs no speedometer and no exact camera yaw."""

    def __init__(self) -> None:
        self._offsets: deque[tuple[float, float]] = deque()
        self._warned: Side | None = None

    def forget(self) -> None:
        self._offsets.clear()
        self._warned = None

    def update(self, time: float, offset: float, room: float) -> tuple[float | None, Side | None]:
        """`room` is how large the offset may get. The time is None until the sideways speed is known."""
        self._offsets.append((time, offset))
        while len(self._offsets) > 3 and time - self._offsets[0][0] > _WINDOW_S:
            self._offsets.popleft()
        speed = self._speed(time)
        if abs(offset) >= room:
            seconds, towards = 0.0, offset
        elif speed is None:
            return None, None
        else:
            seconds, towards = min((room - math.copysign(1, speed) * offset) / (abs(speed) + 1e-9), FARTHEST_S), speed
        side: Side = "left" if towards > 0 else "right"
        self._warned = side if seconds < (_CALM_S if side == self._warned else WARNING_S) else None
        return seconds, self._warned

    def _speed(self, now: float) -> float | None:
        if now - self._offsets[0][0] < _SHORTEST_S:
            return None
        mean = sum(time - now for time, _ in self._offsets) / len(self._offsets)
        spread = [(time - now - mean, offset) for time, offset in self._offsets]
        return sum(time * offset for time, offset in spread) / sum(time * time for time, _ in spread)
