"""Learns the steady errors of wheel odometry where scans fix the motion, for the stretches where they do not."""

from __future__ import annotations

from .outline import Placement

PRIOR = 5.0
"""Metres for which the odometry is taken to have been right."""
MAX_WEAR = 0.06
"""The largest error of scale that is learnt. More would come from keeping pace with traffic."""
MAX_ERROR = 0.5
"""Of a step, beyond which it was a slip or a stall."""


class Wheels:
    def __init__(self) -> None:
        self._claimed = self._gone = PRIOR
        self._bend = 0.0

    def learn(self, claimed: Placement, seen: Placement) -> None:
        """From straight steps only, since turns have errors of their own."""
        metres = abs(claimed.shift.real)
        if abs(claimed.yaw) < metres / 2 and claimed.to(seen).size(lever=1.0) < MAX_ERROR * metres:
            self._claimed += metres
            self._gone += seen.shift.real * metres / claimed.shift.real
            self._bend += (seen.yaw - claimed.yaw) * metres / claimed.shift.real

    def corrected(self, step: Placement) -> Placement:
        bend = self._bend / self._claimed * step.shift.real
        arc, scale = Placement(0j, bend / 2), min(max(self._gone / self._claimed, 1 - MAX_WEAR), 1 + MAX_WEAR)
        return arc.then(Placement(step.shift * scale, step.yaw)).then(arc)
