"""Learning on the fly: each frame of a driver adds its views to a buffer, and the network takes a step on that."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.steering_network import (
    COLUMNS,
    MAX_HIDDEN,
    MAX_WEIGHT,
    OUTPUT_LOCKS,
    ROWS,
    RetinaLayout,
    SteeringNetwork,
    Weights,
    weight_shapes,
)

from .kernels import adam_step, balanced_places
from .network import Retinas, activity, gradients
from .retina import Retina
from .views import STRAIGHT, View, aim_point, pursue

_VIEW_POOL, _CANDIDATES = 256, 2
T: dict[str, Any] = dict(batch=64, echo=4.0, hidden=1e-3, steering=3e-2, echor=5e-3, decay=0.3, settle=1000, avg=0.1)


@dataclass(frozen=True)
class Teaching:
    hidden: int = 4
    views: int = 14
    """Shifted and rotated views of each frame, beside the real one."""
    buffer: int = 8192
    """Patterns that are kept. With 0, only the current frame's are learned from."""
    lookahead: float | None = None
    """Metres to the place where a corrected steering rejoins the driver's. None takes it from the retina's reach."""
    shift: float | None = None
    """The farthest that a view is to the side, in metres. None is a tenth of the lookahead."""
    turn: float = math.radians(6)
    seed: int = 0


class Buffer:
    """Patterns whose mean steering is held near straight ahead, so that a long bend teaches no bias."""

    def __init__(self, size: int, random: np.random.Generator) -> None:
        self.retinas, self.locks = np.empty((size, ROWS, COLUMNS), np.uint8), np.zeros(size, np.float32)
        self.count, self._random = 0, random

    def add(self, retinas: Retinas, locks: Weights) -> None:
        room = min(len(self.locks) - self.count, len(locks))
        free = slice(self.count, self.count + room)
        self.retinas[free], self.locks[free], self.count = retinas[:room], locks[:room], free.stop
        if room < len(locks):
            candidates = self._random.integers(self.count, size=(len(locks) - room, _CANDIDATES))
            self.retinas[balanced_places(self.locks, locks[room:], candidates)] = retinas[room:]

    def draw(self, count: int) -> tuple[Retinas, Weights]:
        chosen = self._random.integers(self.count, size=count)
        return self.retinas[chosen], self.locks[chosen]


class Learner:
    """Call `learn` with each frame in the order of driving, and `network` whenever one is wanted."""

    def __init__(self, layout: RetinaLayout, full_lock: float, teaching: Teaching | None = None) -> None:
        self.teaching = teaching = teaching or Teaching()
        if not 1 <= teaching.hidden <= MAX_HIDDEN:
            raise GridfuseError(f"a network has 1 to {MAX_HIDDEN} hidden units, not {teaching.hidden}")
        self.retina, self.full_lock, self.frames = Retina(layout), full_lock, 0
        self._random = np.random.default_rng(teaching.seed)
        reach = float(self.retina.projection.points[ROWS // 5 * COLUMNS + COLUMNS // 2, 0])
        self.lookahead = teaching.lookahead or min(reach, 1 / full_lock)
        self.shift = self.lookahead / 10 if teaching.shift is None else teaching.shift
        spread = self._random.uniform(-1, 1, (_VIEW_POOL // 2, 2)) * (self.shift, teaching.turn)
        self._views = [View(*pair) for pair in np.vstack([spread, -spread]).tolist()]
        self.buffer = Buffer(teaching.buffer, self._random)

        shapes = weight_shapes(teaching.hidden)
        sizes = [math.prod(shape) for shape in shapes.values()]
        self._weights, self._mean_weights = np.zeros((2, sum(sizes)), np.float32)
        self._moments = np.zeros((2, sum(sizes)), np.float32)
        self._rates = np.repeat(
            [T["hidden"], T["echor"], T["steering"], T["steering"], T["echor"], T["echor"]], sizes
        ).astype(np.float32)
        self._live = self._network_on(self._weights)
        self._live.hidden_weights[:] = self._random.normal(0, 0.005, shapes["hidden_weights"])
        self._live.steering_weights[:, 0] = 8 * OUTPUT_LOCKS
        self._live.steering_bias[:] = -4 * OUTPUT_LOCKS**2
        self._inputs = sizes[0]

    def learn(self, image: NDArray[Any], curvature: float) -> None:
        """`curvature` is the driver's, in 1/m."""
        if not math.isfinite(curvature):
            raise GridfuseError(f"the driver's curvature is {curvature}")
        views = [STRAIGHT, *(self._views[at] for at in self._random.integers(_VIEW_POOL, size=self.teaching.views))]
        aim = aim_point(curvature, self.lookahead)
        locks = np.array(
            [min(max(pursue(view.from_vehicle(aim)) / self.full_lock, -1), 1) for view in views], np.float32
        )
        retinas = self.retina.look_all(image, views)
        if self.teaching.buffer:
            self.buffer.add(retinas, locks)
            retinas, locks = self.buffer.draw(T["batch"])
        self._latest = retinas
        self.frames += 1
        gradient = gradients(self._live, activity(self._live, retinas), locks, T["echo"])
        pace = (1 + self.frames / T["settle"]) ** -0.5
        adam_step(self._weights, gradient, self._moments, self._rates, pace, self.frames)
        self._weights[: self._inputs] *= 1 - T["decay"] * T["hidden"] * pace
        self._mean_weights += (self._weights - self._mean_weights) / (1 + T["avg"] * (self.frames - 1))

    def network(self) -> SteeringNetwork:
        """A copy, with the weights averaged over the latest steps."""
        if not self.frames:
            raise GridfuseError("the network has not been taught a single frame")
        network = self._network_on(np.clip(self._mean_weights, -MAX_WEIGHT, MAX_WEIGHT))
        known = (
            self.buffer.retinas[: self.buffer.count : 1 + self.buffer.count // 1024]
            if self.buffer.count
            else self._latest
        )
        return replace(
            network, lookahead=self.lookahead, usual_confidence=float(activity(network, known).confidence.mean())
        )

    def _network_on(self, flat: Weights) -> SteeringNetwork:
        shapes = weight_shapes(self.teaching.hidden).values()
        parts = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes]))
        layers: list[Any] = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]
        return SteeringNetwork(self.retina.layout, self.full_lock, *layers)
