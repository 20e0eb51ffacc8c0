"""Finds the speed and the yaw rate among a DBC's signals."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cantools
from cantools.database.errors import UnsupportedDatabaseFormatError

from gridfuse_codegen.documents import read_limited
from gridfuse_codegen.errors import GridfuseError

MAX_DBC_BYTES = 1 << 25
SPEED_UNITS = {"m/s": 1.0, "mps": 1.0, "km/h": 1 / 3.6, "kph": 1 / 3.6, "kmh": 1 / 3.6, "kmph": 1 / 3.6, "mph": 0.44704}
TURN_UNITS = {"rad/s": 1.0, "deg/s": math.pi / 180}
# In the order of preference. They are matched against a name in lower case without its underscores.
_SPEEDS = (r"wh(ee)?l.*(speed|spd)|radgeschw", r"(veh(icle)?|car|ego).*(speed|spd)|^(speed|spd)(kph|mps)?$")
_YAW_RATES = (r"yaw.*(rate|vel)|yawrt|gierrate",)
_OTHER = re.compile(r"set|target|limit|max|min|desired|req|lead|rel|offset|valid|error|fault|status|sign|steer")


@dataclass(frozen=True, eq=False)
class Signal:
    message: Any
    name: str
    scale: float
    """To SI units."""

    def __str__(self) -> str:
        return f"{'-' * (self.scale < 0)}{self.message.name}.{self.name}"


def _plain_unit(unit: str | None) -> str:
    text = re.sub(r"[\sâ]|unit_", "", (unit or "").lower())
    text = re.sub(r"degrees?|grad|°|º", "deg", text).replace("radians", "rad")
    return re.sub(r"/hr$", "/h", re.sub(r"/sec(ond)?$", "/s", text)).replace("dps", "deg/s")


class Dbc:
    def __init__(self, path: Path) -> None:
        self.path = path
        content = read_limited(path, MAX_DBC_BYTES, "a DBC file")
        text = content.decode("cp1252", "replace").removeprefix("ï»¿")  # the format's encoding
        try:
            database: Any = cantools.database.load_string(text, database_format="dbc", strict=False)
        except UnsupportedDatabaseFormatError as error:
            raise GridfuseError(f"{path}: not a DBC file: {str(error.e_dbc)[:200]}") from None
        self._signals = [(message, signal) for message in database.messages for signal in message.signals]

    def speeds(self, named: Sequence[str], present: Collection[int]) -> list[Signal]:
        """Up to four wheels, or else the vehicle's one speed. `present` holds the ids that the log has."""
        names = [name.strip() for text in named for name in text.split(",")]
        if names:
            return [self._named(name, SPEED_UNITS, "--speed-signal") for name in names]
        return self._search(_SPEEDS, (4, 1), SPEED_UNITS, present, "speed", "--speed-signal")

    def yaw_rate(self, name: str | None, present: Collection[int]) -> Signal:
        if name:
            return self._named(name, TURN_UNITS, "--yaw-signal")
        return self._search(_YAW_RATES, (1,), TURN_UNITS, present, "yaw rate", "--yaw-signal")[0]

    def _search(
        self,
        patterns: Sequence[str],
        most: Sequence[int],
        units: dict[str, float],
        present: Collection[int],
        what: str,
        option: str,
    ) -> list[Signal]:
        fitting = self._in_units(units, present)
        for pattern, limit in zip(patterns, most, strict=True):
            words = ((signal, signal.name.lower().replace("_", "")) for signal in fitting)
            found = [signal for signal, word in words if re.search(pattern, word) and not _OTHER.search(word)]
            if 0 < len(found) <= limit:
                return found
        listed = f"The log holds these in such units: {_listed(fitting)}" if fitting else ""
        raise GridfuseError(
            f"{self.path}: cannot tell which signal is the {what}; name it with {option} NAME, or NAME:UNIT if the "
            f"DBC gives no unit. {listed or 'The log holds none in ' + ', '.join(units)}"
        )

    def _in_units(self, units: dict[str, float], present: Collection[int] | None = None) -> list[Signal]:
        return [
            Signal(message, signal.name, units[_plain_unit(signal.unit)])
            for message, signal in self._signals
            if _plain_unit(signal.unit) in units and (present is None or message.frame_id in present)
        ]

    def _named(self, text: str, units: dict[str, float], option: str) -> Signal:
        name, _, unit = text.removeprefix("-").partition(":")
        found = [(m, s) for m, s in self._signals if name.lower() in (s.name.lower(), f"{m.name}.{s.name}".lower())]
        if len(found) != 1:
            choices = [f"{message.name}.{signal.name}" for message, signal in found] or self._in_units(units)
            cause = "several signals are" if found else "no signal is"
            raise GridfuseError(f"{self.path}: {cause} called {name!r}; for {option} there are: {_listed(choices)}")
        message, signal = found[0]
        if (scale := units.get(_plain_unit(unit or signal.unit))) is None:
            raise GridfuseError(
                f"{self.path}: the unit of {name} is {unit or signal.unit or 'missing'}; write {option} {name}:UNIT "
                f"with one of {', '.join(units)}"
            )
        return Signal(message, signal.name, -scale if text.startswith("-") else scale)


def _listed(signals: Sequence[object]) -> str:
    return ", ".join(map(str, signals[:20])) + ", ..." * (len(signals) > 20) or "none"
