"""A scene: shapes that make up models, and models on trajectories over a ground."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..readings import Pose
from .ground import Ground
from .motion import State, Still, Trajectory
from .paint import Bytes, Label, Light, Paint, Strips, Surface, surface_of
from .raycast import NO_BODY, Floats

STRIDE = 1.4
_SKY = Surface(Label.SKY, (170, 200, 235), 0.0)


class Form(IntEnum):
    BOX = 0
    CYLINDER = 1
    """Upright, with an elliptic section."""
    ELLIPSOID = 2


SOLID = np.dtype(
    [
        ("centre", "f8", 3),
        ("axes", "f8", (3, 3)),  # a unit vector per row
        ("half_size", "f8", 3),
        ("velocity", "f8", 3),
        ("density", "f8"),
        ("form", "i4"),
        ("body", "i4"),
    ]
)
"""A shape placed in the world, as the ray caster takes it."""


@dataclass(frozen=True)
class Shape:
    """A form that fills `size` (length, width, height), with the middle of its underside at `base`."""

    size: tuple[float, float, float]
    base: tuple[float, float, float] = (0.0, 0.0, 0.0)
    form: Form = Form.BOX
    density: float = math.inf
    """For leaves, spokes and glass: a beam gets 1 / density metres in, on average, before it returns."""
    swing: float = 0.0
    """For limbs: how far it swings forward with each stride."""


@dataclass(frozen=True, eq=False)
class Model:
    """Shapes about an origin on the ground, with x forward."""

    kind: str
    shapes: Sequence[Shape]
    labelled: bool = True
    """Whether the truth lists it. Scenery is not listed."""
    upright: bool = False
    """Whether it stays vertical on a slope."""

    @cached_property
    def size(self) -> tuple[float, float, float]:
        """Length, width and height of the box that is centred over the origin and holds every shape at rest."""
        length, width = (max(2 * abs(s.base[axis]) + s.size[axis] for s in self.shapes) for axis in (0, 1))
        return length, width, max(s.base[2] + s.size[2] for s in self.shapes)

    @cached_property
    def solids(self) -> NDArray[np.void]:
        """The shapes in the model's own frame."""
        solids = np.zeros(len(self.shapes), SOLID)
        solids["half_size"] = np.array([shape.size for shape in self.shapes]) / 2
        solids["centre"] = np.array([shape.base for shape in self.shapes]) + solids["half_size"] * (0, 0, 1)
        solids["density"] = [shape.density for shape in self.shapes]
        solids["form"] = [shape.form for shape in self.shapes]
        return solids


@dataclass(frozen=True, eq=False)
class Body:
    model: Model
    trajectory: Trajectory


@dataclass(frozen=True, eq=False)
class Placement:
    """A body at one moment."""

    number: int
    """Its place in `World.bodies`."""
    model: Model
    state: State
    pose: Pose

    @cached_property
    def solids(self) -> NDArray[np.void]:
        solids = self.model.solids.copy()
        stride = math.sin(math.tau * self.state.travelled / STRIDE)
        solids["centre"][:, 0] += [shape.swing * stride for shape in self.model.shapes]
        solids["centre"] = solids["centre"] @ self.pose[:3, :3].T + self.pose[:3, 3]
        solids["axes"] = self.pose[:3, :3].T
        solids["velocity"] = self.state.vx, self.state.vy, 0
        solids["body"] = self.number
        return solids


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The world at one moment: all that a sensor needs."""

    ground: Ground
    solids: NDArray[np.void]
    labelled: Sequence[Placement]

    def opaque(self) -> Snapshot:
        """With leaves and glass as solid as the rest."""
        if not len(self.solids):
            return self
        solids = self.solids.copy()
        solids["density"] = math.inf
        return Snapshot(self.ground, solids, self.labelled)


class World:
    def __init__(
        self,
        bodies: Sequence[Body] = (),
        ground: Ground | None = None,
        paint: Paint | None = None,
        light: Light | None = None,
    ) -> None:
        self.bodies = tuple(bodies)
        self.ground = ground or Ground()
        self.paint: Paint = paint or Strips()
        self.light = light or Light()
        self._moving = [n for n, body in enumerate(self.bodies) if not isinstance(body.trajectory, Still)]
        still = [self._place(n, 0.0) for n, body in enumerate(self.bodies) if isinstance(body.trajectory, Still)]
        labelled = [placement for placement in still if placement.model.labelled]
        self.still = Snapshot(self.ground, _joined([placement.solids for placement in still]), labelled)

    @cached_property
    def labels(self) -> Bytes:
        """Each body's class."""
        return np.array([surface_of(body.model.kind).label for body in self.bodies], np.uint8)

    @cached_property
    def colours(self) -> Floats:
        """Each body's. Road users differ a lot, buildings a little."""
        colours = np.array([surface_of(body.model.kind).colour for body in self.bodies], float).reshape(-1, 3)
        spread = np.select([self.labels >= Label.CAR, self.labels == Label.BUILDING], [80, 20], 3)
        return np.asarray(colours + spread[:, None] * np.random.default_rng(0).uniform(-1, 1, colours.shape))

    @cached_property
    def palette(self) -> Floats:
        """Red, green, blue and a laser's level: for the sky, then the paint's surfaces, then the bodies."""
        surfaces = [_SKY, *self.paint.surfaces, *(surface_of(body.model.kind) for body in self.bodies)]
        palette = np.array([(*surface.colour, 255 * surface.reflectance) for surface in surfaces])
        palette[len(surfaces) - len(self.bodies) :, :3] = self.colours
        return palette

    def near(self, x: float, y: float, reach: float) -> World:
        """Without the still bodies that lie wholly beyond the reach. The rest keep their numbers and colours."""
        solids, world = self.still.solids, copy.copy(self)
        gaps = np.hypot(*(solids["centre"][:, :2] - (x, y)).T) - np.linalg.norm(solids["half_size"], axis=1)
        kept = set(solids["body"][gaps < reach].tolist())
        labelled = [placement for placement in self.still.labelled if placement.number in kept]
        world.still, world.palette = Snapshot(self.ground, solids[gaps < reach], labelled), self.palette
        return world

    def labels_at(self, x: Floats, y: Floats, bodies: NDArray[np.int32]) -> Bytes:
        """The class of each body, or the paint's where there is none."""
        labels, ground = np.empty(len(bodies), np.uint8), bodies == NO_BODY
        labels[~ground] = self.labels[bodies[~ground]]
        labels[ground] = np.take(
            [surface.label for surface in self.paint.surfaces], self.paint.at(x[ground], y[ground])
        )
        return labels

    def at(self, time: float) -> Snapshot:
        if not self._moving:
            return self.still
        moving = [self._place(number, time) for number in self._moving]
        solids = _joined([self.still.solids, *(placement.solids for placement in moving)])
        labelled = [*self.still.labelled, *(placement for placement in moving if placement.model.labelled)]
        return Snapshot(self.ground, solids, sorted(labelled, key=lambda placement: placement.number))

    def _place(self, number: int, time: float) -> Placement:
        model, state = self.bodies[number].model, self.bodies[number].trajectory.at(time)
        return Placement(number, model, state, self.ground.resting_pose(state, *model.size[:2], model.upright))


def _joined(tables: Sequence[NDArray[np.void]]) -> NDArray[np.void]:
    # As bytes, because numpy compares every field of every table when it concatenates records.
    return np.frombuffer(b"".join(table.tobytes() for table in tables), SOLID)
