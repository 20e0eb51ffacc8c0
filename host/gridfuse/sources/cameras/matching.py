"""Gives each frame the images that are nearest in time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ...readings import Frame, Image, Pixels
from ..recording import Tally
from ..timeline import CLOCK_RESET, SLACK, PoseBuffer

TOLERANCE = 0.06
"""Seconds between an image and its frame. Any camera of 10 Hz or more has an image for every frame."""

Finder = Callable[[float], Image | None]
"""From a frame's time to the camera's nearest image, however far that is. It is called once a frame, in order."""


class Nearest:
    """A Finder over recorded images, which it reads one ahead. `opened` is told the first frame's time."""

    def __init__(self, opened: Callable[[float], Iterable[Image]], offset: float) -> None:
        self._opened, self._offset = opened, offset
        self._rest: Iterator[Image] | None = None
        self._held: Image | None = None
        self._ahead: Image | None = None
        self._asked = -math.inf

    def __call__(self, time: float) -> Image | None:
        if self._rest is None:
            self._rest = _without_strays(iter(self._opened(time)))
            self._ahead = next(self._rest, None)
        time -= self._offset
        if time < self._asked - CLOCK_RESET:  # the recording starts over; what is left of the last round goes
            self._held = None
            while self._ahead and time + TOLERANCE < self._ahead.time < self._asked + CLOCK_RESET:
                self._ahead = next(self._rest, None)
        self._asked = time
        while self._ahead and self._gives_way(self._ahead, time):
            self._held, self._ahead = self._ahead, next(self._rest, None)
        held = self._held
        return replace(held, time=held.time + self._offset) if held and self._offset else held

    def _gives_way(self, ahead: Image, time: float) -> bool:
        if self._held is None:
            return True
        if ahead.time < self._held.time - CLOCK_RESET:  # the images start over, and wait for the frames to
            return False
        return ahead.time + self._held.time <= 2 * time


def _without_strays(images: Iterator[Image]) -> Iterator[Image]:
    """One wild stamp would hold up all the images after it."""
    before, image = None, next(images, None)
    while image:
        after = next(images, None)
        if after is None or not (
            image.time > after.time + CLOCK_RESET
            if before is None
            else before <= after.time and not before - CLOCK_RESET < image.time < after.time + CLOCK_RESET
        ):
            before = image.time
            yield image
        image = after


def with_images(
    frames: Iterable[Frame], finders: Mapping[Camera, Finder], notes: list[str], live: bool = False
) -> Iterator[Frame]:
    """A live frame cannot wait for its image, so one that is older by the camera's stated delay counts as close."""
    poses, missed = PoseBuffer(), {camera.name: Tally(notes) for camera in finders}
    for number, frame in enumerate(frames):
        if frame.pose is not None:
            poses.add(frame.time, frame.pose)
        images = dict(frame.images)
        for camera, find in finders.items():
            image, delay = find(frame.time), max(-camera.time_offset, 0.0) * live
            if image and -TOLERANCE - delay <= image.time - frame.time <= TOLERANCE:
                pose = None if frame.pose is None else poses.at(image.time, SLACK)
                images[camera.name] = fitted(camera, replace(image, pose=pose))
            elif not live:
                apart = f"; the nearest is at {image.time - frame.time:+.3f} s, see time_offset" if image else ""
                missed[camera.name].add(f"camera {camera.name!r} has no image for frame {number}{apart}")
        yield replace(frame, images=images)


def fitted(camera: Camera, image: Image) -> Image:
    """The image, which now fails to decode if it is not of the camera's shape."""

    def decode() -> Pixels:
        pixels = image.pixels()
        if misfit := camera.misfit(pixels.shape[1], pixels.shape[0]):
            raise GridfuseError(misfit)
        return pixels

    return replace(image, decode=decode)
