"""Frames placed by the recording's own poses."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ...readings import Frame
from ..recording import Recording
from .choice import Poses
from .drift import drift_corrected
from .pose_check import PoseCheck, Suspect


def uses_own_poses(recording: Recording, poses: Poses) -> bool:
    if poses.keyword == "recorded" and not recording.has_poses:
        raise GridfuseError(f"{recording.path}: has no poses of its own for --poses recorded; leave the option out")
    return poses.keyword in ("auto", "recorded") and recording.has_poses


def own_frames(read: Callable[[], Iterator[Frame]], recording: Recording, rig: Rig, keep: bool) -> Iterator[Frame]:
    """`read` streams the frames from the start. With `keep`, poses that drift stay as they are."""
    # Wheels do slip, and there may be no better poses to be had: this is a warning.
    cause = f"{recording.path}: its poses disagree with its scans"
    advice = "Check the sensor's mount, or try --poses lidar"
    frames = PoseCheck(rig, Suspect(cause, advice, warn=recording.note)).checked(read())
    if keep or not recording.poses_drift or not all(sensor.planar for sensor in rig.sensors):
        return frames
    return drift_corrected(frames, read(), rig, recording.notes)
