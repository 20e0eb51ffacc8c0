"""Chooses among networks by their confidence and the map's advice, and asks to stop when none is confident."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gridfuse_codegen.errors import GridfuseError

from . import Steering
from .advice import NO_ADVICE, Advice

SHARE_OF_USUAL = 0.75
"""A network is confident above this share of the confidence that it had in training."""
_TRUST_S, _HELD_S = 0.15, 0.4  # over which the confidence and the held curvature are averaged
_MARGIN = 0.1  # by which a network must lead to take over, or clear its bar to end a stop
_LONGEST_GAP_S = 1.0


class Decision(NamedTuple):
    network: str | None
    """None when no network is confident."""
    curvature: float
    """Where nothing is sure, the mean of the latest that were, to brake along."""
    confidence: float
    """The chosen network's, or with none the highest."""
    speed: float
    """The most that is allowed, in m/s: inf for no limit, and 0 to stop."""
    reason: str

    @property
    def stop(self) -> bool:
        return self.speed == 0

    def record(self) -> dict[str, str | float | bool | None]:
        return self._asdict() | {"speed": self.speed if self.speed < math.inf else None, "stop": self.stop}


def trust_in(answer: Steering, usual: float) -> float:
    """The confidence as a share of the usual one. A network that was poor in training gains nothing by that."""
    return answer.confidence / max(usual, 0.5)


class Arbiter:
    """`usual` is each network's `usual_confidence`, by name. Plain names have 1."""

    def __init__(self, usual: Mapping[str, float] | Iterable[str], share: float = SHARE_OF_USUAL) -> None:
        self._usual = dict(usual) if isinstance(usual, Mapping) else dict.fromkeys(usual, 1.0)
        if not self._usual or not 0 < share <= 1:
            raise GridfuseError("arbitration needs a network, and a share of the usual confidence above 0 and up to 1")
        self._share, self._time = share, -math.inf
        self._trust: dict[str, float] = {}
        self._chosen: str | None = None
        self._stopping, self._held = False, 0.0

    def decide(self, answers: Mapping[str, Steering], time: float, advice: Advice = NO_ADVICE) -> Decision:
        """Call it for each frame. Leave out a network whose sensor gave nothing."""
        if unknown := {*answers, advice.network}.difference(self._usual, [None]):
            raise GridfuseError(f"there is no network called {unknown.pop()!r}; there are {', '.join(self._usual)}")
        answers = {name: answer for name, answer in answers.items() if math.isfinite(sum(answer))}
        elapsed, self._time = time - self._time, time
        elapsed = elapsed if 0 < elapsed < _LONGEST_GAP_S else math.inf
        shares = {name: trust_in(answer, self._usual[name]) for name, answer in answers.items()}
        self._trust = {
            name: _eased(self._trust.get(name, share), share, elapsed / _TRUST_S) for name, share in shares.items()
        }
        self._chosen, reason = self._choose(advice.network)
        self._stopping = self._chosen is None
        if self._chosen is not None:
            curvature, confidence = answers[self._chosen]
            sure = shares[self._chosen] >= self._share
        else:
            curvature, sure = advice.curvature or 0.0, advice.curvature is not None
            confidence = max((answer.confidence for answer in answers.values()), default=0.0)
            reason += ", and the map steers here" if sure else ""
        if sure:
            self._held = _eased(self._held, curvature, elapsed / _HELD_S)
        reason = "the map says to stop here" if advice.speed == 0 else reason
        speed = advice.speed if sure or self._chosen else 0.0
        return Decision(self._chosen, curvature if sure else self._held, confidence, speed, reason)

    def _choose(self, noted: str | None) -> tuple[str | None, str]:
        bar = self._share + _MARGIN * self._stopping
        confident = {name: trust for name, trust in self._trust.items() if trust >= bar}
        if not confident:
            return None, "no network is confident"
        if noted in confident:
            return noted, "the map names it"
        best = max(confident, key=lambda name: confident[name] + _MARGIN * (name == self._chosen))
        return best, f"the map names {noted}, which is not confident" if noted else "it is the most confident"


def _eased(old: float, new: float, time_constants: float) -> float:
    return new + (old - new) * math.exp(-time_constants)
