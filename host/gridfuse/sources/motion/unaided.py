"""Poses for frames that come with none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import chain, islice

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ...readings import Frame
from . import native
from .choice import Place, Poses, chosen
from .odometry import LidarOdometry
from .pose_check import PoseCheck, Suspect

NOT_STANDING = "--poses standing does not fit", "Leave the option out, or give the poses with --poses FILE"


def live_poses(frames: Iterable[Frame], rig: Rig, poses: Poses | Place | None, notes: list[str]) -> Iterator[Frame]:
    """The frames of a live source, each with its pose as soon as it comes."""
    keyword = chosen(poses).keyword
    if keyword is None:
        raise GridfuseError("a live source takes --poses lidar, lidar3d or standing; a file goes with a recording")
    if keyword == "standing":
        return PoseCheck(rig, Suspect(*NOT_STANDING, warn=notes.append)).watched(frames)
    # Loaded now, since frames would be dropped meanwhile.
    import_module("scipy.spatial")
    native.load()
    return _own_or_lidar(iter(frames), LidarOdometry(rig, notes, keyword == "lidar3d"), keyword)


def _own_or_lidar(frames: Iterator[Frame], odometry: LidarOdometry, keyword: str) -> Iterator[Frame]:
    head = list(islice(frames, 1))
    if keyword in ("auto", "recorded") and head and head[0].pose is not None:
        yield from chain(head, frames)
    elif keyword == "recorded" and head:
        raise GridfuseError("this source has no poses of its own for --poses recorded; leave the option out")
    else:
        yield from odometry.placed(chain(head, frames))
