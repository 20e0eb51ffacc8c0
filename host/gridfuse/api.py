"""Fusion and tracking in this process, a frame at a time."""

import os
import threading
from collections.abc import Mapping
from typing import cast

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

MAX_HORIZON = 10.0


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
        self._link = LocalLink(rig, threads, device=device)
        self._session = Session(rig)
        self._one_at_a_time = threading.Lock()
        self._current = False  # whether the tracker's cells belong to the last scene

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
