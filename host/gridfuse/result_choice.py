"""Which results come back from the edge, how often, and whether the link can carry them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gridfuse_codegen import wire
from gridfuse_codegen.errors import GridfuseError

from .edge_data import Traffic

BITS = {
    "grid": wire.GRID.bit,
    "objects": wire.OBJECTS.bit | wire.CLASSES.bit,
    "risk": wire.RISK.bit,
    "filtered": wire.DYNAMIC_CELLS.bit | wire.STATIC_MASS.bit | wire.EMPTY_MASS.bit,
}
_USUAL_OBJECTS = 8  # a first frame has none yet
_FULL = 0.95  # of the line's time; flow control takes the rest


@dataclass(frozen=True)
class ResultChoice:
    every: Mapping[str, int]
    """By the names in BITS: 1 for each frame, 10 for every tenth."""

    @classmethod
    def parse(cls, text: str) -> ResultChoice:
        """As in "all" or "objects,risk,grid/10"."""
        every: dict[str, int] = {}
        for item in text.split(","):
            match = re.fullmatch(r"\s*([a-z]+)\s*(?:/\s*0*([1-9][0-9]{0,8})\s*)?", item.lower())
            if not match or match[1] not in (*BITS, "all"):
                raise GridfuseError(
                    f"results: cannot read {item.strip()!r}; list any of {', '.join(BITS)} or all, each with /N for "
                    "every Nth frame if you like, as in objects,risk,grid/10"
                )
            every |= dict.fromkeys(BITS if match[1] == "all" else [match[1]], int(match[2] or 1))
        return cls(every)

    def __str__(self) -> str:
        return ",".join(name if step == 1 else f"{name}/{step}" for name, step in self.every.items())

    def names(self, frame_number: int) -> frozenset[str]:
        return frozenset(name for name, step in self.every.items() if frame_number % step == 0)

    def check_rate(self, first: Traffic, rate_hz: float) -> None:
        """Refuse a live rate that the line cannot carry, judging by a first frame that had every chosen result."""
        seconds = self._seconds(first)
        if (factor := seconds * rate_hz / _FULL) <= 1:
            return
        remedies = [f"a rate of {int(10 * rate_hz / factor) / 10:g} Hz" if rate_hz / factor >= 0.1 else None]
        fewer = next((less for less in self._lighter() if less._seconds(first) * rate_hz <= _FULL), None)
        remedies += [f"--results {fewer}" if fewer else None, first.line.faster(factor)]
        raise GridfuseError(
            f"{first.line} cannot carry {rate_hz:g} frames a second: a frame of {first.sent_bytes:,} bytes takes "
            f"{1000 * first.sent_s:.1f} ms and its results ({self}) {1000 * self._back_seconds(first):.1f} ms, "
            f"{'together' if first.line.shared else 'each'} out of {1000 * _FULL / rate_hz:.1f} ms. "
            f"What would fit: {'; or '.join(filter(None, remedies)) or 'a sensor with far fewer beams'}"
        )

    def _seconds(self, first: Traffic) -> float:
        back = self._back_seconds(first)
        return first.sent_s + back if first.line.shared else max(first.sent_s, back)

    def _back_seconds(self, first: Traffic) -> float:
        seconds = {name: sum(s for bit, s in first.back_s.items() if bit & BITS[name]) for name in self.every}
        if "objects" in seconds:
            assert wire.OBJECTS.record
            usual = first.line.seconds(_USUAL_OBJECTS * wire.OBJECTS.record.codec.size)
            seconds["objects"] = max(seconds["objects"], usual)
        return first.back_s[0] + sum(seconds[name] / step for name, step in self.every.items())

    def _lighter(self) -> Iterator[ResultChoice]:
        """First without the filtered planes, then with ever fewer grids, then with ever fewer objects too."""
        kept = {name: step for name, step in self.every.items() if name != "filtered"} or self.every
        for thinned in (("grid", "filtered"), ("grid", "filtered", "objects")):
            for least in (1, 2, 5, 10, 25, 100):
                yield ResultChoice({name: max(step, least) if name in thinned else step for name, step in kept.items()})


EVERYTHING = ResultChoice(dict.fromkeys(BITS, 1))
