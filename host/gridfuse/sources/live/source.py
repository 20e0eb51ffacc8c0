"""Live sensors bound to a rig."""

from __future__ import annotations

import logging
import time
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import dropwhile

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ...readings import Frame
from ..cameras.live import LiveCameras
from ..motion import Poses, live_poses
from ..recording import Sweep, Tally
from .driver import Driver, Feed
from .first_readings import FirstReadings
from .mailbox import Mailbox

START_WAIT_S = 15.0
_SAMPLES, _SAMPLING_S = 4, 1.0
_log = logging.getLogger("gridfuse")


class LiveSource:
    """A Source whose frames never end. Close it to release the sensors."""

    live = True
    frame_count = None

    def __init__(
        self,
        drivers: Sequence[Driver],
        rig: Rig | None,
        poses: Poses,
        shared_clock: bool = False,
        gate: Callable[[Iterable[Frame]], Iterator[Frame]] = iter,
    ) -> None:
        """`drivers` are in the order of the rig's sensors. `gate` may pass over frames before they cost anything."""
        self._notes: list[str] = []
        self._mailbox = Mailbox(len(drivers), shared_clock)
        self._feeds: list[Feed] = []
        with ExitStack() as opened:
            for number, driver in enumerate(drivers):
                try:
                    driver.open()
                except GridfuseError as error:
                    raise GridfuseError(f"{driver.name}: {str(error).removeprefix(f'{driver.name}: ')}") from None
                self._feeds.append(Feed(driver, partial(self._mailbox.put, number), self._mailbox.fail))
                opened.callback(self._feeds[-1].close)
            self.rig = rig or self._inferred_rig()
            self._by_name = {sensor.name: feed for sensor, feed in zip(self.rig.sensors, self._feeds, strict=True)}
            self._readings, self._silences = (
                dict.fromkeys(self._by_name, 0),
                {n: Tally(self._notes) for n in self._by_name},
            )
            self._skipped_early = 0
            placed = live_poses(gate(self._received()), self.rig, poses, self._notes)
            self._cameras = LiveCameras(self.rig.cameras, self._mailbox.lead, self._notes)
            opened.callback(self._cameras.close)
            self._frames = self._cameras.added_to(placed)
            self.close = weakref.finalize(self, opened.pop_all().close)

    @property
    def notes(self) -> list[str]:
        drivers = [feed.driver for feed in self._feeds]
        told = [f"{driver.name}: {note}" for driver in drivers for note in driver.notes]
        lost = [f"{d.name}: {d.lost_packets} packets were lost or damaged" for d in drivers if d.lost_packets > 0]
        return [*self._notes, *told, *lost, *self._cameras.notes()]

    @property
    def dropped(self) -> int:
        return self._mailbox.dropped + self._skipped() - self._skipped_early

    def health(self) -> dict[str, dict[str, int | str]]:
        lidars: dict[str, dict[str, int | str]] = {
            name: {
                "source": feed.driver.name,
                "readings": self._readings[name],
                "lost_packets": max(feed.driver.lost_packets, 0),
                "silences": self._silences[name].count,
            }
            for name, feed in self._by_name.items()
        }
        return lidars | self._cameras.health()

    def frames(self) -> Iterator[Frame]:
        return self._frames

    def _skipped(self) -> int:
        return max(feed.driver.skipped for feed in self._feeds)

    def _received(self) -> Iterator[Frame]:
        self._skipped_early = self._skipped()
        self._mailbox.begin(self.rig.sensors)
        self._await_first()
        silent: Collection[str] = ()
        for frame in dropwhile(lambda frame: not frame.readings, iter(self._mailbox.next_frame, None)):
            for name in frame.readings:
                self._readings[name] += 1
                if name in silent:
                    _log.warning("sensor %r is back", name)
            for name in frame.silent:
                if name not in silent:
                    text = f"sensor {name!r} fell silent, and its area is unknown: {self._by_name[name].diagnosis()}"
                    self._silences[name].add(text)
                    _log.warning("%s", text)
            silent = frame.silent
            yield frame

    def _await_first(self) -> None:
        if any(self._mailbox.waiting(_SAMPLING_S)):
            return
        _log.warning("waiting for %s", " and ".join(feed.driver.name for feed in self._feeds))
        if not any(self._mailbox.waiting(START_WAIT_S)):
            causes = (f"{feed.driver.name}: no scan in {START_WAIT_S:g} s: {feed.diagnosis()}" for feed in self._feeds)
            raise GridfuseError("\n".join(causes))

    def _inferred_rig(self) -> Rig:
        from ..inference import infer_rig

        self._await_first()
        deadline = time.monotonic() + _SAMPLING_S
        while min(map(len, samples := self._mailbox.waiting())) < _SAMPLES and time.monotonic() < deadline:
            time.sleep(0.02)
        sweeps = {
            feed.driver.stream(): [
                Sweep(feed.driver.name, n, t.time, t.reading, None, t.layers) for n, t in enumerate(some)
            ]
            for feed, some in zip(self._feeds, samples, strict=True)
        }
        first = FirstReadings("+".join(stream.name for stream in sweeps), sweeps)
        rig = infer_rig(first)
        if len(rig.sensors) < len(self._feeds):
            raise GridfuseError(f"{first.path}: not every sensor is sending; give a rig to start without some")
        self._notes += first.notes
        return rig
