"""Fusion and tracking in this process, a frame at a time."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .ego_motion import STANDING, checked_motion
from .frame_encoding import FrameEncoder, checked_pose
from .links.local import LocalLink
from .readings import Frame, Motion, Pose, Reading
from .results import Grid, Scene
from .rig_choice import choose_rig
from .session import Session, grid_of
from .sources import open_source
from .sources.base import FrameSeries

if TYPE_CHECKING:
    from .sources.motion import Poses

MAX_HORIZON = 10.0


def read(
    recording: str | os.PathLike[str],
    rig: Rig | str | os.PathLike[str] | None = None,
    *,
    poses: "Poses | str | os.PathLike[str] | None" = None,
    topics: Sequence[str] = (),
) -> FrameSeries:
    """The frames of a recording, as `run` reads them, with its `rig`, `frame_count` and `notes`."""
    from .sources.live.address import is_live

    if is_live(Path(recording)):
        raise GridfuseError(f"{recording}: is a live sensor, which `run` reads; `read` takes a recording")
    source = open_source(Path(recording), None if rig is None else choose_rig(rig), poses, topics=topics)
    return cast(FrameSeries, source)


class Fuser:
    """Fuses one frame's readings into a grid, with no memory of earlier frames.

    The first use of a rig compiles its C, which takes a few seconds; later ones load it from the cache.
    `device="cuda"` does the work on an NVIDIA GPU, with the same results.
    """

    def __init__(self, rig: Rig | str | os.PathLike[str], threads: int = 1, device: str = "cpu") -> None:
        self.rig = rig = choose_rig(rig)
        self._link = LocalLink(rig, threads, tracking=False, device=device)
        self._encoder = FrameEncoder(self._link.plan)

    def fuse(
        self, readings: Mapping[str, Reading], pose: ArrayLike | None = None, motion: Motion | None = None
    ) -> Grid:
        """`readings` are by sensor name; a sensor left out says nothing. `pose` is the 4×4 vehicle-to-world.

        `motion` is the vehicle's (forward, left, yaw rate), which straightens the sweeps of sensors that `spin`.
        """
        motion = STANDING if motion is None else checked_motion(motion)
        encoded, origin = self._encoder.encode(Frame(readings, 0.0), checked_pose(pose), motion=motion)
        return grid_of(self._link.plan, self._link.process(encoded), origin)


class Tracker:
    """Fuses each frame, filters the grid over time, and follows what moves."""

    def __init__(self, rig: Rig | str | os.PathLike[str], threads: int = 1, device: str = "cpu") -> None:
        self.rig = rig = choose_rig(rig)
        if rig.tracker.enabled is False:
            raise GridfuseError("tracker.enabled is false in this rig; use a Fuser, or leave the key out")
        self._threads, self._device = threads, device
        self._one_at_a_time = threading.Lock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        with self._one_at_a_time:
            self._link = LocalLink(self.rig, self._threads, device=self._device)
            self._session = Session(self.rig)
            self._current = False  # whether the tracker's cells belong to the last scene

    def track(self, frames: Iterable[Frame]) -> Iterator[Scene]:
        """A scene for each frame. It forgets all earlier frames first, so the same frames give the same scenes."""
        if isinstance(frames, str | os.PathLike):
            raise GridfuseError(f"track takes frames, such as those of gridfuse.read({os.fspath(frames)!r})")
        self._start_afresh()
        return map(self.step_frame, frames)

    def step(
        self, readings: Mapping[str, Reading], time: float, pose: ArrayLike | None = None, motion: Motion | None = None
    ) -> Scene:
        """As `Fuser.fuse`, at `time` in seconds. Without `motion`, it is worked out from the poses."""
        return self.step_frame(Frame(readings, time, cast("Pose | None", pose), motion=motion))

    def step_frame(self, frame: Frame) -> Scene:
        with self._one_at_a_time:
            encoded, sent = self._session.encode(frame)
            scene = self._session.decode(sent, self._link.process(encoded))
            self._current = scene.risk is not None
            return scene

    def predict(self, horizon: float) -> NDArray[np.float32]:
        """The probability that each cell of the last scene's grid is occupied `horizon` seconds later; ½ is unknown."""
        if not 0 <= horizon <= MAX_HORIZON:
            raise GridfuseError(f"the horizon must be from 0 to {MAX_HORIZON:g} seconds, not {horizon}")
        with self._one_at_a_time:
            if not self._current:
                return np.full(self.rig.grid.size[::-1], 0.5, np.float32)
            return np.divide(self._link.predict(round(horizon * 1000)), 65535, dtype=np.float32)
