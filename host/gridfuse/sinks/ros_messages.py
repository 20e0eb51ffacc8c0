"""The ROS 2 messages of run.mcap, in CDR, with their definitions.

They are packed directly because loading a general type system takes longer than a short run.
"""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from ..readings import Pose
from ..results import Grid, Risk, TrackedObject
from ..sources.transforms import to_quaternion
from .colours import direction_colour

WORLD_FRAME = "map"
VEHICLE_FRAME = "base_link"
SENSOR_FRAME = "lidar_"

_HEADER = "std_msgs/Header header"
_XYZ = "float64 x; float64 y; float64 z"
_FIELDS = {
    "builtin_interfaces/Duration": "int32 sec; uint32 nanosec",
    "builtin_interfaces/Time": "int32 sec; uint32 nanosec",
    "diagnostic_msgs/DiagnosticArray": f"{_HEADER}; diagnostic_msgs/DiagnosticStatus[] status",
    "diagnostic_msgs/DiagnosticStatus": "byte level; string name; string message; string hardware_id; "
    "diagnostic_msgs/KeyValue[] values",
    "diagnostic_msgs/KeyValue": "string key; string value",
    "geometry_msgs/Point": _XYZ,
    "geometry_msgs/Pose": "geometry_msgs/Point position; geometry_msgs/Quaternion orientation",
    "geometry_msgs/Quaternion": f"{_XYZ}; float64 w",
    "geometry_msgs/Transform": "geometry_msgs/Vector3 translation; geometry_msgs/Quaternion rotation",
    "geometry_msgs/TransformStamped": f"{_HEADER}; string child_frame_id; geometry_msgs/Transform transform",
    "geometry_msgs/Vector3": _XYZ,
    "nav_msgs/MapMetaData": "builtin_interfaces/Time map_load_time; float32 resolution; uint32 width; uint32 height; "
    "geometry_msgs/Pose origin",
    "nav_msgs/OccupancyGrid": f"{_HEADER}; nav_msgs/MapMetaData info; int8[] data",
    "sensor_msgs/CompressedImage": f"{_HEADER}; string format; uint8[] data",
    "sensor_msgs/PointCloud2": f"{_HEADER}; uint32 height; uint32 width; sensor_msgs/PointField[] fields; "
    "bool is_bigendian; uint32 point_step; uint32 row_step; uint8[] data; bool is_dense",
    "sensor_msgs/PointField": "string name; uint32 offset; uint8 datatype; uint32 count",
    "std_msgs/ColorRGBA": "float32 r; float32 g; float32 b; float32 a",
    "std_msgs/Header": "builtin_interfaces/Time stamp; string frame_id",
    "std_msgs/String": "string data",
    "tf2_msgs/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "visualization_msgs/Marker": f"{_HEADER}; string ns; int32 id; int32 type; int32 action; geometry_msgs/Pose pose; "
    "geometry_msgs/Vector3 scale; std_msgs/ColorRGBA color; builtin_interfaces/Duration lifetime; bool frame_locked; "
    "geometry_msgs/Point[] points; std_msgs/ColorRGBA[] colors; string texture_resource; "
    "sensor_msgs/CompressedImage texture; visualization_msgs/UVCoordinate[] uv_coordinates; string text; "
    "string mesh_resource; visualization_msgs/MeshFile mesh_file; bool mesh_use_embedded_materials",
    "visualization_msgs/MarkerArray": "visualization_msgs/Marker[] markers",
    "visualization_msgs/MeshFile": "string filename; uint8[] data",
    "visualization_msgs/UVCoordinate": "float32 u; float32 v",
}
_ARROW, _CUBE, _LINE_STRIP, _TEXT = 0, 1, 4, 9
_ADD, _DELETE_ALL = 0, 3
_UINT32, _FLOAT32, _STALE = 6, 7, 3
DYNAMIC_POINT = np.dtype(
    [(name, "<f4") for name in ("x", "y", "z", "probability", "vx", "vy")] + [("cell", "<u4"), ("object_id", "<u4")]
)
_BOX_HEIGHT_M = 1.5  # the grid knows no heights; this only makes a box visible

Stamp = tuple[int, int]


def definition(message_type: str) -> str:
    """The ros2msg schema of a type: its fields, then those of every type that it uses."""
    types = [message_type]
    for name in types:
        used = dict.fromkeys(field.split()[0].removesuffix("[]") for field in _FIELDS[name].split("; "))
        types += [kind for kind in used if kind in _FIELDS and kind not in types]
    sections = [f"{'=' * 80}\nMSG: {name}\n" * (name != message_type) + _FIELDS[name] + "\n" for name in types]
    return "".join(sections).replace("; ", "\n")


class Cdr(bytearray):
    """Little-endian CDR. Values align to their size, counted from the end of the four-byte preamble."""

    def __init__(self) -> None:
        super().__init__(b"\0\1\0\0")

    def words(self, codes: str, *values: float) -> None:
        self.extend(bytes(-len(self) % 4) + struct.pack("<" + codes, *values))

    def doubles(self, *values: float) -> None:
        self.extend(bytes((4 - len(self)) % 8) + struct.pack(f"<{len(values)}d", *values))

    def string(self, text: str) -> None:
        encoded = text.encode() + b"\0"
        self.words("I", len(encoded))
        self.extend(encoded)

    def header(self, stamp: Stamp, frame: str) -> None:
        self.words("iI", *stamp)
        self.string(frame)


def occupancy_grid(stamp: Stamp, grid: Grid, cells: bytes, world: str) -> bytes:
    height, width = grid.index.shape
    message = Cdr()
    message.header(stamp, world)
    message.words("iIfII", *stamp, grid.resolution, width, height)
    message.doubles(*grid.origin, 0, 0, 0, 0, 1)
    message.words("I", len(cells))
    return b"".join((message, cells))


def dynamic_cloud(stamp: Stamp, grid: Grid, cells: NDArray[np.void], world: str) -> bytes:
    """A point for each dynamic cell. `cell` places it exactly, where float32 is too coarse for the world's x and y."""
    points = np.zeros(len(cells), DYNAMIC_POINT)
    rows, columns = np.divmod(cells["cell"], grid.index.shape[1])
    for name, line, corner in zip("xy", (columns, rows), grid.origin, strict=True):
        points[name], points[f"v{name}"] = corner + (line + 0.5) * grid.resolution, cells[f"v{name}_cm_s"] / 100
    points["probability"], points["cell"], points["object_id"] = cells["mass"] / 255, cells["cell"], cells["object_id"]
    kinds = {name: _FLOAT32 if points.dtype[name].kind == "f" else _UINT32 for name in points.dtype.names or ()}
    return _cloud(stamp, world, kinds, points)


def risk_diagnostics(stamp: Stamp, risk: Risk | None, world: str) -> bytes:
    """The levels OK, WARN and ERROR have the numbers of the alerts."""
    values = {}
    if risk:
        values = {f"probability_{at:.2f}": p for at, p in zip(risk.horizons, risk.probability, strict=True)}
        values["time_to_collision"] = math.inf if risk.time_to_collision is None else risk.time_to_collision
        values["seen_for"] = risk.seen_for
    message = Cdr()
    message.header(stamp, world)
    message.words("IB", 1, risk.alert if risk else _STALE)
    for text in ("gridfuse: collision risk", risk.alert.name.lower() if risk else "not assessed", ""):
        message.string(text)
    message.words("I", len(values))
    for key, value in values.items():
        message.string(key)
        message.string(f"{value:.4f}")
    return bytes(message)


def vehicle_transform(stamp: Stamp, pose: Pose, mounts: Sequence[Pose], world: str) -> bytes:
    """`mounts` are the sensors', by number."""
    links = [(world, VEHICLE_FRAME, pose)]
    links += [(VEHICLE_FRAME, f"{SENSOR_FRAME}{number}", mount) for number, mount in enumerate(mounts)]
    message = Cdr()
    message.words("I", len(links))
    for parent, child, transform in links:
        message.header(stamp, parent)
        message.string(child)
        message.doubles(*transform[:3, 3].tolist(), *to_quaternion(transform))
    return bytes(message)


def text(content: str) -> bytes:
    message = Cdr()
    message.string(content)
    return bytes(message)


def point_cloud(stamp: Stamp, sensor: int, points: NDArray[np.float32]) -> bytes:
    kinds = dict.fromkeys(("x", "y", "z", "intensity")[: points.shape[1]], _FLOAT32)
    return _cloud(stamp, f"{SENSOR_FRAME}{sensor}", kinds, points)


def _cloud(stamp: Stamp, frame: str, kinds: dict[str, int], points: NDArray[np.generic]) -> bytes:
    """Each field has four bytes."""
    message = Cdr()
    message.header(stamp, frame)
    message.words("III", 1, len(points), len(kinds))
    for place, (name, kind) in enumerate(kinds.items()):
        message.string(name)
        message.words("III", 4 * place, kind, 1)
    message.words("4xIII", 4 * len(kinds), points.nbytes, points.nbytes)
    return b"".join((message, points.data, b"\0"))


@lru_cache(maxsize=1024)
def _marker_layout(start: int, header: int, space: int, points: int, text: int) -> struct.Struct:
    """A whole Marker that begins at byte `start`, given its parts' lengths. Field by field took a tenth of a run.

    It has no lifetime, frame lock, colours, texture or mesh; an empty string is a 1 and a lone NUL.
    """
    layout = "<"
    parts = (4, f"{header}s"), (4, f"I{space + 1}s"), (4, "Iii"), (8, "3d16x5d4f12xI")
    parts_after = (8 if points else 4, "2d8x" * points), (4, f"4xI4x8xI4xI4x8xI{text + 1}s"), (4, "I4xI4x5x")
    for alignment, codes in (*parts, *parts_after):
        layout += f"{(4 - start - struct.calcsize(layout)) % alignment}x{codes}"
    return struct.Struct(layout)


def object_markers(stamp: Stamp, objects: Sequence[TrackedObject], world: str) -> bytes:
    """A marker that clears the last ones; then each object's box, arrow of one second's travel, id and class.

    A prediction is a line, whose text has the object's id, the manoeuvre, the probability and the lanes as JSON.
    """
    message = Cdr()
    message.header(stamp, world)
    header, message = bytes(message[4:]), Cdr()
    message.words("I", 1 + sum(3 + bool(thing.probabilities) + len(thing.predictions) for thing in objects))

    def add(
        space: str,
        number: int,
        kind: int,
        shape: Sequence[float],
        rgba: Sequence[float],
        text: str = "",
        points: Sequence[tuple[float, float]] = (),
    ) -> None:
        x, y, z, yaw, *scale = shape
        name, label = space.encode(), text.encode()
        layout = _marker_layout(len(message) % 8, len(header), len(name), len(points), len(label))
        identity = header, len(name) + 1, name, number & 0x7FFFFFFF, kind, _ADD if space else _DELETE_ALL
        pose = x, y, z, math.sin(yaw / 2), math.cos(yaw / 2)
        line = len(points), *chain.from_iterable(points)
        message.extend(layout.pack(*identity, *pose, *scale, *rgba, *line, 1, 1, 1, len(label) + 1, label, 1, 1))

    add("", 0, _ARROW, (0,) * 7, (0,) * 4)
    lines = count()
    for thing in objects:
        heading, speed = math.atan2(thing.vy, thing.vx), math.hypot(thing.vx, thing.vy)
        rgb = [channel / 255 for channel in direction_colour(heading)]
        box = (thing.x, thing.y, _BOX_HEIGHT_M / 2, thing.yaw, thing.length, thing.width, _BOX_HEIGHT_M)
        arrow = (thing.x, thing.y, _BOX_HEIGHT_M, heading, max(speed, 0.01), 0.15, 0.15)
        add("box", thing.id, _CUBE, box, (*rgb, 0.6))
        add("velocity", thing.id, _ARROW, arrow, (*rgb, 1))
        label = f"V2X {thing.remote.kind} {thing.remote.station}" if thing.remote else str(thing.id)
        add("id", thing.id, _TEXT, (thing.x, thing.y, _BOX_HEIGHT_M + 0.6, 0, 0.8, 0.8, 0.8), (1,) * 4, label)
        if thing.probabilities:
            name = f"{thing.class_name} {max(thing.probabilities):.0%}"
            add("class", thing.id, _TEXT, (thing.x, thing.y, _BOX_HEIGHT_M + 1.4, 0, 0.6, 0.6, 0.6), (1,) * 4, name)
        for way in thing.predictions:
            about = {"id": thing.id & 0x7FFFFFFF, "probability": round(way.probability, 4)}
            label = json.dumps(about | {"manoeuvre": way.manoeuvre, "lanes": way.lanes})
            line, rgba = (0, 0, 0.1, 0, 0.1 + 0.3 * way.probability, 0, 0), (*rgb, 0.2 + 0.8 * way.probability)
            add("prediction", next(lines), _LINE_STRIP, line, rgba, label, [(thing.x, thing.y), *way.path])
    return bytes(message)
