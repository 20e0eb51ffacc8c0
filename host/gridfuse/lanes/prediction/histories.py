"""Remembers where tracked objects were, at whatever rate the frames come."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Mapping

import numpy as np

from ...planar import Places
from .traffic import PAST_STEPS, STEP

_AGO = STEP * np.arange(-PAST_STEPS, 1)
_SLACK, _MOST_FRAMES = 0.02, 256


class Histories:
    def __init__(self) -> None:
        self._frames: deque[tuple[float, Mapping[Hashable, complex]]] = deque(maxlen=_MOST_FRAMES)

    def add(self, time: float, places: Mapping[Hashable, complex]) -> Places:
        """A row for each of `places`, which is NaN from before it was seen without a break."""
        frames = self._frames
        if frames and not 0 < time - frames[-1][0] <= -_AGO[0]:
            frames.clear()
        frames.append((time, places))
        while len(frames) > 1 and frames[1][0] <= time + _AGO[0]:
            frames.popleft()
        times = np.array([then for then, _ in frames]) - time
        seen = np.array([[frame.get(key, np.nan) for key in places] for _, frame in frames], complex)
        at = np.interp(_AGO, times, np.arange(len(times)))
        before, after = np.floor(at + _SLACK).astype(int), np.ceil(at - _SLACK).astype(int)
        history: Places = (seen[before] + (at - before)[:, None] * (seen[after] - seen[before])).T
        history[:, times[0] - _SLACK * STEP > _AGO] = np.nan
        return history
