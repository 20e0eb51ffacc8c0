"""The images that a driver saw, with the steering, kept small in a temporary file so that they are decoded once."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.steering_network import RetinaLayout, Source

from .feeds import Feed, Inputs, open_feeds
from .laser_image import laser_camera
from .retina import Retina, grid_layout, ground_layout
from .sight import Sight

Progress = Callable[[int, int | None], None] | None
LEAST_FRAMES, MAX_FRAMES = 20, 200_000
_REACH_IN_HEIGHTS, _LEAST_LOCK = 12.0, 0.02
_ENOUGH_SIDE = 120


def teaching_feeds(
    names: Sequence[str], source: Source, ahead: float | None, inputs: Inputs
) -> tuple[list[Feed], RetinaLayout | None]:
    """The recordings, and the retina that they share. It is None for a camera without a calibration."""
    feeds = [feed for name in names for feed in open_feeds(name, inputs, [source], teaching=True)]
    if other := next((feed for feed in feeds if feed.live or feed.simulated), None):
        raise GridfuseError(f"{other.name}: is not a recording; record the drive with its steering first")
    layouts = [_layout(feed, source, ahead) for feed in feeds]
    if other := next((feed for feed, layout in zip(feeds, layouts, strict=True) if layout != layouts[0]), None):
        raise GridfuseError(f"{other.name}: its sensor is not placed as that of {feeds[0].name}; give one --rig")
    return feeds, layouts[0]


def _layout(feed: Feed, source: Source, ahead: float | None) -> RetinaLayout | None:
    if source == "camera":
        if ahead and not feed.camera:
            raise GridfuseError(f"{feed.name}: --ahead needs the camera's place; describe it in a --rig")
        camera = feed.camera
        return ground_layout(camera, ahead or _REACH_IN_HEIGHTS * camera.position[2]) if camera else None
    if feed.rig is None:
        raise GridfuseError(f"{feed.name}: a {feed.format} has no LIDAR, which a {source} retina needs")
    if source != "grid":
        camera = laser_camera(feed.rig)
        return ground_layout(camera, ahead or _REACH_IN_HEIGHTS * camera.position[2], source)
    rear, front, *_ = feed.rig.footprint
    ahead = ahead or min(4 * (front - rear), min(feed.rig.grid.size) * feed.rig.grid.resolution / 2)
    return grid_layout(ahead, 0.8 * ahead)


def full_lock_of(feeds: list[Feed], taught: Sequence[Lesson], inputs: Inputs) -> float:
    """As stated, or else a little past nearly all that the driver did."""
    names, curvatures = ", ".join(feed.name for feed in feeds)[:200], np.array([lesson.curvature for lesson in taught])
    if len(taught) < LEAST_FRAMES:
        raise GridfuseError(f"{names}: {len(taught)} frames are too few to learn from; it takes {LEAST_FRAMES}")
    if np.ptp(curvatures) == 0:
        raise GridfuseError(f"{names}: the steering never changes, so there is nothing to learn; see --steering")
    driven = min(max(1.2 * float(np.percentile(np.abs(curvatures), 99)), _LEAST_LOCK), 100)
    return inputs.controls.full_lock or max(feed.full_lock or driven for feed in feeds)


class Lesson(NamedTuple):
    place: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    curvature: float
    time: float


class Lessons:
    def __init__(self) -> None:
        self._file, self._end, self._count = tempfile.TemporaryFile(), 0, 0  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def read(self, feed: Feed, layout: RetinaLayout | None, progress: Progress = None) -> list[Lesson]:
        """Of the moments that have both an image and a driver."""
        retina = Retina(layout or RetinaLayout())
        sight, found, moments_seen, steered = Sight(feed, {retina.layout.source}), list[Lesson](), 0, 0
        with closing(feed.moments()) as moments:
            for moments_seen, moment in enumerate(moments, 1):
                if moment.curvature is not None:
                    steered += 1
                    sight.turn_to(moment)
                    if (image := sight.image(retina)) is not None:
                        found.append(self._keep(image, moment.curvature, moment.time, feed))
                if progress:
                    progress(moments_seen, feed.count)
        if not found:
            lack = f"has no {retina.layout.source} image" if steered else "has no steering, or stands still,"
            raise GridfuseError("\n".join([f"{feed.name}: this {feed.format} {lack} in any frame", *feed.notes]))
        if len(found) < moments_seen:
            feed.notes.append(f"{feed.name}: {moments_seen - len(found)} frames without steering or image are left out")
        return found

    def frames(self, lessons: Sequence[Lesson]) -> Iterator[tuple[NDArray[Any], float]]:
        for place, shape, dtype, curvature, _ in lessons:
            self._file.seek(place)
            self._file.readinto((image := np.empty(shape, dtype)).data)
            yield image, curvature

    def _keep(self, image: NDArray[Any], curvature: float, time: float, feed: Feed) -> Lesson:
        if self._count == MAX_FRAMES:
            raise GridfuseError(f"{feed.name}: the inputs have over {MAX_FRAMES} frames; give fewer")
        if image.ndim == 3 and (factor := min(image.shape[:2]) // _ENOUGH_SIDE) > 1:
            size = round(image.shape[1] / factor), round(image.shape[0] / factor)
            image = np.asarray(PIL.Image.fromarray(image).resize(size, PIL.Image.Resampling.BOX))
        lesson = Lesson(self._end, image.shape, image.dtype, curvature, time)
        self._file.seek(self._end)
        self._end, self._count = self._end + self._file.write(image.tobytes()), self._count + 1
        return lesson
