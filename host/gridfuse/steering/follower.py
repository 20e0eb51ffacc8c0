"""A trained network at work: images in, steering out."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import NDArray

from gridfuse_codegen.steering_network import SteeringNetwork

from . import Steering
from .network import steer
from .retina import Retina

SMOOTHING_S, FRAME_S = 0.12, 0.05


class Smoother:
    """A first-order low-pass filter. After a pause, or a jump back in time, it starts afresh."""

    def __init__(self, seconds: float = SMOOTHING_S) -> None:
        self._seconds, self._time, self._value = seconds, -math.inf, 0.0

    def __call__(self, value: float, time: float) -> float:
        kept = math.exp((self._time - time) / self._seconds) if self._seconds and time > self._time else 0.0
        self._time, self._value = time, value + kept * (self._value - value)
        return self._value


class Follower:
    """The curvature is smoothed over the latest frames. The confidence is the current frame's alone."""

    def __init__(self, network: SteeringNetwork, smoothing: float = SMOOTHING_S) -> None:
        self.network, self.retina, self._smoother = network, Retina(network.retina), Smoother(smoothing)
        self._frames = 0

    def steer(self, image: NDArray[Any], time: float | None = None) -> Steering:
        """`time` is the image's, in seconds. Without it, images are taken to come at 20 Hz."""
        return self.smoothed(steer(self.network, self.retina.look(image)), time)

    def smoothed(self, answer: Steering, time: float | None = None) -> Steering:
        """For an answer that was worked out elsewhere, such as on a board."""
        self._frames += 1
        return answer._replace(
            curvature=self._smoother(answer.curvature, self._frames * FRAME_S if time is None else time)
        )
