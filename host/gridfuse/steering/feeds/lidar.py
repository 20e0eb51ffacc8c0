"""A feed of LIDAR frames with their images. The driver's steering is a bag's commands, or else read off the poses."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...readings import Image
from ...sources import open_source
from ...sources.base import Live
from ...sources.cameras.matching import TOLERANCE, Nearest
from ...sources.ros.cameras import IMAGE_TYPES
from ...sources.ros.files import BagFiles, time_of
from ...sources.ros.messages import LIDAR_TYPES, VELODYNE_TYPE
from ...sources.transforms import inverse
from ..recordings import NoDrive
from ..recordings.bag import Commands, read_bag, steering_topics
from ..views import pursue
from .feed import Feed, Inputs, Moment, Moments

AHEAD_S, LEAST_TRAVEL = 1.0, 0.2
"""Without commands, the curvature is that of the arc to where the vehicle is so much later, if it moves so far."""


def lidar_topics(bag: BagFiles) -> list[str]:
    return bag.of_type([*LIDAR_TYPES, VELODYNE_TYPE])


def lidar_feed(path: Path, bag: BagFiles | None, inputs: Inputs, with_camera: bool) -> Feed:
    source = open_source(path, inputs.rig, inputs.poses)
    camera, notes = inputs.camera_of(source.rig), source.notes
    steered = bag and (inputs.controls.steering or steering_topics(bag))
    if bag:
        bag.notes = notes
    commands = Commands(bag, inputs.controls) if bag and steered else None
    lag = _recorders_lag(bag) if bag and commands else 0.0
    # A bag's camera that has no calibration is in no rig, and still serves a network that needs none.
    loose = bag and with_camera and not camera and bag.of_type(IMAGE_TYPES)
    drive = read_bag(bag, inputs.controls, steered=False) if bag and loose else None
    if with_camera and not (camera or drive):
        if isinstance(source, Live):
            source.close()
        raise NoDrive("\n".join([f"{path}: has no camera; a network on its LIDAR needs --retina grid", *notes]))

    def frames() -> Moments:
        nearest = Nearest(lambda _: (sample.image for sample in drive or ()), 0.0)
        try:
            for frame in source.frames():
                image = frame.images.get(camera.name) if camera else _close(nearest(frame.time), frame.time)
                yield Moment(frame.time, image, commands.at(frame.time + lag) if commands else None, frame, frame.pose)
        finally:
            if isinstance(source, Live):
                source.close()

    live = isinstance(source, Live)
    kind = "live LIDAR" if live else f"LIDAR recording with {'steering' if commands else 'poses'}"
    moments = frames if commands or live else lambda: _steered_by_poses(frames())
    lock = commands.full_lock if commands else None
    return Feed(path.name, kind, moments, source.frame_count, notes, camera, source.rig, lock, True, live=live)


def _close(image: Image | None, time: float) -> Image | None:
    return image if image and abs(image.time - time) <= TOLERANCE else None


def _recorders_lag(bag: BagFiles) -> float:
    """What takes a scan's stamp to the recorder's clock."""
    scans = ((message, content) for message, content in bag.decoded(lidar_topics(bag)) if content is not None)
    return next((message.logged / 1e9 - time_of(message, content) for message, content in scans), 0.0)


def _steered_by_poses(moments: Iterator[Moment]) -> Moments:
    waiting: deque[Moment] = deque()
    for latest in moments:
        waiting.append(latest)
        while not 0 <= (later := latest.time - waiting[0].time) < AHEAD_S - 1e-6:
            moment = waiting.popleft()
            if 0 < later < 2 * AHEAD_S and moment.pose is not None and latest.pose is not None:
                place = complex(*(inverse(moment.pose) @ latest.pose)[:2, 3])
                moment = replace(moment, curvature=pursue(place) if place.real > LEAST_TRAVEL else None)
            yield moment
    yield from waiting
