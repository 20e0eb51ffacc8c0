"""A drive: a forward camera's images, each with what the driver did."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from gridfuse_codegen.errors import GridfuseError

from ...readings import Image
from ..retina import MODEL_CAR_LOCK

RATE_HZ = 20.0
"""Of a recording without times."""
MODEL_CAR_WHEELBASE = 0.33
STICK_SLACK = 1.05
Unit = Literal["stick", "radians", "degrees", "curvature"]


class NoDrive(GridfuseError):
    """A path holds no recording of driving, as opposed to a faulty one."""


class Sample(NamedTuple):
    image: Image
    curvature: float | None
    """The driver's, in 1/m and positive to the left. None where nobody steered."""


@dataclass
class Drive:
    """Iterating gives its samples from the start, as often as wanted. Pictures are decoded when they are asked for."""

    name: str
    format: str
    samples: Callable[[], Iterator[Sample]]
    count: int | None = None
    full_lock: float | None = None
    """The curvature that a stick at its end was taken for; None where the steering is in other units."""
    notes: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Sample]:
        return self.samples()


@dataclass(frozen=True)
class Controls:
    """What a recording's steering means, and where in it to look, as far as it does not say."""

    unit: Unit | None = None
    """A stick goes from -1 at the left to +1 at the right. The other units are positive to the left."""
    invert: bool = False
    full_lock: float | None = None
    wheelbase: float | None = None
    camera: str | None = None
    """The topic, column or key of the images."""
    steering: str | None = None
    """The same for the steering."""

    def __post_init__(self) -> None:
        if self.unit not in (None, *get_args(Unit)):
            raise GridfuseError(f"the unit is one of {', '.join(get_args(Unit))}, not {self.unit!r}")
        for name, value in (("full lock", self.full_lock), ("wheelbase", self.wheelbase)):
            if value is not None and not 1e-3 <= value <= 100:
                raise GridfuseError(f"a {name} of {value} is not between 0.001 and 100")


class Scale:
    """Turns one recording's steering into curvature, and notes what it had to assume."""

    def __init__(self, controls: Controls, unit: Unit, notes: list[str], origin: object, lock: float = MODEL_CAR_LOCK):
        self._unit, self._sign = controls.unit or unit, -1 if controls.invert else 1
        self._wheelbase = controls.wheelbase or MODEL_CAR_WHEELBASE
        self.full_lock = (controls.full_lock or lock) if self._unit == "stick" else None
        if self.full_lock and not controls.full_lock:
            notes.append(f"{origin}: a stick at +1 is taken for a right turn of {1 / lock:.2g} m radius (--full-lock)")
        if self._unit in ("radians", "degrees") and not controls.wheelbase:
            notes.append(f"{origin}: the wheelbase is taken for a model car's, {self._wheelbase} m (--wheelbase)")

    def curvature(self, value: float, place: str) -> float:
        if not math.isfinite(value):
            raise GridfuseError(f"{place}: the steering is {value}")
        if self.full_lock:
            if abs(value) > STICK_SLACK:
                raise GridfuseError(f"{place}: the steering is {value:g}, but a stick goes from -1 to 1; give --unit")
            return 0.0 - self._sign * min(max(value, -1.0), 1.0) * self.full_lock
        if self._unit == "curvature":
            return self._sign * value
        angle = math.radians(value) if self._unit == "degrees" else value
        if abs(angle) > 1.4:
            raise GridfuseError(f"{place}: {value:g} {self._unit} is no angle of a front wheel; see --unit")
        return self._sign * math.tan(angle) / self._wheelbase


def unit_named(name: str) -> Unit:
    """The unit that a column's or a topic's name states."""
    endings: dict[str, Unit] = {"curvature": "curvature", "rad": "radians", "radians": "radians"}
    endings |= {"deg": "degrees", "degrees": "degrees"}
    words = "".join(letter if letter.isalpha() else " " for letter in name.lower()).split()
    return next((endings[word] for word in words if word in endings), "stick")
