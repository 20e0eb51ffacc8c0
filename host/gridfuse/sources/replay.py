"""A recording bound to a rig: the Source that every format shares."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..readings import Frame
from .base import FrameSeries
from .binding import bind
from .cameras.recorded import RecordedImages
from .clocks import evened, on_one_clock
from .grouping import frames_of
from .inference import infer_rig
from .motion.choice import Poses
from .motion.odometry import LidarOdometry
from .motion.own_poses import own_frames, uses_own_poses
from .motion.placing import FilePlacer, placed_by_recording
from .motion.pose_check import PoseCheck, Suspect
from .motion.unaided import NOT_STANDING
from .recording import Recording, Sweep


class Replay(FrameSeries):
    def __init__(self, recording: Recording, rig: Rig | None, poses: Poses) -> None:
        self._recording, self.path = recording, recording.path
        self.notes = recording.notes
        self.rig = rig or infer_rig(recording)
        bound = bind(self.rig, recording)
        self._names = {stream.name: name for name, stream in bound.items()}
        recording.time_offsets = {bound[sensor.name].name: sensor.time_offset for sensor in self.rig.sensors}
        sensor = self.rig.sensors[0]
        self._first, self._mount = bound[sensor.name], np.array(sensor.mount)
        counts = [stream.count for stream in bound.values()]
        self.frame_count = None if None in counts else max(count or 0 for count in counts)

        if not recording.has_times:
            recording.note(f"{recording.path}: has no times; it runs at the sensor's rate, {sensor.rate_hz:g} Hz")
        file, self._own_poses = poses.file, uses_own_poses(recording, poses)
        if poses.keyword == "auto" and not recording.has_poses:
            file = recording.poses_file
            used = f"using {file.name}, which lies with it" if file else "they are found by LIDAR odometry"
            recording.note(f"{recording.path}: has no poses of its own; {used}")
        self._placer = file and FilePlacer(recording, self._first, self._mount, file, poses)
        self._keyword = poses.keyword
        self._images = RecordedImages(recording, self.rig, self.rig.cameras, self.frame_count)

    def frames(self) -> Iterator[Frame]:
        return self._images.added_to(self._placed())

    def _placed(self) -> Iterator[Frame]:
        if self._placer:
            frames = self._grouped(self._placer.placed(self._sweeps, several=len(self._names) > 1))
            return PoseCheck(self.rig, self._placer.suspect()).checked(frames)
        if self._own_poses:
            return own_frames(self._placed_by_recording, self._recording, self.rig, keep=self._keyword == "recorded")
        if self._keyword == "standing":
            return PoseCheck(self.rig, Suspect(*NOT_STANDING)).checked(self._grouped(self._sweeps()))
        return LidarOdometry(self.rig, self.notes, self._keyword == "lidar3d").placed(self._grouped(self._sweeps()))

    def _placed_by_recording(self) -> Iterator[Frame]:
        return self._grouped(placed_by_recording(self._recording, self._sweeps(), self._first, self._mount))

    def _grouped(self, sweeps: Iterator[Sweep]) -> Iterator[Frame]:
        return frames_of(sweeps, self._names, period=1 / max(sensor.rate_hz for sensor in self.rig.sensors))

    def _sweeps(self) -> Iterator[Sweep]:
        sweeps = evened(self._timed_sweeps(), self._recording.note)
        return on_one_clock(sweeps, self._recording.note) if len(self._names) > 1 else sweeps

    def _timed_sweeps(self) -> Iterator[Sweep]:
        """The bound streams' sweeps. Those without a time follow the last that had one at the sensor's rate."""
        recording, rate = self._recording, self.rig.sensors[0].rate_hz
        offsets = recording.time_offsets
        timed: tuple[int, float] | None = None
        try:
            for sweep in recording.sweeps(self._names, with_poses=self._own_poses):
                if sweep.time is not None or timed is None:
                    timed = sweep.number, sweep.time or 0.0
                yield replace(sweep, time=timed[1] + (sweep.number - timed[0]) / rate + offsets[sweep.stream])
        except OSError as error:
            raise GridfuseError(f"{error.filename or recording.path}: {error.strerror or error}") from None
        if timed is None:
            raise GridfuseError("\n".join([f"{recording.path}: holds no usable scan", *self.notes]))
