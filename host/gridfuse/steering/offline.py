"""Teaching from a recording, which can be watched more than once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from numpy.typing import NDArray

from gridfuse_codegen.steering_network import RetinaLayout, SteeringNetwork

from .learner import Learner, Teaching

Frames = Callable[[], Iterable[tuple[NDArray[Any], float]]]
"""Gives each image and the driver's curvature in the order of driving, anew at each call."""
UNCALIBRATED = RetinaLayout(window=(0.0, 0.25, 1.0, 1.0))
"""A model car's retina. The top of its picture is mostly the room."""
_ENOUGH_FRAMES, _MOST_PASSES, _MIRRORED_EVERY = 6000, 4, 12


def train(
    frames: Frames, layout: RetinaLayout | None, full_lock: float, teaching: Teaching | None = None
) -> SteeringNetwork:
    """Without a layout the camera is a model car's, on a track.

    A few of its frames are then mirrored, or a track that is driven one way round would teach only one kind of bend.
    """
    learner = Learner(layout or UNCALIBRATED, full_lock, teaching)
    for lap in range(_MOST_PASSES):
        for count, (image, curvature) in enumerate(frames(), lap):
            if layout is None and count % _MIRRORED_EVERY == 0:
                learner.learn(image[:, ::-1], -curvature)
            else:
                learner.learn(image, curvature)
        if learner.frames >= _ENOUGH_FRAMES:
            break
    return learner.network()
