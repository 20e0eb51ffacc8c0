"""A rig's camera in the simulated world."""

from __future__ import annotations

import threading
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera

from ..camera_model import pixel_rays
from ..compiled import compiled
from ..readings import Pixels, Pose
from .paint import Bytes, Label, Light
from .raycast import NO_BODY, Floats
from .rays import RayCaster
from .shading import in_shadow, lit
from .world import Snapshot, World

_LASER_NOISE, _RANGE_NOISE = 4.0, 0.02  # in levels and in metres


class SimulatedCamera:
    """Bodies are seen as far as `reach`, and the ground as far as the horizon."""

    def __init__(self, camera: Camera, reach: float = 120.0) -> None:
        self.camera = camera
        self.caster = RayCaster(reach)
        self.one_at_a_time = threading.Lock()

    @cached_property
    def rays(self) -> Floats:
        """In the vehicle's frame, row after row. A pixel outside the lens's image looks straight up."""
        return np.where(np.isnan(rays := pixel_rays(self.camera).reshape(-1, 3)), (0.0, 0.0, 1.0), rays)

    def view(self, world: World, pose: Pose, time: float = 0.0, seed: int = 0) -> View:
        """`pose` is the vehicle's, in the world's own frame. `seed` is that of the noise."""
        return View(self, world, pose, time, seed)


class View:
    """One picture and its truth, each [row, column] and worked out when it is first asked for."""

    def __init__(self, camera: SimulatedCamera, world: World, pose: Pose, time: float, seed: int) -> None:
        self._camera, self._world, self._pose, self._time, self._seed = camera, world, pose, time, seed
        self._eye = (pose @ (*camera.camera.position, 1))[:3]
        self._shape = camera.camera.size[::-1]

    @cached_property
    def labels(self) -> Bytes:
        painted = [surface.label for surface in self._world.paint.surfaces]
        labels = np.concatenate([[Label.SKY], painted, self._world.labels]).astype(np.uint8)
        return labels[self._surfaces].reshape(self._shape)

    @cached_property
    def pixels(self) -> Pixels:
        points, light = self._hits[0], self._world.light
        if light.shade < 1 and len(self._snapshot.solids):
            shaded = in_shadow(points, self._snapshot.solids, light.to_sun, self._eye, self._camera.caster.reach)
        else:
            shaded = np.zeros(len(points), np.bool_)
        return self._lit(self._world.palette[:, :3], shaded, light).reshape(*self._shape, 3)

    @cached_property
    def reflectance(self) -> Bytes:
        """What a scanning laser in the camera's place gets back, corrected for range. It needs no light."""
        light = Light(shade=1.0, texture=self._world.light.texture, noise=_LASER_NOISE)
        return self._lit(self._world.palette[:, 3:], np.zeros(len(self._surfaces), np.bool_), light).reshape(
            self._shape
        )

    @cached_property
    def laser_ranges(self) -> Floats:
        """`ranges` as that laser measures them: with noise, and inf beyond its reach."""
        ranges = self.ranges + np.random.default_rng(self._seed).normal(0, _RANGE_NOISE, self._shape)
        return np.where(ranges < self._camera.caster.reach, ranges, np.inf)

    def _lit(self, colours: Floats, shaded: NDArray[np.bool_], light: Light) -> Bytes:
        levels = tuple(map(float, (light.brightness, light.shade, light.dapple, light.texture, light.noise)))
        return lit(self._hits[0], self._surfaces, colours, shaded, levels, self._seed % (1 << 31))

    @property
    def points(self) -> Floats:
        """What each pixel shows, as x, y, z in the world's own frame."""
        return self._hits[0].reshape(*self._shape, 3)

    @property
    def ranges(self) -> Floats:
        """Metres along each pixel's ray; inf for the sky."""
        return self._hits[1].reshape(self._shape)

    @property
    def bodies(self) -> NDArray[np.int32]:
        """The place in `World.bodies` of what each pixel shows; −1 for the ground and the sky."""
        return self._hits[2].reshape(self._shape)

    @cached_property
    def _snapshot(self) -> Snapshot:
        return self._world.at(self._time).opaque()

    @cached_property
    def _hits(self) -> tuple[Floats, Floats, NDArray[np.int32]]:
        rays, caster, ground = self._camera.rays @ self._pose[:3, :3].T, self._camera.caster, self._world.ground
        if ground.level and not len(self._snapshot.solids):  # nothing to cast against
            ranges, bodies = np.full(len(rays), np.inf), np.full(len(rays), NO_BODY, np.int32)
            height, nearest = float(self._eye[2]), 0.0
        else:
            with self._camera.one_at_a_time:
                cast = caster.cast(self._snapshot, self._eye[None], rays[:, None], np.zeros(1), 0)
            ranges, bodies = cast[0].ravel(), cast[1].ravel()
            height, nearest = float(self._camera.camera.position[2]), float(caster.reach)
        _run_out(rays, ranges, self._eye, height, nearest)
        return rays, ranges, bodies

    @cached_property
    def _surfaces(self) -> NDArray[np.int64]:
        """The sky is 0; the paint's surfaces follow, and then the bodies."""
        (points, ranges, bodies), paint = self._hits, self._world.paint
        return _numbered(paint.at(points[:, 0], points[:, 1]), len(paint.surfaces), ranges, bodies)


@compiled
def _run_out(rays: Floats, ranges: Floats, eye: Floats, height: float, nearest: float) -> None:
    """Let the rays that hit nothing meet a level ground `height` below the eye. Then turn each ray into its end."""
    for n in range(len(rays)):
        if ranges[n] == np.inf and rays[n, 2] < -1e-4:
            ranges[n] = max(height / -rays[n, 2], nearest)
        for axis in range(3):
            rays[n, axis] = eye[axis] + rays[n, axis] * (1e3 if ranges[n] == np.inf else ranges[n])


@compiled
def _numbered(
    painted: NDArray[np.integer], paints: int, ranges: Floats, bodies: NDArray[np.int32]
) -> NDArray[np.int64]:
    surfaces = np.zeros(len(ranges), np.int64)
    for n in range(len(ranges)):
        if ranges[n] < np.inf:
            surfaces[n] = 1 + (paints + bodies[n] if bodies[n] >= 0 else painted[n])
    return surfaces
