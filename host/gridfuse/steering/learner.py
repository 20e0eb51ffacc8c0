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
from .network import Retinas, activity, bumps, gradients
from .retina import Retina
from .views import STRAIGHT, View, corrected

_VIEW_POOL, _CANDIDATES, _BATCH, _SAMPLED = 256, 4, 64, 1024
_DECAY = 5.0
_RATES = {"hidden_weights": 3e-4, "steering_weights": 3e-2, "steering_bias": 3e-2}
_OTHER_RATE, _SETTLING_FRAMES, _AVERAGED_SHARE = 5e-3, 1000, 0.3
_LIMITS = {
    "hidden": (1, MAX_HIDDEN),
    "views": (0, _VIEW_POOL),
    "buffer": (0, 1_000_000),
    "lookahead": (0.01, 500),
    "shift": (0, 500),
    "turn": (0, 3),
    "bump": (0.02, 1),
    "echo": (0, 100),
}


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
    bump: float = 0.1
    """The standard deviation of the bump that is taught, in full locks."""
    echo: float = 2.0
    """How much the reconstruction counts beside the steering."""

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise GridfuseError(f"{name} is from {least} to {most}, not {value}")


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
        if not 1e-4 <= full_lock <= 100:
            raise GridfuseError(f"full lock is a curvature from 0.0001 to 100 1/m, not {full_lock}")
        self.teaching = teaching = teaching or Teaching()
        self.retina, self.full_lock, self.frames = Retina(layout), full_lock, 0
        self._random = np.random.default_rng(teaching.seed)
        self.buffer = Buffer(teaching.buffer, self._random)
        reach = math.hypot(*self.retina.projection.points[ROWS // 5 * COLUMNS + COLUMNS // 2, :2])
        self.lookahead = teaching.lookahead or min(reach, 1 / full_lock, 500)
        self.shift = self.lookahead / 10 if teaching.shift is None else teaching.shift
        spread = self._random.uniform(-1, 1, (_VIEW_POOL // 2, 2)) * (self.shift, teaching.turn)
        self._views = [View(*pair) for pair in np.vstack([spread, -spread]).tolist()]

        self._shapes = weight_shapes(teaching.hidden)
        rates = [np.full(math.prod(shape), _RATES.get(name, _OTHER_RATE)) for name, shape in self._shapes.items()]
        self._rates = np.concatenate(rates, dtype=np.float32)
        self._weights, self._mean_weights = np.zeros((2, len(self._rates)), np.float32)
        self._moments = np.zeros((2, len(self._rates)), np.float32)
        self._live = self._network_on(self._weights)
        self._live.hidden_weights[:] = self._random.normal(0, 0.005, self._shapes["hidden_weights"])
        # A parabola of scores is a Gaussian bump, and the first hidden unit starts out as the one that slides it.
        self._live.steering_weights[:, 0], self._live.steering_bias[:] = 8 * OUTPUT_LOCKS, -4 * OUTPUT_LOCKS**2

    def learn(self, image: NDArray[Any], curvature: float) -> None:
        """`curvature` is the driver's, in 1/m."""
        if not math.isfinite(curvature):
            raise GridfuseError(f"the driver's curvature is {curvature}")
        views = [self._views[at] for at in self._random.integers(_VIEW_POOL, size=self.teaching.views).tolist()]
        curvatures = [curvature, *corrected(curvature, views, self.lookahead)]
        locks = np.clip(np.array(curvatures, np.float32) / np.float32(self.full_lock), -1, 1)
        retinas = self._latest = self.retina.look_all(image, [STRAIGHT, *views])
        if self.teaching.buffer:
            self.buffer.add(retinas, locks)
            retinas, locks = self.buffer.draw(_BATCH)
        wanted = bumps(locks, self.teaching.bump)
        self._step(gradients(self._live, activity(self._live, retinas), wanted, self.teaching.echo))

    def network(self) -> SteeringNetwork:
        """A copy, with the weights averaged over the latest steps."""
        if not self.frames:
            raise GridfuseError("the network has not been taught a single frame")
        network, kept = self._network_on(np.clip(self._mean_weights, -MAX_WEIGHT, MAX_WEIGHT)), self.buffer.count
        known = self.buffer.retinas[: kept : 1 + kept // _SAMPLED] if kept else self._latest
        return replace(network, usual_confidence=float(activity(network, known).confidence.mean()))

    def _step(self, gradient: Weights) -> None:
        self.frames += 1
        pace = (1 + self.frames / _SETTLING_FRAMES) ** -0.5
        adam_step(self._weights, gradient, self._moments, self._rates, pace, self.frames)
        self._live.hidden_weights[:] *= 1 - _DECAY * _RATES["hidden_weights"] * pace
        self._mean_weights += (self._weights - self._mean_weights) / (1 + _AVERAGED_SHARE * (self.frames - 1))

    def _network_on(self, flat: Weights) -> SteeringNetwork:
        parts = np.split(flat, np.cumsum([math.prod(shape) for shape in self._shapes.values()])[:-1])
        layers: dict[str, Any] = {
            name: part.reshape(shape) for part, (name, shape) in zip(parts, self._shapes.items(), strict=True)
        }
        return SteeringNetwork(self.retina.layout, self.full_lock, lookahead=self.lookahead, **layers)
