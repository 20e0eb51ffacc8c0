"""The records that cross between host and edge, declared once.

Each has natural alignment and no padding, so its C struct, its numpy dtype and its little-endian bytes on the
wire are one layout.
"""

import struct
from dataclasses import dataclass
from functools import cached_property

_STRUCT_CODES = dict(zip(("u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f32"), "BbHhIiQqf", strict=True))


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    doc: str
    count: int = 1

    @property
    def item_bytes(self) -> int:
        return int(self.kind[1:]) // 8

    @property
    def c_declaration(self) -> str:
        c_type = "float" if self.kind == "f32" else f"{'u' if self.kind[0] == 'u' else ''}int{self.kind[1:]}_t"
        return f"{c_type} {self.name}{f'[{self.count}]' if self.count > 1 else ''};"


@dataclass(frozen=True)
class Record:
    name: str
    doc: str
    fields: tuple[Field, ...]

    def __post_init__(self) -> None:
        offset = 0
        for field in self.fields:
            assert offset % field.item_bytes == 0, f"{self.name}.{field.name} would need padding"
            offset += field.item_bytes * field.count
        assert offset % max(field.item_bytes for field in self.fields) == 0, f"{self.name} would need end padding"

    @cached_property
    def codec(self) -> struct.Struct:
        return struct.Struct("<" + "".join(f"{field.count}{_STRUCT_CODES[field.kind]}" for field in self.fields))

    @property
    def dtype(self) -> list[tuple[str, str, tuple[int, ...]]]:
        """The argument for `numpy.dtype`."""
        return [(f.name, f"<{f.kind[0]}{f.item_bytes}", (f.count,) if f.count > 1 else ()) for f in self.fields]


FRAME = Record(
    "frame",
    "When a frame was taken, where its grid lies, and how the vehicle moves.",
    (
        Field("time_us", "u32", "a steady clock; it may wrap"),
        Field("origin_x", "i32", "the world column of grid cell [0, 0]; only its changes matter, so it may wrap"),
        Field("origin_y", "i32", "the world row of grid cell [0, 0]"),
        Field("x", "i32", "the vehicle's origin, in 1/256 cell from the grid's corner"),
        Field("y", "i32", "likewise"),
        Field("heading", "u32", "of the vehicle's x axis, in 2^-32 turn, anticlockwise from the grid's x axis"),
        Field("forward_mm_s", "i32", "the vehicle's velocity along its own x axis"),
        Field("left_mm_s", "i32", "and along its own y axis"),
        Field("yaw_rate_mrad_s", "i32", "anticlockwise"),
    ),
)

POSE = Record(
    "pose",
    "Where the vehicle was, in the frame's grid, when a reading was taken.",
    (
        Field("x", "i32", "the vehicle's origin, in 1/256 cell from the grid's corner"),
        Field("y", "i32", "likewise"),
        Field("rotation", "i16", "the first two rows of the vehicle-to-world rotation, times 16384", 6),
    ),
)

SCAN = Record(
    "scan",
    "The shape of a scan. Its beams follow one another, layer by layer.",
    (
        Field("first_angle", "u64", "of each layer's first beam, in 2^-64 turn from the sensor's x axis"),
        Field("angle_step", "i64", "between beams, in 2^-64 turn, anticlockwise"),
        Field("layers", "u32", "how many layers"),
        Field("beams", "u32", "how many beams in each"),
    ),
)

OBJECT = Record(
    "object",
    "Something that moves, or has moved and stopped. Axes are the world's.",
    (
        Field("id", "u32", "from 1 up; kept for as long as the object is followed"),
        Field("x_mm", "i32", "the centre of its box, from the grid's corner"),
        Field("y_mm", "i32", "likewise"),
        Field("vx_mm_s", "i32", "its velocity over the ground"),
        Field("vy_mm_s", "i32", "likewise"),
        Field("position_covariance_mm2", "i32", "xx, xy, yy", 3),
        Field("velocity_covariance_mm2_s2", "i32", "xx, xy, yy", 3),
        Field("age_ms", "u32", "since it was first seen"),
        Field("length_mm", "u16", "along its yaw"),
        Field("width_mm", "u16", "across its yaw"),
        Field("yaw", "u16", "in 2^-16 turn, anticlockwise from x"),
        Field("confidence", "u16", "that it is real and in this place, 0 to 65535"),
    ),
)

DYNAMIC_CELL = Record(
    "dynamic_cell",
    "A cell that holds dynamic mass.",
    (
        Field("cell", "u32", "row * width + column"),
        Field("object_id", "u32", "the object that it belongs to, or 0"),
        Field("vx_cm_s", "i16", "its object's velocity, or else the mean of its particles'"),
        Field("vy_cm_s", "i16", "likewise"),
        Field("mass", "u16", "the probability of the dynamic state, 0 to 255"),
        Field("particles", "u16", "how many particles it holds"),
    ),
)

RISK_STEP_S = 0.25
RISK_STEPS = 12
NO_COLLISION = 65535

RISK = Record(
    "risk",
    "The risk that the vehicle's footprint meets something, if it keeps its speed and yaw rate.",
    (
        Field("probability", "u16", "of a collision within 0.25, 0.5, ... 3 s, 0 to 65535", RISK_STEPS),
        Field("collision_in_ms", "u16", f"when that probability reaches one half; {NO_COLLISION} if it does not"),
        Field("seen_for_ms", "u16", "how long the path runs through space known to be empty, up to 3000"),
        Field("alert", "u16", "0 none, 1 warning (a collision within 2 s), 2 critical (within 1 s)"),
    ),
)

VIEW = Record(
    "view",
    "How a camera's picture shows a frame's grid. Only Linux edges take pictures.",
    (
        Field("to_camera", "f32", "three rows, from metres past the grid's corner and above the ground", 12),
        Field("focal", "f32", "in pixels, across and down", 2),
        Field("centre", "f32", "likewise; (0, 0) is the middle of the top left pixel", 2),
        Field("distortion", "f32", "OpenCV's coefficients", 8),
        Field("widest_cosine", "f32", "of the angle from the axis up to which the lens model holds"),
        Field("later_s", "f32", "how long after the frame it was taken"),
        Field("width", "u32", "in pixels"),
        Field("height", "u32", "likewise"),
        Field("fisheye", "u32", "0 for a pinhole lens"),
    ),
)

CLASSES = ("pedestrian", "crowd", "car", "truck", "two_wheeler", "misc")

CLASS = Record(
    "class",
    "What an object is, by every look at it so far.",
    (
        Field("id", "u32", "the object's"),
        Field("probability", "u16", f"of {', '.join(CLASSES)}; 0 to 65535", len(CLASSES)),
    ),
)

STEERING = Record(
    "steering",
    "What the steering network makes of a retina.",
    (
        Field("curvature_micro", "i32", "in 10^-6 / m, positive to the left"),
        Field("of_lock", "i16", "the same, in 32767ths of the network's full lock"),
        Field("confidence", "u16", "that the retina is like those that it learnt from, 0 to 65535"),
    ),
)

RECORDS = (FRAME, POSE, SCAN, OBJECT, DYNAMIC_CELL, RISK, VIEW, CLASS)
