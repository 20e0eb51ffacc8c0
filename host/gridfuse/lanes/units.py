"""Lengths and speeds as map tags spell them. None for what cannot be understood."""

from __future__ import annotations

import re
from collections.abc import Mapping


def metres_of(text: str) -> float | None:
    return _quantity(text, {"": 1.0, "m": 1.0, "ft": 0.3048, "'": 0.3048})


def speed_of(text: str) -> float | None:
    """In m/s."""
    return (
        _quantity(text, {"": 1 / 3.6, "km/h": 1 / 3.6, "kmh": 1 / 3.6, "mph": 0.44704, "m/s": 1.0, "mps": 1.0}) or None
    )


def _quantity(text: str, units: Mapping[str, float]) -> float | None:
    found = re.fullmatch(r"([0-9]{1,3}(?:[.,][0-9]+)?) ?([^0-9]*)", text.strip())
    return float(found[1].replace(",", ".")) * units[found[2]] if found and found[2] in units else None
