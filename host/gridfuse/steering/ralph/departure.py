"""The vehicle's drift across its lane, and the time until a wheel is on a line."""

from __future__ import annotations

import math
from typing import Literal

Side = Literal["left", "right"]
WARNING_S, FARTHEST_S = 1.0, 10.0
_CALM_S, _SHORTEST_S = 1.5, 0.3
_SWERVE, _FIRST_SPEED, _JUMP, _RETURNING = 0.08, 0.1, 0.08, 0.04  # in lane widths and seconds


class Drift:
    """A Kalman filter on the offset and its rate, so it needs no speedometer and no exact camera yaw."""

    def __init__(self, time: float, offset: float, variance: float, lane_width: float) -> None:
        self.offset, self.speed = offset, 0.0
        self._began = self.time = time
        self._lane_width, self._swerve = lane_width, (_SWERVE * lane_width) ** 2
        self._spread = variance, 0.0, (_FIRST_SPEED * lane_width) ** 2
        self._warned: Side | None = None

    def jumps(self, time: float, offset: float) -> bool:
        """Whether the vehicle cannot well have got to that offset since the last one."""
        return abs(offset - self.offset - (time - self.time) * self.speed) > _JUMP * self._lane_width

    def update(self, time: float, offset: float, variance: float) -> None:
        step, self.time = time - self.time, time
        place, both, rate = self._spread
        place += step * (2 * both + step * (rate + step * self._swerve / 3))
        both += step * (rate + step * self._swerve / 2)
        rate += step * self._swerve
        surprise = (offset - self.offset - step * self.speed) / (total := place + variance)
        self.offset += step * self.speed + place * surprise
        self.speed += both * surprise
        self._spread = place * variance / total, both * variance / total, rate - both**2 / total

    def crossing(self, room: float) -> tuple[float | None, Side | None]:
        """The seconds until the offset is as large as `room`, and the warning. None until the rate is known."""
        if abs(self.offset) >= room:
            seconds, towards = 0.0, self.offset
        elif self.time - self._began < _SHORTEST_S:
            return None, None
        else:
            gap, towards = room - math.copysign(1, self.speed) * self.offset, self.speed
            seconds = min(gap / (abs(self.speed) + 1e-9), FARTHEST_S)
        side: Side = "left" if towards > 0 else "right"
        returning = math.copysign(1, towards) * self.speed < -_RETURNING * self._lane_width
        self._warned = side if seconds < (_CALM_S if side == self._warned else WARNING_S) and not returning else None
        return seconds, self._warned
