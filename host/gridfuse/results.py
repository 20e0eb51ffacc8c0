"""What comes out: grids, objects and scenes. Each owns its memory, so it stays valid after later calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.records import CLASSES, RISK_STEP_S, RISK_STEPS

from .notebook import Pictured, brief, brief_repr
from .readings import Image, Pose

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Covariance = tuple[tuple[float, float], tuple[float, float]]
_COLUMNS = ("id", "class_name", "x", "y", "vx", "vy", "length", "width", "yaw", "age", "confidence")


@dataclass(frozen=True, eq=False)
class Grid(Pictured):
    """One frame's fused occupancy, aligned with the world."""

    index: NDArray[np.signedinteger[Any]]
    """[row = y, column = x]: 0 unknown, above 0 occupied, below 0 free."""
    origin: tuple[float, float]
    """World (x, y) of the outer corner of cell [0, 0], a whole number of cells."""
    resolution: float
    log_odds_step: float
    """The log-odds that one unit of `index` stands for."""
    ignored: int = 0
    """Points and beams that said nothing: not finite, out of range or view, or masked."""

    def probability(self) -> NDArray[np.float64]:
        return 0.5 + 0.5 * np.tanh(self.index * (self.log_odds_step / 2))

    def picture(self) -> Picture:
        """The whole grid from above, with the world's x to the right and y up."""
        from .sinks.scene_picture import draw_grid

        return draw_grid(self)

    def __repr__(self) -> str:
        (rows, columns), occupied, free = self.index.shape, (self.index > 0).sum(), (self.index < 0).sum()
        cells = f"{columns}×{rows} cells of {self.resolution:g} m from {brief(self.origin)}"
        return f"<Grid of {cells}: {occupied} occupied, {free} free>"


@dataclass(frozen=True)
class Remote:
    """Where an object that came over V2X is from."""

    station: int
    kind: Literal["object", "vehicle", "cone"]
    """Something that the station tracks, the station itself, or its roadworks warning."""
    delay: float
    """Seconds since the station measured it. Its position has been moved on by as much."""


@dataclass(frozen=True)
class Prediction:
    """One way that an object may go."""

    probability: float
    manoeuvre: str
    """To "keep" its lane, change to the "left" or "right" one, or move "free" of the lanes."""
    lanes: tuple[str, ...]
    """The ids of the lane sequence in the map."""
    path: tuple[tuple[float, float], ...]
    """Its centre in the world frame at each of `times`."""

    times: ClassVar[tuple[float, ...]] = tuple(step / 5 for step in range(1, 16))


@dataclass(frozen=True)
class TrackedObject:
    """A moving thing in the world frame, in SI units. (x, y) is the centre of its box."""

    id: int
    x: float
    y: float
    vx: float
    vy: float
    length: float
    width: float
    yaw: float
    age: float
    confidence: float
    position_covariance: Covariance
    velocity_covariance: Covariance
    probabilities: tuple[float, ...] = ()
    """Of each of `gridfuse.CLASSES`; empty until it has been classified."""
    remote: Remote | None = None
    """None for what the rig's own sensors track."""
    predictions: tuple[Prediction, ...] = ()
    """Likeliest first; empty without a lane map."""

    @property
    def class_name(self) -> str | None:
        """The most likely class."""
        return CLASSES[self.probabilities.index(max(self.probabilities))] if self.probabilities else None

    def __repr__(self) -> str:
        return brief_repr(self, "id", "class_name", "x", "y", "vx", "vy", "length", "width")


def with_classes(objects: Iterable[TrackedObject], classes: NDArray[np.void]) -> tuple[TrackedObject, ...]:
    """`classes` are `gridfuse_codegen.records.CLASS` records."""
    known = dict(zip(classes["id"].tolist(), (classes["probability"] / 65535).tolist(), strict=True))
    return tuple(replace(o, probabilities=tuple(known[o.id])) if o.id in known else o for o in objects)


@dataclass(frozen=True, eq=False)
class FilteredGrid:
    """The tracker's belief about the cells of the fused grid: four probabilities that sum to 1, and a velocity."""

    static_mass: NDArray[np.uint8]
    """The static probability in 255ths, as the edge reports it."""
    empty_mass: NDArray[np.uint8]
    dynamic_cells: NDArray[np.void]
    """The cells with dynamic mass, as `gridfuse_codegen.records.DYNAMIC_CELL` records."""

    @cached_property
    def static(self) -> NDArray[np.float32]:
        return np.divide(self.static_mass, 255, dtype=np.float32)

    @cached_property
    def empty(self) -> NDArray[np.float32]:
        return np.divide(self.empty_mass, 255, dtype=np.float32)

    @cached_property
    def dynamic(self) -> NDArray[np.float32]:
        return self._spread("mass") / np.float32(255)

    @cached_property
    def unknown(self) -> NDArray[np.float32]:
        return np.maximum(1 - self.static - self.empty - self.dynamic, np.float32(0))

    @cached_property
    def velocity(self) -> NDArray[np.float32]:
        """[row, column, (vx, vy)] in m/s; zero where nothing is dynamic."""
        return np.stack([self._spread("vx_cm_s"), self._spread("vy_cm_s")], axis=-1) / np.float32(100)

    def __repr__(self) -> str:
        return brief_repr(self)

    def _spread(self, field: str) -> NDArray[np.float32]:
        plane = np.zeros(self.static_mass.shape, np.float32)
        plane.flat[self.dynamic_cells["cell"]] = self.dynamic_cells[field]
        return plane


class Alert(IntEnum):
    NONE = 0
    WARNING = 1
    """A collision is more likely than not within 2 s."""
    CRITICAL = 2
    """Within 1 s."""

    @classmethod
    def at(cls, time_to_collision: float) -> Alert:
        return cls((time_to_collision <= 2) + (time_to_collision <= 1))


@dataclass(frozen=True)
class Risk:
    """The risk that the vehicle's footprint meets something, if it keeps its speed and yaw rate."""

    probability: tuple[float, ...]
    """Of a collision within each of `horizons`."""
    time_to_collision: float | None
    """When that probability reaches one half; None if it does not within 3 s."""
    alert: Alert
    seen_for: float
    """How many seconds of the path are known to be empty. Unknown space adds no risk, and is not safe."""

    horizons: ClassVar[tuple[float, ...]] = tuple(RISK_STEP_S * (step + 1) for step in range(RISK_STEPS))

    def __repr__(self) -> str:
        return brief_repr(self, "alert", "time_to_collision", "seen_for")


@dataclass(frozen=True, eq=False)
class Scene(Pictured):
    """Everything known after one frame."""

    time: float
    pose: Pose
    grid: Grid
    objects: tuple[TrackedObject, ...] = ()
    filtered: FilteredGrid | None = None
    """None where the rig or the board has no tracker."""
    risk: Risk | None = None
    """Likewise; also None for a frame that came too late for the tracker."""
    silent: tuple[str, ...] = ()
    """Live sensors that have stopped sending. Their area is unknown."""
    absent: frozenset[str] = frozenset()
    """The results that were not asked for in this frame. An absent "grid" is all unknown, absent "objects" are
    none, and an absent "filtered" or "risk" is None."""
    stale: bool = False
    """A live frame whose result took more than three frames' time, or that had no reading. Do not act on it."""
    images: Mapping[str, Image] = field(default_factory=dict)
    """The frame's, by camera name."""

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each object, as `pandas.DataFrame` and `csv.DictWriter` take them."""
        return [{"time": self.time} | {name: getattr(thing, name) for name in _COLUMNS} for thing in self.objects]

    def picture(self) -> Picture:
        """The cells and objects around the vehicle, as `gridfuse render` draws them."""
        from .sinks.scene_picture import draw_scene

        return draw_scene(self)

    def __repr__(self) -> str:
        alert = f", alert {self.risk.alert.name.lower()}" if self.risk else ""
        return f"<Scene at {brief(self.time)} s: {len(self.objects)} objects{alert}>"
