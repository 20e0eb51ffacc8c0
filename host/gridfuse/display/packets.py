"""A scene in the form that the page draws. Lengths are metres from the vehicle, along the world's axes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..camera_model import object_boxes
from ..ego_motion import heading_of
from ..readings import Image
from ..results import Risk, Scene, TrackedObject
from ..sinks.movers import MOVING_M_S
from ..sinks.objects_jsonl import risk_record
from ..sinks.scene_picture import FAINTEST_SHOWN, PALETTE, cell_colours

Trajectories = Callable[[Scene], Mapping[int, Sequence[ArrayLike]]]
"""By object id, the paths that it may take, each as N×2 points of the world."""

PICTURE_KEPT_S = 0.5
_ARROW_SPACING_CELLS, _MOST_ARROWS, _SURE_MASS = 5, 400, 160
_LARGEST_PICTURE = 1280, 960


@dataclass(frozen=True, eq=False)
class Moment:
    """A scene, with the latest ones that had what it lacks."""

    scene: Scene
    gridded: Scene | None
    pictured: Mapping[str, Scene]

    @classmethod
    def after(cls, before: Moment | None, scene: Scene) -> Moment:
        gridded = scene if "grid" not in scene.absent else before.gridded if before else None
        earlier = before.pictured.items() if before else ()
        pictured = {name: old for name, old in earlier if 0 <= scene.time - old.time <= PICTURE_KEPT_S}
        return cls(scene, gridded, pictured | dict.fromkeys(scene.images, scene))


class Packet(NamedTuple):
    header: dict[str, Any]
    pictures: tuple[bytes, bytes]
    """The cells' PNG and the camera's JPEG. Either may be empty."""


class Painter:
    def __init__(self, rig: Rig | None, cameras: Sequence[Camera], trajectories: Trajectories | None = None) -> None:
        self._footprint, self._cameras, self._trajectories = rig and rig.footprint, cameras, trajectories
        self.packet = lru_cache(2)(self._packet)  # several pages share the work
        self._jpeg = lru_cache(2)(_jpeg)

    def _packet(self, moment: Moment, number: int, seconds: float, camera_number: int) -> Packet:
        scene, here = moment.scene, moment.scene.pose[:2, 3]
        paths = self._trajectories(scene) if self._trajectories else {}
        grid, cells = _grid(moment.gridded, scene) if moment.gridded else (None, b"")
        camera, picture = self._camera(moment, camera_number)
        header = {
            "number": number,
            "seconds": seconds,
            "heading": heading_of(scene.pose),
            "footprint": self._footprint,
            "grid": grid,
            "objects": [_object(thing, here, paths.get(thing.id, ())) for thing in scene.objects],
            "risk": risk_record(scene.risk),
            "horizons": Risk.horizons,
            "silent": scene.silent,
            "stale": scene.stale,
            "cameras": [camera.name for camera in self._cameras],
            "camera": camera,
            "bytes": [len(cells), len(picture)],
        }
        return Packet(header, (cells, picture))

    def _camera(self, moment: Moment, number: int) -> tuple[dict[str, Any] | None, bytes]:
        camera = self._cameras[number % len(self._cameras)] if self._cameras else None
        if not (camera and (scene := moment.pictured.get(camera.name))):
            return None, b""
        try:
            picture = self._jpeg(scene.images[camera.name])
        except GridfuseError:
            return None, b""
        boxes = [_name(thing) | {"box": box} for thing, box in object_boxes(camera, scene)]
        return {"size": camera.size, "age": moment.scene.time - scene.time, "boxes": boxes}, picture


def _name(thing: TrackedObject) -> dict[str, Any]:
    remote = thing.remote and thing.remote.kind
    return {"id": thing.id, "class": thing.class_name, "remote": remote, "vx": thing.vx, "vy": thing.vy}


def _object(thing: TrackedObject, here: Any, paths: Sequence[ArrayLike]) -> dict[str, Any]:
    box = {"x": thing.x - here[0], "y": thing.y - here[1], "length": thing.length, "width": thing.width}
    ways = [way for way in thing.predictions if way.probability >= FAINTEST_SHOWN]
    lines = [(path - here).round(2).tolist() for path in (*([(thing.x, thing.y), *way.path] for way in ways), *paths)]
    chances = [round(way.probability, 2) for way in ways]
    return _name(thing) | box | {"yaw": thing.yaw, "paths": lines, "chances": chances}


def _grid(scene: Scene, now: Scene) -> tuple[dict[str, Any], bytes]:
    picture, file = PIL.Image.fromarray(cell_colours(scene)), BytesIO()
    picture.putpalette(PALETTE.tobytes())
    picture.save(file, "PNG", compress_level=1)
    corner = np.subtract(scene.grid.origin, now.pose[:2, 3])
    grid = {"corner": corner.tolist(), "resolution": scene.grid.resolution, "age": now.time - scene.time}
    return grid | {"arrows": _arrows(scene, corner)}, file.getvalue()


def _arrows(scene: Scene, corner: Any) -> list[list[float]]:
    """x, y, vx and vy of moving cells, thinned so that they can be told apart."""
    if scene.filtered is None:
        return []
    cells, width = scene.filtered.dynamic_cells, scene.grid.index.shape[1]
    cells = cells[(cells["mass"] >= _SURE_MASS) & (np.hypot(cells["vx_cm_s"], cells["vy_cm_s"]) >= 100 * MOVING_M_S)]
    rows, columns = np.divmod(cells["cell"], width)
    blocks = rows // _ARROW_SPACING_CELLS * width + columns // _ARROW_SPACING_CELLS
    chosen = np.unique(blocks, return_index=True)[1]
    chosen = chosen[:: len(chosen) // _MOST_ARROWS + 1]
    places = corner + (np.column_stack([columns[chosen], rows[chosen]]) + 0.5) * scene.grid.resolution
    return list(
        np.column_stack([places, cells["vx_cm_s"][chosen] / 100, cells["vy_cm_s"][chosen] / 100]).round(2).tolist()
    )


def _jpeg(image: Image) -> bytes:
    picture, file = PIL.Image.fromarray(image.pixels()), BytesIO()
    picture.thumbnail(_LARGEST_PICTURE, PIL.Image.Resampling.BILINEAR)
    picture.save(file, "JPEG", quality=80)
    return file.getvalue()
