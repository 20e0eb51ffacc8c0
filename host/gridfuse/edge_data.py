"""A frame and its results as the edge sees them: small integers, the same on every link."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import records, wire

if TYPE_CHECKING:
    from gridfuse_codegen.lines import Line

OBJECT_DTYPE = np.dtype(records.OBJECT.dtype)
DYNAMIC_CELL_DTYPE = np.dtype(records.DYNAMIC_CELL.dtype)
CLASS_DTYPE = np.dtype(records.CLASS.dtype)
RISK_DTYPE = np.dtype(records.RISK.dtype)


@dataclass(frozen=True, eq=False)
class EdgeScan:
    sensor: int
    pose: bytes
    """A `records.POSE`."""
    shape: bytes
    """A `records.SCAN`."""
    beams: NDArray[np.uint16]


@dataclass(frozen=True, eq=False)
class EdgeCloud:
    sensor: int
    pose: bytes
    points: NDArray[np.float32]
    """C-contiguous, N×3 or N×4."""


@dataclass(frozen=True, eq=False)
class EdgePrepared:
    """A cloud as integers, for an edge without floating point."""

    sensor: int
    pose: bytes
    content: NDArray[np.uint8]


EdgeReading = EdgeScan | EdgeCloud | EdgePrepared


@dataclass(frozen=True, eq=False)
class EdgePicture:
    view: bytes
    """A `records.VIEW`."""
    pixels: NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class EdgeFrame:
    header: bytes
    """A `records.FRAME`."""
    readings: tuple[EdgeReading, ...]
    wanted: int = wire.EVERY_RESULT
    """The bits of the results to bring back. A link may bring more."""
    next_in: float = 0.0
    """Seconds until a live source has the next frame, in which a link can wait for this one's result."""
    look: Callable[[], Sequence[EdgePicture] | None] = lambda: None
    """Asked after the frame has gone to an edge that classifies: the pictures to look at, or None for no look."""


@dataclass(frozen=True, eq=False)
class EdgeTracking:
    objects: NDArray[np.void]
    dynamic_cells: NDArray[np.void]
    static_mass: NDArray[np.uint8]
    empty_mass: NDArray[np.uint8]
    risk: NDArray[np.void]


@dataclass(frozen=True)
class Traffic:
    """What one frame took of a line."""

    line: Line
    sent_bytes: int
    sent_s: float
    back_s: Mapping[int, float]
    """By the result's bit; 0 has the end of the answer."""


@dataclass(frozen=True, eq=False)
class EdgeResult:
    index: NDArray[np.signedinteger[Any]]
    ignored: int
    tracking: EdgeTracking | None
    resets: int = 0
    """How often the edge has started afresh, and its tracker with it."""
    traffic: Traffic | None = None
    classes: NDArray[np.void] | None = None
    """From an edge that classifies. Unlike the rest, they depend on its speed."""
    steering: bytes | None = None
    """A `records.STEERING`, if the frame asked for it and the rig's network sees grids."""
