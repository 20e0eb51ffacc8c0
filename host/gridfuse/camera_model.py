"""Where a camera sees things. The arithmetic is the edge's, in gf_camera.c."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridfuse_codegen import records
from gridfuse_codegen.camera import Camera

from . import vision_library
from .edge_data import OBJECT_DTYPE
from .readings import Image, Pose
from .results import Scene, TrackedObject
from .sources.transforms import inverse

_PAST_THE_CORNER = 3  # so that an object which is partly out of the picture still has a box
_NEWTON_STEPS, _LONGEST_STEP, _CLOSE_ENOUGH = 16, 0.25, 0.01  # a count, radians and pixels


def pinhole(
    name: str, position: Sequence[float], rpy_deg: Sequence[float], size: tuple[int, int], focal: Sequence[float]
) -> Camera:
    """With no distortion, and its axis through the middle of the picture."""
    lens = {"size": size, "focal": focal, "centre": [(side - 1) / 2 for side in size]}
    return Camera.model_validate({"name": name, "position": position, "rpy_deg": rpy_deg, **lens})


def project(
    camera: Camera, points: ArrayLike, to_vehicle: Pose | None = None, size: tuple[int, int] | None = None
) -> NDArray[np.float32]:
    """The pixels (column, row) of N×3 points in the vehicle's frame. NaN is behind the camera or far beside it.

    `to_vehicle` is for points in another frame, and `size` for a scaled image.
    """
    to_camera = inverse(np.array(camera.mount))
    to_camera = to_camera if to_vehicle is None else to_camera @ to_vehicle
    return _pixels(_record(camera, to_camera, _widest_cosine(camera), size=size), points)


@functools.lru_cache(maxsize=8)
def pixel_rays(camera: Camera, size: tuple[int, int] | None = None) -> NDArray[np.float64]:
    """[row, column, xyz]: the unit direction in which each pixel looks, in the vehicle's frame. Read-only.

    It is `project` undone by Newton's method, and NaN where the lens forms no image.
    """
    width, height = size = size or camera.size
    view = _record(camera, np.eye(4), _widest_cosine(camera), size=size)
    goals = np.add.outer(1j * np.arange(height), np.arange(width)).ravel()

    def rays_at(angles: NDArray[np.complex128]) -> NDArray[np.float64]:
        """An angle's size is how far the ray is off the axis, and it points right and down as in the image."""
        aside = -angles * np.sinc(np.abs(angles) / np.pi)
        return np.column_stack([np.cos(np.abs(angles)), aside.real, aside.imag])

    def seen_at(angles: NDArray[np.complex128]) -> NDArray[np.complex128]:
        return _pixels(view, rays_at(angles)).view(np.complex64).ravel().astype(complex)

    angles, unsettled = np.zeros_like(goals), np.arange(len(goals))
    with np.errstate(invalid="ignore", divide="ignore"):
        for _ in range(_NEWTON_STEPS):
            seen = seen_at(angles[unsettled])
            missing = ~(np.abs(goals[unsettled] - seen) < _CLOSE_ENOUGH)
            unsettled, seen = unsettled[missing], seen[missing]
            right, down = ((seen_at(angles[unsettled] + nudge) - seen) / abs(nudge) for nudge in (1e-3, 1e-3j))
            miss = (goals[unsettled] - seen).conj()
            step = ((miss * down).imag - 1j * (miss * right).imag) / (right.conj() * down).imag
            angles[unsettled] += step / np.maximum(np.abs(step) / _LONGEST_STEP, 1)
    angles[unsettled] = np.nan
    rays: NDArray[np.float64] = (rays_at(angles) @ np.array(camera.mount)[:3, :3].T).reshape(height, width, 3)
    rays.flags.writeable = False
    return rays


def view_of(
    camera: Camera,
    image: Image,
    time: float,
    pose: Pose,
    corner: tuple[float, float],
    size: tuple[int, int] | None = None,
) -> bytes:
    """The `records.VIEW` of an image, for a frame whose grid starts at `corner`. `size` is that of a scaled image."""
    # The grid is a view from above, and the ground is the plane that the vehicle stands on.
    from_above = np.eye(4)
    from_above[:2] = pose[:2]
    from_above[:2, 3] -= corner
    to_vehicle = np.linalg.pinv(from_above)
    if image.pose is not None:
        to_vehicle = inverse(image.pose) @ pose @ to_vehicle
    to_camera = inverse(np.array(camera.mount)) @ to_vehicle
    return _record(camera, to_camera, _widest_cosine(camera), image.time - time, size)


def object_records(objects: Sequence[TrackedObject], corner: tuple[float, float]) -> NDArray[np.void]:
    """Back in the edge's form, as far as cameras and patches need it."""
    rows = np.zeros(len(objects), OBJECT_DTYPE)
    if objects:
        lengths = [(o.x - corner[0], o.y - corner[1], o.vx, o.vy, o.length, o.width) for o in objects]
        fields = "x_mm", "y_mm", "vx_mm_s", "vy_mm_s", "length_mm", "width_mm"
        for field, millimetres in zip(fields, np.rint(np.multiply(lengths, 1000)).T, strict=True):
            rows[field] = millimetres
        rows["id"] = [thing.id for thing in objects]
        rows["yaw"] = [round(thing.yaw / math.tau * 65536) % 65536 for thing in objects]
    return rows


def object_boxes(camera: Camera, scene: Scene) -> Iterator[tuple[TrackedObject, list[float]]]:
    """The objects in the scene's image from this camera, each with its left, top, right and bottom in pixels."""
    ffi, library = vision_library.load()
    view = view_of(camera, scene.images[camera.name], scene.time, scene.pose, scene.grid.origin)
    box = ffi.new("float[4]")
    for thing, record in zip(scene.objects, object_records(scene.objects, scene.grid.origin), strict=True):
        if library.gf_object_box(view, record.tobytes(), 0, box) > 0:
            yield thing, list(box)


def _record(
    camera: Camera, to_camera: Pose, widest_cosine: float, later: float = 0.0, size: tuple[int, int] | None = None
) -> bytes:
    size = size or camera.size
    scales = np.divide(size, camera.size)
    focal, centre = scales * camera.focal, scales * np.add(camera.centre, 0.5) - 0.5
    lens = *focal, *centre, *camera.coefficients, widest_cosine
    return records.VIEW.codec.pack(*to_camera[:3].flat, *lens, later, *size, camera.lens == "fisheye")


def _pixels(view: bytes, points: ArrayLike) -> NDArray[np.float32]:
    ffi, library = vision_library.load()
    flat = np.ascontiguousarray(points, np.float32).reshape(-1, 3)
    pixels = np.empty((len(flat), 2), np.float32)
    library.gf_project(view, ffi.from_buffer(flat), len(flat), ffi.from_buffer(pixels))
    return pixels


@functools.lru_cache(maxsize=32)
def _widest_cosine(camera: Camera) -> float:
    """Outside the picture, a distortion polynomial folds back, and would show what lies far to the side."""
    angles = np.radians(np.arange(0, 120 if camera.lens == "fisheye" else 89, 0.25))
    rays = np.column_stack([np.cos(angles), -np.sin(angles), np.zeros_like(angles)])
    offsets = _pixels(_record(camera, np.eye(4), -1), rays)[:, 0] - camera.centre[0]
    holds = (np.diff(offsets) > 0) & (offsets[:-1] < _PAST_THE_CORNER * math.hypot(*camera.size) / 2)
    return math.cos(angles[np.cumprod(holds).sum()])
