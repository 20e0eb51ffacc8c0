"""Slows the pipeline down while the scene is empty."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from gridfuse_codegen.rig import Rig

from ..readings import Frame
from ..results import Scene
from .sentry import Sentry

SETTLE_S = 2.0
"""How long the scene must be empty, while the sentry learns it."""
MEMORY_S = 600.0
"""For so long, what it learns adds up, and leaves that woke it once do not do so again."""
HEARTBEAT_S = 1.05
"""At rest a frame is still fused at least this often, so the tracker keeps its memory."""


class Rest:
    """`passed` filters the frames, and `watch` is told what came of them."""

    def __init__(self, rig: Rig, allowed: bool) -> None:
        self._sentry, self._allowed, self._resolution = Sentry(rig), allowed, rig.grid.resolution
        self._period = 1 / max(sensor.rate_hz for sensor in rig.sensors)
        self._pose, self._empty = np.eye(4), False
        self._calm_since: float | None = None
        self._settled, self._learnt_since = False, -math.inf
        self.skipped = 0
        self.on_skip: Callable[[float], None] = lambda time: None
        self.unchanged_at = -math.inf
        """When the sentry last saw no change, by time.monotonic(); −inf while awake."""

    def watch(self, scene: Scene | None) -> None:
        self._empty = False
        if scene is None or scene.objects or scene.stale or scene.filtered is None:
            return
        if np.abs(scene.pose[:2] - self._pose[:2]).max() > self._resolution:
            self._pose, self._learnt_since = scene.pose, -math.inf
        else:
            self._empty = not (scene.risk and scene.risk.alert)

    def passed(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        passed_at = -math.inf
        for frame in frames:
            resting = self._is_still(frame)
            self.unchanged_at = time.monotonic() if resting else -math.inf
            if resting and 0 <= frame.time - passed_at < HEARTBEAT_S - self._period:
                self.skipped += 1
                self.on_skip(frame.time)
            else:
                passed_at = frame.time
                yield frame

    def _is_still(self, frame: Frame) -> bool:
        if self._allowed and self._empty and frame.readings and not frame.silent:
            self._calm_since = frame.time if self._calm_since is None else self._calm_since
            if not self._settled and abs(frame.time - self._calm_since) < SETTLE_S:
                self._sentry.note(frame)
                return False
            if not self._settled:
                if abs(frame.time - self._learnt_since) > MEMORY_S:
                    self._sentry.forget()
                    self._learnt_since = frame.time
                self._sentry.settle(learn=True)
                self._settled = True
            if not self._sentry.sees_a_change(frame, self._pose):
                return True
        self._calm_since, self._settled = None, False
        self._sentry.settle(learn=False)
        return False
