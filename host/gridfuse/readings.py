"""What goes in: readings, and frames of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .notebook import Pictured, brief_repr

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Pose: TypeAlias = NDArray[np.float64]
"""A 4×4 rigid transform."""
Motion: TypeAlias = tuple[float, float, float]
"""The vehicle's forward and leftward speed in m/s, and its yaw rate in rad/s."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Ranges in metres at evenly spaced angles in radians, as in a ROS LaserScan.

    `ranges` has one row per layer, or is flat for a planar scanner. `range_min` and `range_max` are the limits
    that came with this scan; the rig's limits apply as well. `ground` marks the returns of a layered scan that the
    scanner itself took for the ground.
    """

    ranges: ArrayLike
    angle_min: float
    angle_increment: float
    range_min: float = 0.0
    range_max: float = float("inf")
    ground: ArrayLike | None = None

    def __repr__(self) -> str:
        return brief_repr(self)


SAYS_NOTHING = -1.0
"""The range of a beam that was lost. It frees nothing, whatever a rig's no_return_frees lists."""


Reading: TypeAlias = Scan | NDArray[np.floating[Any]]
"""A scan, or an N×3 or N×4 array of points in the sensor's frame."""


Pixels: TypeAlias = NDArray[np.uint8]
"""Height × width × 3, as red, green and blue."""


@dataclass(frozen=True, eq=False)
class Image(Pictured):
    """A camera's picture, which is not decoded until it is asked for: `Image(time, lambda: array)`."""

    time: float
    """On the frames' clock."""
    decode: Callable[[], Pixels]
    pose: Pose | None = None
    """Vehicle to world at `time`; None where the frame's pose is the best that is known."""
    packed: Callable[[], bytes] | None = None
    """Gives the content of its JPEG, PNG or other file, where it came as one."""

    def pixels(self) -> Pixels:
        """Decodes anew at each call, on any thread and at any later time. The array may be read-only.

        Raises GridfuseError if the image is broken, or not of its camera's shape.
        """
        return self.decode()

    def picture(self) -> Picture:
        from PIL.Image import fromarray

        return fromarray(self.pixels())

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the picture itself, since its recording may be gone by then."""
        return Image, (self.time, self.pixels().view, self.pose, self.packed and partial(bytes, self.packed()))

    def __repr__(self) -> str:
        return brief_repr(self, "time")


@dataclass(frozen=True, eq=False)
class Frame:
    """The readings that are fused into one grid, by the rig's sensor names."""

    readings: Mapping[str, Reading]
    time: float
    pose: Pose | None = None
    """Vehicle to world at `time`; None is the identity."""
    reading_poses: Mapping[str, Pose] = field(default_factory=dict)
    """Vehicle to world for the readings that were taken at another moment than `time`."""
    motion: Motion | None = None
    """The vehicle's; None has it worked out from successive poses."""
    reading_times: Mapping[str, float] = field(default_factory=dict)
    """When the readings were taken that are not of `time`."""
    silent: Sequence[str] = ()
    """Live sensors that have stopped sending. When one joins them, tracking starts afresh."""
    images: Mapping[str, Image] = field(default_factory=dict)
    """By the rig's camera names. A camera with no image close to `time` is left out."""

    def __repr__(self) -> str:
        return brief_repr(self)
