"""Teaching from a recording, which can be watched more than once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from gridfuse_codegen.steering_network import RetinaLayout, SteeringNetwork

from .learner import Learner, Teaching

Lesson = tuple[NDArray[Any], float]
Frames = Callable[[], Iterable[Lesson]]
"""Gives each image and the driver's curvature in the order of driving, anew at each call."""
UNCALIBRATED = RetinaLayout()
_ENOUGH_FRAMES, _MOST_PASSES, _MIRRORED_EVERY, _AVERAGED = 6000, 4, 12, 3


def train(
    frames: Frames, layout: RetinaLayout | None, full_lock: float, teaching: Teaching | None = None
) -> SteeringNetwork:
    """Without a layout it is a model car on a track, steered with a stick, whose `bump` and `echo` are set here."""
    teaching = teaching or Teaching()
    learner = Learner(layout or UNCALIBRATED, full_lock, teaching if layout else _for_a_stick(teaching, full_lock))
    for lap in range(_MOST_PASSES):
        for image, curvature in frames() if layout else _some_mirrored(_steadied(frames()), lap):
            learner.learn(image, curvature)
        if learner.frames >= _ENOUGH_FRAMES:
            break
    return learner.network()


def _for_a_stick(teaching: Teaching, full_lock: float) -> Teaching:
    """A stick is flicked and not held, so one command says little, and the camera's place is only a guess."""
    lookahead = teaching.lookahead or min(1.6 / full_lock, 500)
    shift = min(lookahead / 20, 0.04) if teaching.shift is None else teaching.shift
    return replace(teaching, lookahead=lookahead, shift=shift, bump=0.25, echo=1.0)


def _steadied(lessons: Iterable[Lesson]) -> Iterator[Lesson]:
    """Each command is averaged with the next two, which also makes up for some of a follower's lag."""
    rest = iter(lessons)
    window = deque(islice(rest, _AVERAGED))
    while window:
        yield window[0][0], sum(curvature for _, curvature in window) / len(window)
        window.popleft()
        window.extend(islice(rest, 1))


def _some_mirrored(lessons: Iterable[Lesson], lap: int) -> Iterator[Lesson]:
    """Or a track that is driven one way round would teach only one kind of bend."""
    for count, (image, curvature) in enumerate(lessons, lap):
        yield (image, curvature) if count % _MIRRORED_EVERY else (image[:, ::-1], -curvature)
