"""A rig driven through a world: a source of frames that also knows the truth."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from gridfuse_codegen.rig import Rig

from ..notebook import brief_repr
from ..readings import Frame, Image, Pose
from ..sources.base import FrameSeries
from ..sources.transforms import from_rpy
from .camera import SimulatedCamera, View
from .lidar import Flaws, Lidar, Sweep
from .motion import Still, Trajectory
from .paint import Bytes
from .raycast import Floats
from .world import Placement, World

_WHEELBASE, _TRACK = 2.7, 1.6
_PITCH_HZ = 0.9


@dataclass(frozen=True)
class Drive:
    """What happens, whichever sensors watch it."""

    world: World
    vehicle: Trajectory = field(default_factory=Still)
    duration: float = 1.0
    pitching: float = 0.0
    """How far the vehicle rocks on its springs, in radians."""
    heading: float = 0.0
    """Turns the reported poses and the truth about the origin, so that a street need not lie along the grid."""

    def vehicle_pose(self, time: float) -> Pose:
        """In the world's own frame, before `heading`."""
        rocking = from_rpy((0, 0, 0), pitch=self.pitching * math.sin(math.tau * _PITCH_HZ * time))
        return self.world.ground.resting_pose(self.vehicle.at(time), _WHEELBASE, _TRACK) @ rocking


@dataclass(frozen=True, eq=False)
class TrueObject:
    """A labelled body in the frame of the poses. (x, y, z) is the middle of its box's underside."""

    id: int
    kind: str
    x: float
    y: float
    z: float
    yaw: float
    length: float
    width: float
    height: float
    vx: float
    vy: float
    return_heights: Floats
    """Of each return from it, above its base."""

    @property
    def returns(self) -> int:
        return len(self.return_heights)

    def __repr__(self) -> str:
        return brief_repr(self, "id", "kind", "x", "y", "vx", "vy", "length", "width", "returns")


@dataclass(frozen=True, eq=False)
class Moment:
    frame: Frame
    objects: tuple[TrueObject, ...]
    views: Mapping[str, View] = field(default_factory=dict)
    """The truth behind `frame.images`."""
    _sweeps: Mapping[str, Sweep] = field(default_factory=dict)
    _world: World = field(default_factory=World)

    @cached_property
    def labels(self) -> dict[str, Bytes]:
        """By sensor: the class of each of a cloud's points, or of each of a scan's ranges."""
        return {name: sweep.labels(self._world) for name, sweep in self._sweeps.items()}

    def __repr__(self) -> str:
        return brief_repr(self, "frame", "objects")


class Simulation(FrameSeries):
    """A `Source`. Frames come at the fastest sensor's rate; a slower sensor is in those that fall due for it."""

    def __init__(
        self, rig: Rig, drive: Drive, flaws: Flaws | None = None, seed: int = 0, pictures: bool = True
    ) -> None:
        self.rig, self.drive, self.flaws, self.seed = rig, drive, flaws or Flaws(), seed
        self.notes: list[str] = []
        self._lidars = [Lidar(sensor, self.flaws) for sensor in rig.sensors]
        self._cameras = [SimulatedCamera(camera) for camera in rig.cameras if pictures]
        self._turn = from_rpy((0, 0, 0), yaw=drive.heading)
        self._rate = max(sensor.rate_hz for sensor in rig.sensors)
        count = max(round(drive.duration * self._rate), 1)
        lateness, luck = np.random.default_rng(seed).random((2, count))
        times = (np.arange(count) + (2 * lateness - 1) * self.flaws.time_jitter) / self._rate
        times[0], luck[0] = 0, 1
        self._times = {tick: float(times[tick]) for tick in range(count) if luck[tick] >= self.flaws.dropped_frames}
        self.frame_count = len(self._times)

    def frames(self) -> Iterator[Frame]:
        return (moment.frame for moment in self.moments())

    def moments(self) -> Iterator[Moment]:
        for tick, time in self._times.items():
            shares = ((lidar, lidar.sensor.rate_hz / self._rate) for lidar in self._lidars)
            yield self.observe(time, [lidar for lidar, share in shares if tick * share // 1 > (tick - 1) * share // 1])

    def observe(self, time: float, lidars: Sequence[Lidar] | None = None) -> Moment:
        """One frame at any time. Its noise depends only on the seed and the time."""
        random = np.random.default_rng([self.seed, round(time * 1e6) % (1 << 64)])
        snapshot = self.drive.world.at(time)
        sweeps = {
            lidar.sensor.name: lidar.sweep(snapshot, lambda delay: self.drive.vehicle_pose(time + delay), random)
            for lidar in lidars or self._lidars
        }
        bodies = np.concatenate([sweep.bodies for sweep in sweeps.values()])
        heights = np.concatenate([sweep.heights for sweep in sweeps.values()])
        readings = {name: sweep.reading for name, sweep in sweeps.items()}
        pose, noise = self.drive.vehicle_pose(time), int(random.integers(1 << 31))
        views = {each.camera.name: each.view(self.drive.world, pose, time, noise) for each in self._cameras}
        images = {name: Image(time, partial(getattr, view, "pixels")) for name, view in views.items()}
        return Moment(
            Frame(readings, time, self._turn @ pose, images=images),
            tuple(self._truth(placed, heights[bodies == placed.number]) for placed in snapshot.labelled),
            views,
            sweeps,
            self.drive.world,
        )

    def _truth(self, placed: Placement, heights: Floats) -> TrueObject:
        x, y, z = (self._turn @ placed.pose[:, 3])[:3].tolist()
        vx, vy = (self._turn[:2, :2] @ (placed.state.vx, placed.state.vy)).tolist()
        yaw = math.remainder(placed.state.yaw + self.drive.heading, math.tau)
        return TrueObject(placed.number + 1, placed.model.kind, x, y, z, yaw, *placed.model.size, vx, vy, heights - z)
