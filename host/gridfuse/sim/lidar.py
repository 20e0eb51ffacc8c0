"""A rig's sensor as a simulated LIDAR."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.rig import Sensor

from ..readings import Pose, Reading, Scan
from .paint import Bytes, Label
from .raycast import NO_BODY, Floats
from .rays import RayCaster
from .world import Snapshot, World


@dataclass(frozen=True)
class Flaws:
    """How the sensors fall short of perfect."""

    range_noise: float = 0.02
    """A standard deviation in metres."""
    dropouts: float = 0.02
    """The share of beams that are lost."""
    free_spin: bool = True
    """Whether a multi-layer sensor that turns all the way round fires at other bearings on each turn."""
    time_jitter: float = 0.0
    """How far a frame may come early or late, as a share of the period, below 0.5."""
    dropped_frames: float = 0.0
    """The share of frames that are lost."""


FLAWLESS = Flaws(range_noise=0.0, dropouts=0.0, free_spin=False)


@dataclass(frozen=True, eq=False)
class Sweep:
    reading: Reading
    bodies: NDArray[np.int32]
    """For each return from a body, that body's number."""
    heights: Floats
    """And the return's z in the world."""
    labels: Callable[[World], Bytes]
    """The class of each of a cloud's points, or of each of a scan's ranges."""


def elevations_of(sensor: Sensor) -> Floats:
    """The rig's, or else a fan from 1.2° downward in steps of 0.8°, squeezed to span 27° at most."""
    if sensor.elevations is not None:
        return np.array(sensor.elevations)
    return np.radians(np.linspace(1.2, 1.2 - min(0.8 * (sensor.layers - 1), 27), sensor.layers))


class Lidar:
    def __init__(self, sensor: Sensor, flaws: Flaws) -> None:
        self.sensor, self._flaws = sensor, flaws
        self._caster = RayCaster(sensor.range[1])
        self._mount = np.array(sensor.mount)
        self._elevations = elevations_of(sensor)[:, None]
        first, last = np.radians(sensor.fov_deg).tolist()
        self._step = (last - first) / sensor.beams
        self._bearings = first + (np.arange(sensor.beams) + 0.5) * self._step
        full_turn = math.isclose(last - first, math.tau)
        self._gives_scans = sensor.planar or (sensor.elevations is not None and not full_turn)
        self._spins = flaws.free_spin and full_turn and not sensor.planar
        turned = (self._bearings - (first + last) / 2) / math.tau
        self._delays = turned * sensor.seconds_per_turn + sensor.middle_delay((last - first) / math.tau)

    def sweep(self, snapshot: Snapshot, pose_after: Callable[[float], Pose], random: np.random.Generator) -> Sweep:
        """`pose_after` gives the vehicle's pose some seconds after the snapshot."""
        bearings = self._bearings + self._spins * random.uniform(-0.5, 0.5) * self._step
        level = np.cos(self._elevations)
        rays = np.empty((self.sensor.layers, self.sensor.beams, 3))
        rays[..., 0], rays[..., 1] = level * np.cos(bearings), level * np.sin(bearings)
        rays[..., 2] = np.sin(self._elevations)
        origins, directions = self._in_world(rays, pose_after)
        ranges, bodies = self._caster.cast(snapshot, origins, directions, self._delays, int(random.integers(1 << 32)))

        ranges += self._flaws.range_noise * random.standard_normal(ranges.shape)
        ranges[ranges > self.sensor.range[1]] = np.inf
        ranges[(ranges < self.sensor.range[0]) | (random.random(ranges.shape) < self._flaws.dropouts)] = np.nan
        returned = np.isfinite(ranges)
        layer, beam = on_body = np.nonzero(returned & (bodies != NO_BODY))
        heights = origins[beam, 2] + directions[layer, beam, 2] * ranges[on_body]
        reading: Reading
        if self._gives_scans:
            rows = ranges[0] if self.sensor.planar else ranges
            reading = Scan(rows.astype(np.float32), float(bearings[0]), self._step, *self.sensor.range)
        else:
            reading = (rays.reshape(-1, 3).compress(returned.ravel(), 0) * ranges[returned, None]).astype(np.float32)

        def labels(world: World) -> Bytes:
            ends = origins[returned.nonzero()[1]] + directions[returned] * ranges[returned, None]
            every = np.full(ranges.shape, Label.NOTHING, np.uint8)
            every[returned] = world.labels_at(ends[:, 0], ends[:, 1], bodies[returned])
            return every.reshape(np.shape(reading.ranges)) if isinstance(reading, Scan) else every[returned]

        return Sweep(reading, bodies[on_body], heights, labels)

    def _in_world(self, rays: Floats, pose_after: Callable[[float], Pose]) -> tuple[Floats, Floats]:
        first, last = float(self._delays[0]), float(self._delays[-1])
        pose = pose_after((first + last) / 2) @ self._mount
        origins, directions = np.tile(pose[:3, 3], (self.sensor.beams, 1)), rays @ pose[:3, :3].T
        if first != last:
            change = (pose_after(last) - pose_after(first)) @ self._mount / (last - first)
            from_middle = self._delays[:, None] - (first + last) / 2
            origins += from_middle * change[:3, 3]
            directions += from_middle * (rays @ change[:3, :3].T)
            directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
        return origins, directions
