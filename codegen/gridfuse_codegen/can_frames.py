"""The plain CAN frames. Their C, the DBC and their part of docs/protocol.md all derive from this."""

from dataclasses import dataclass
from itertools import accumulate

FRAME_BYTES = 8
MOST_OBJECTS = 32
"""Only the nearest are published: each takes three frames, about 0.8 ms at 500 kbit/s."""


@dataclass(frozen=True)
class Signal:
    """An integer of `bits`, in steps of `scale` units. A value beyond its range is sent as the nearest within it."""

    name: str
    bits: int
    doc: str
    signed: bool = False
    scale: float = 1
    unit: str = ""

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1


@dataclass(frozen=True)
class CanFrame:
    """Its id is the rig's `can.base_id` plus `offset`. The signals follow one another, little-endian, from bit 0."""

    name: str
    offset: int
    doc: str
    signals: tuple[Signal, ...] = ()
    to_edge: bool = False

    def __post_init__(self) -> None:
        assert sum(signal.bits for signal in self.signals) <= 8 * FRAME_BYTES, f"{self.name} is too long"

    @property
    def layout(self) -> list[tuple[int, Signal]]:
        """Each signal with its first bit."""
        return list(zip(accumulate((s.bits for s in self.signals), initial=0), self.signals, strict=False))


_STAMP = (
    Signal("counter", 7, "the same in all frames of one report, and one more in the next; it wraps"),
    Signal("stale", 1, "1 if input has stopped or not begun: nothing is known, and no space is free"),
)
_ID = Signal("id", 16, "the low bits of the object's id")
_PLACE = (
    Signal("x", 16, "ahead of the vehicle's origin", True, 0.01, "m"),
    Signal("y", 16, "to the left of it", True, 0.01, "m"),
)

STATUS = CanFrame(
    "status",
    0,
    "Starts each report: one for every frame, and ten a second while the edge is stale.",
    (
        *_STAMP,
        Signal("objects", 8, f"how many objects follow, nearest first; {MOST_OBJECTS} at most"),
        Signal("tracked", 16, "how many objects there are"),
        Signal("has_tracker", 1, "0 if the edge only fuses, and so reports neither objects nor risk"),
        Signal("has_odometry", 1, "1 if odometry has come lately"),
    ),
)
RISK = CanFrame(
    "risk",
    1,
    "The risk of a collision if the vehicle keeps its speed and yaw rate.",
    (
        *_STAMP,
        Signal("alert", 8, "0 none, 1 warning, 2 critical, 3 unknown"),
        Signal("collision_in", 12, "when a collision becomes likely; the highest value if never", False, 0.001, "s"),
        Signal("seen_for", 12, "how long the path runs through space known to be empty", False, 0.001, "s"),
        *(Signal(f"within_{s}s", 8, f"the probability of a collision within {s} s", False, 0.004) for s in (1, 2, 3)),
    ),
)
NEAREST = CanFrame(
    "nearest",
    2,
    "The occupied cell that is nearest to the vehicle's origin. It says nothing of what was not seen.",
    (*_STAMP, Signal("found", 8, "1 if any cell is occupied"), *_PLACE),
)
OBJECT_PLACE = CanFrame(
    "object_place",
    3,
    "The centre of an object.",
    (*_STAMP, _ID, *_PLACE, Signal("confidence", 8, "that it is real and in this place", False, 0.004)),
)
OBJECT_MOTION = CanFrame(
    "object_motion",
    4,
    "An object's velocity over the ground.",
    (
        *_STAMP,
        _ID,
        Signal("vx", 16, "along the vehicle's x axis", True, 0.01, "m/s"),
        Signal("vy", 16, "along its y axis", True, 0.01, "m/s"),
    ),
)
OBJECT_BOX = CanFrame(
    "object_box",
    5,
    "An object's box.",
    (
        *_STAMP,
        _ID,
        Signal("length", 14, "along its yaw", False, 0.01, "m"),
        Signal("width", 14, "across its yaw", False, 0.01, "m"),
        Signal("yaw", 12, "anticlockwise from the vehicle's x axis", True, 360 / 4096, "deg"),
    ),
)
STEERING = CanFrame(
    "steering",
    6,
    "What the steering network makes of the grid; only where the rig has one that sees grids. Zeros while stale.",
    (
        *_STAMP,
        Signal("curvature", 24, "positive to the left", True, 0.00001, "1/m"),
        Signal("of_lock", 16, "the same, as a share of the network's full lock", True, 1 / 32767),
        Signal("confidence", 8, "that the grid is like those that it learnt from", False, 0.004),
    ),
)
ODOMETRY = CanFrame(
    "odometry",
    8,
    "How the vehicle moves, for an edge that reads its own scanner. Send it at least once a scan.",
    (
        Signal("forward", 24, "along the vehicle's x axis", True, 0.001, "m/s"),
        Signal("left", 16, "along its y axis", True, 0.001, "m/s"),
        Signal("yaw_rate", 16, "anticlockwise", True, 0.001, "rad/s"),
    ),
    to_edge=True,
)
REQUEST = CanFrame("request", 14, "ISO-TP from the host: the packets of the wire protocol.", to_edge=True)
ANSWER = CanFrame("answer", 15, "ISO-TP to the host.")
FRAMES = (STATUS, RISK, NEAREST, OBJECT_PLACE, OBJECT_MOTION, OBJECT_BOX, ODOMETRY, REQUEST, ANSWER)


def frames_of(steers_by_grid: bool) -> list[CanFrame]:
    return sorted(FRAMES + (STEERING,) * steers_by_grid, key=lambda frame: frame.offset)
