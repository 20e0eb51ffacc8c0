"""Turns one camera's labelled views into votes."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ...camera_model import pixel_rays, project
from ...readings import Pose
from ...sinks.tiles import overlaps
from ...sources.transforms import inverse
from . import kernels
from .kernels import Bytes, Singles
from .manifest import TILE
from .relief import Relief, moved
from .settings import Settings
from .votes import GROUND, HELD_OUT, OBSTACLE, Ballot

_PATCH = 0.4  # metres between the places that go through the camera model; cells between them are interpolated
_FOOT = 0.8  # metres behind its foot that an obstacle is taken to fill, where no LIDAR says more
_PLANTS = ("tree", "vegetation", "plant")  # these classes may also lie flat
_HALF_WEIGHT_AT = 5  # camera heights
_OBSTACLE_REACH = 2  # times the ground's
_SAMPLES = 160  # along the longer side of a held-out view


class Projector:
    def __init__(self, camera: Camera, settings: Settings) -> None:
        self._camera, self._settings = camera, settings
        if camera.position[2] <= 0:
            raise GridfuseError(f"camera {camera.name!r} is not above the ground; give its height in `position`")
        self._side = 2 ** min(max(round(math.log2(_PATCH / settings.resolution)), 0), 4)
        self._patch = self._side * settings.resolution
        kinds = np.array([*settings.classes.kinds, *[""] * (256 - len(settings.classes))])
        self._lies, self._stands = kinds == "ground", np.isin(kinds, ("fixed", "movable"))
        plants = np.isin(range(256), [n for n, name in enumerate(settings.classes.names) if name.lower() in _PLANTS])
        taken = [self._lies, self._lies | plants, self._lies | self._stands]
        self._planes = np.where(taken, np.arange(256), len(settings.classes)).astype(np.uint8)
        scale = min(_SAMPLES / max(camera.size), 1)
        self._rays = pixel_rays(camera, (math.ceil(camera.size[0] * scale), math.ceil(camera.size[1] * scale)))
        self._outline = self._field_of_view()

    def _field_of_view(self) -> NDArray[np.float64]:
        """Points around what it sees of the ground, seen from above, as columns."""
        bearings = np.unique(np.arctan2(self._rays[..., 1], self._rays[..., 0]).round(1))
        rim = np.append(np.exp(1j * bearings[np.isfinite(bearings)]) * self._settings.reach * 1.05, 0)
        return np.array([rim.real + self._camera.position[0], rim.imag + self._camera.position[1]])

    def vote(self, ballot: Ballot, labels: Bytes, pose: Pose, taken_at: Pose, relief: Relief | None = None) -> None:
        """`pose` is the vehicle's in the frame that `relief` is of, and `taken_at` when the picture was taken."""
        to_vehicle = None if taken_at is pose else inverse(taken_at) @ pose
        eye = (taken_at @ (*self._camera.position, 1))[:3]
        around = (taken_at[:2, :2] @ self._outline + taken_at[:2, 3:]) / self._patch
        left, bottom = map(math.floor, around.min(axis=1).tolist())
        right, top = map(math.ceil, around.max(axis=1).tolist())
        flattened = np.linalg.inv(pose[:2, :2])
        first = flattened @ (np.array([left, bottom]) * self._patch - pose[:2, 3])
        nodes = kernels.lay_nodes(first, flattened * self._patch, top - bottom + 1, right - left + 1)
        if relief:
            nodes[..., 2] = relief.heights(nodes)
        pixels = project(self._camera, nodes, to_vehicle, labels.shape[::-1]).reshape(*nodes.shape[:2], 2)

        lengths = self._settings.nearest, self._settings.reach, _HALF_WEIGHT_AT * self._camera.position[2]
        limits = tuple(length / self._patch for length in (*lengths, 0 if relief else _FOOT))
        eye_patch = eye[0] / self._patch - left, eye[1] / self._patch - bottom
        weights, kinds = kernels.grade_patches(pixels, labels, self._lies, eye_patch, limits)
        if relief:
            own_eye = (inverse(pose) @ (*eye, 1))[:3].astype(np.float32)
            slopes = kernels.skyline(relief.tops - own_eye, relief.beam_step, _OBSTACLE_REACH * self._settings.reach)
            middles = (nodes[:-1, :-1] + nodes[1:, 1:]) / 2 - own_eye
            weights *= kernels.in_sight(middles.reshape(-1, 3), slopes, 1).reshape(weights.shape)
            columns, rows = (np.arange(*ends) * self._side + self._side // 2 for ends in ((left, right), (bottom, top)))
            kinds[relief.free(columns, rows)] = kernels.ALSO_PLANTS
            points = relief.obstacles[self._unhidden(relief.obstacles - own_eye, slopes)]
            self._name_obstacles(ballot, labels, points, pose, to_vehicle)

        across = TILE // self._side
        for key, _, part in overlaps((left, bottom), weights.shape, across):
            if weights[part].any():
                offset, counts = (left - key[0] * across, bottom - key[1] * across), ballot[key].counts[GROUND]
                kernels.vote_on_ground(counts, offset, self._side, pixels, weights, kinds, self._planes, labels)

    def _unhidden(self, offsets: Singles, slopes: Singles) -> NDArray[np.bool_]:
        """A LIDAR sees over things that hide its returns from the camera. A car does not hide its own roof."""
        near = np.hypot(offsets[:, 0], offsets[:, 1]) < _OBSTACLE_REACH * self._settings.reach
        return np.asarray(near & kernels.in_sight(offsets, slopes, round(2 / kernels.RING)))

    def _name_obstacles(
        self, ballot: Ballot, labels: Bytes, points: Singles, pose: Pose, to_vehicle: Pose | None
    ) -> None:
        pixels = project(self._camera, points, to_vehicle, labels.shape[::-1]) + 0.5
        inside = np.flatnonzero(((pixels >= 0) & (pixels < labels.shape[::-1])).all(axis=1))
        seen = labels[pixels[inside, 1].astype(int), pixels[inside, 0].astype(int)]
        self._count(ballot, OBSTACLE, points[inside[self._stands[seen]]], seen[self._stands[seen]], pose)

    def hold_out(self, ballot: Ballot, labels: Bytes, pose: Pose, taken_at: Pose, relief: Relief | None = None) -> None:
        """Note the cell that each of a view's ground pixels shows, to compare with the finished map."""
        rows, columns = (
            ((np.arange(few) + 0.5) * many / few).astype(int)
            for few, many in zip(self._rays.shape, labels.shape, strict=False)
        )
        sampled = labels[np.ix_(rows, columns)]
        chosen = self._lies[sampled]
        to_frame = inverse(pose) @ taken_at
        rays, eye = self._rays[chosen] @ to_frame[:3, :3].T, moved(to_frame, np.array([self._camera.position]))[0]
        rays, seen = rays[rays[:, 2] < -1e-3], sampled[chosen][rays[:, 2] < -1e-3]
        points = eye - rays * (eye[2] / rays[:, 2:])
        for _ in range(3 if relief else 0):
            assert relief
            points = eye - rays * ((eye[2] - relief.heights(points)) / rays[:, 2])[:, None]
        distances = np.hypot(*(points - eye)[:, :2].T)
        within = (distances >= self._settings.nearest) & (distances <= self._settings.reach)
        self._count(ballot, HELD_OUT, points[within], seen[within], pose)

    def _count(self, ballot: Ballot, sheet: int, points: NDArray[np.floating], labels: Bytes, pose: Pose) -> None:
        if len(points):
            cells = np.floor((points @ pose[:2, :3].T + pose[:2, 3]) / self._settings.resolution).astype(np.int64)
            (left, bottom), (right, top) = cells.min(axis=0).tolist(), cells.max(axis=0).tolist()
            for key, _, _ in overlaps((left, bottom), (top - bottom + 1, right - left + 1), TILE):
                kernels.vote_in_cells(ballot[key].counts[sheet], (key[0] * TILE, key[1] * TILE), cells, labels)
