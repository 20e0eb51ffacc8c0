"""Finds the feed that an INPUT of `gridfuse steer` names."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from gridfuse_codegen.camera import is_path
from gridfuse_codegen.errors import GridfuseError

from ...sources.cameras.folder import picture_files
from ...sources.cameras.pictures import SUFFIXES
from ...sources.live.address import is_live
from ..recordings import NoDrive, bag_files, find_drives
from .cameras import VIDEOS, drive_feed, live_feed, pictures_feed, video_feed
from .feed import Feed, Inputs, Moment

__all__ = ["SIMULATOR", "Feed", "Inputs", "Moment", "open_feeds"]

SIMULATOR = "sim:"


def open_feeds(name: str, inputs: Inputs, sources: Collection[str], teaching: bool, lidar: bool = False) -> list[Feed]:
    """`sources` are those of the retinas. With `lidar`, a bag's LIDAR is read even if no retina needs it."""
    path, camera = Path(name), inputs.camera_of(inputs.rig)
    with_camera, needs_lidar = "camera" in sources, bool(set(sources) - {"camera"})
    if name.lower().startswith(SIMULATOR):
        from .simulated import simulated_feed

        return [simulated_feed(name[len(SIMULATOR) :].lower(), inputs, sources)]
    if not is_path(name) and not is_live(path):
        return [live_feed(name, camera or inputs.live_camera)]
    if not is_live(path) and not path.exists():
        raise GridfuseError(f"{name}: No such file or directory")
    if path.suffix.lower() in VIDEOS and path.is_file():
        return [video_feed(path, camera)]
    if path.suffix.lower() in SUFFIXES and path.is_file():
        return [pictures_feed(path, [path], camera)]

    if needs_lidar and path.suffix.lower() in (".csv", ".tsv"):
        raise GridfuseError(
            f"{name}: a list of pictures has no LIDAR, which a {min(set(sources) - {'camera'})} retina needs"
        )

    unread = None
    if not (needs_lidar or is_live(path) or _lidar_serves(path, inputs, teaching, lidar)):
        try:
            return [drive_feed(drive, camera) for drive in find_drives(path, inputs.controls, steered=teaching)]
        except NoDrive as error:
            if path.suffix.lower() in (".csv", ".tsv", ".zip"):
                raise
            unread = error
        if path.is_dir() and (files := picture_files(path)):
            return [pictures_feed(path, files, camera)]
    from .lidar import lidar_feed

    try:
        return [lidar_feed(path, None if is_live(path) else bag_files(path), inputs, with_camera)]
    except GridfuseError as error:
        if unread and not isinstance(error, NoDrive):
            raise GridfuseError(f"{unread}\nAs a recording of LIDAR: {error}") from None
        raise


def _lidar_serves(path: Path, inputs: Inputs, teaching: bool, wanted: bool) -> bool:
    """Whether this is a bag whose LIDAR is wanted, or whose poses have to stand in for its steering."""
    if (bag := bag_files(path)) is None:
        return False
    from ..recordings.bag import steering_topics
    from .lidar import lidar_topics

    unsteered = teaching and not inputs.controls.steering and not steering_topics(bag)
    return bool(lidar_topics(bag)) and (wanted or unsteered)
