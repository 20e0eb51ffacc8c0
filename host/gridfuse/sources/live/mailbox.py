"""Where the sensors' threads leave readings, and the run collects them as frames."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gridfuse_codegen.rig import Sensor

from ...readings import Frame, Pose
from ..grouping import frames_of
from ..recording import Sweep
from ..transforms import inverse
from .driver import Taken

MAX_WAIT_S = 0.25
"""A reading that has waited so long is dropped."""
MAX_WAITING = 32
SILENT_AFTER_S, SILENT_AFTER_PERIODS = 0.3, 3
_CLOCK_JUMP_S, _CLOCK_DRIFT = 1.0, 2e-4


@dataclass
class _Slot:
    waiting: deque[Taken] = field(default_factory=deque)
    heard: float | None = None
    period: float = 0.1
    offset: float = math.inf
    """From the sensor's clock to the run's."""
    unmount: Pose = field(default_factory=lambda: np.eye(4))
    dropped: int = 0

    @property
    def patience(self) -> float:
        return max(SILENT_AFTER_S, SILENT_AFTER_PERIODS * self.period)


class Mailbox:
    """Sensors are numbered. With `shared_clock` their own times are kept; else they become Unix time."""

    def __init__(self, sensors: int, shared_clock: bool = False) -> None:
        self._slots = [_Slot() for _ in range(sensors)]
        self._shared_clock = shared_clock
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        self._names: list[str] = []
        self._pose: Pose | None = None
        self._lead = time.time() - time.monotonic()
        self._first_heard = self._last_frame = 0.0

    @property
    def dropped(self) -> int:
        return max(slot.dropped for slot in self._slots)

    def lead(self) -> float:
        """From time.monotonic() to the run's clock."""
        return self._lead

    def put(self, sensor: int, taken: Taken) -> None:
        slot = self._slots[sensor]
        with self._changed:
            slot.waiting.append(taken._replace(time=self._time_of(slot, taken)))
            slot.heard, self._first_heard = taken.arrived, self._first_heard or taken.arrived
            if len(slot.waiting) > MAX_WAITING:
                slot.waiting.popleft()
                slot.dropped += 1
            self._changed.notify()

    def fail(self, error: Exception) -> None:
        with self._changed:
            self._failure = error
            self._changed.notify()

    def waiting(self, timeout: float = 0.0) -> list[list[Taken]]:
        """Each sensor's readings, once there is any or the time is up. They stay waiting."""
        with self._changed:
            self._changed.wait_for(lambda: self._failure or any(slot.waiting for slot in self._slots), timeout)
            if self._failure:
                raise self._failure
            return [list(slot.waiting) for slot in self._slots]

    def begin(self, sensors: Sequence[Sensor]) -> None:
        """Names the sensors, in order. What came too early for the run is not counted as dropped."""
        with self._changed:
            self._names = [sensor.name for sensor in sensors]
            for slot, sensor in zip(self._slots, sensors, strict=True):
                slot.period, slot.unmount = 1 / sensor.rate_hz, inverse(np.array(sensor.mount))
                self._drop_old(slot, time.monotonic())
                slot.dropped = 0

    def next_frame(self) -> Frame:
        """Waits for a reading of each sensor that is not silent, for one period at most."""
        period = min(slot.period for slot in self._slots)
        with self._changed:
            while not self._failure:
                now = time.monotonic()
                for slot in self._slots:
                    self._drop_old(slot, now)
                deadlines = [(slot.heard or self._first_heard) + slot.patience for slot in self._slots]
                quiet = [not slot.waiting and now >= end for slot, end in zip(self._slots, deadlines, strict=True)]
                if arrivals := [slot.waiting[0].arrived for slot in self._slots if slot.waiting]:
                    due = min(arrivals) + min(0.9 * period, MAX_WAIT_S / 2)
                    ready = now >= due or len(arrivals) + sum(quiet) == len(quiet)
                else:
                    due = max(*deadlines, self._last_frame + period)
                    ready = now >= due
                if ready:
                    self._last_frame = now
                    silent = tuple(name for name, is_quiet in zip(self._names, quiet, strict=True) if is_quiet)
                    return replace(self._collect(due, now + self._lead - period), silent=silent)
                self._changed.wait(due - now)
            raise self._failure

    def _collect(self, until: float, time_if_empty: float) -> Frame:
        sweeps = []
        for name, slot in zip(self._names, self._slots, strict=True):
            if slot.waiting and slot.waiting[0].arrived <= until:
                taken = slot.waiting.popleft()
                self._pose = None if taken.pose is None else taken.pose @ slot.unmount
                sweeps.append(Sweep(name, 0, taken.time, taken.reading, self._pose))
        empty = Frame({}, time_if_empty, self._pose)
        return next(frames_of(sweeps, {name: name for name in self._names}, math.inf), empty)

    def _drop_old(self, slot: _Slot, now: float) -> None:
        while slot.waiting and now - slot.waiting[0].arrived > MAX_WAIT_S:
            slot.waiting.popleft()
            slot.dropped += 1

    def _time_of(self, slot: _Slot, taken: Taken) -> float:
        """A sensor's clock is steadier than arrivals are. The reading that was least delayed says how to read it."""
        latest = taken.arrived + self._lead - taken.sweep_s / 2
        if taken.time is None:
            return latest
        offset, elapsed = latest - taken.time, taken.arrived - (slot.heard or 0.0)
        if self._shared_clock:
            self._lead -= offset
            return taken.time
        if abs(offset - slot.offset) > _CLOCK_JUMP_S or elapsed > slot.patience:
            slot.offset = offset
        elif len(self._slots) == 1:
            self._lead += slot.offset - offset  # so a capture keeps its own speeds, however fast it is replayed
        else:
            slot.offset = min(offset, slot.offset + _CLOCK_DRIFT * elapsed)
        return taken.time + slot.offset
