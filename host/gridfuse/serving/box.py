"""Runs the pipeline with no end, and starts it again after a fault."""

from __future__ import annotations

import gc
import math
import resource
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..flow import EdgeChoice, Flow
from ..interrupts import StopRequest
from ..links import split_link
from ..pacing import paced
from ..readings import Frame
from ..results import Scene
from ..sources import open_source
from ..sources.base import Live, Source
from ..sources.live.address import is_live
from ..sources.live.opening import live_drivers
from ..sources.live.source import LiveSource
from ..sources.motion import Poses, chosen
from ..tally import Tally
from .logs import Logs, log
from .rest import Rest

if TYPE_CHECKING:
    from ..display import LiveFeed

FIRST_WAIT_S, LONGEST_WAIT_S, HEALTHY_AFTER_S = 0.5, 10.0, 30.0
STATUS_EVERY_S = 5.0
Gate = Callable[[Iterable[Frame]], Iterator[Frame]]


class Box:
    """`source` names live sensors, a simulated street or a recording. What is wrong with it is refused here."""

    def __init__(self, source: str | Source, rig: Rig, edge: EdgeChoice, poses: str | None = None) -> None:
        split_link(edge.link)
        self._rig, self._edge, self._name = rig, edge, source if isinstance(source, str) else type(source).__name__
        self._poses = chosen(Poses(poses or ("standing" if rig.v2x and rig.v2x.standing else "auto")))
        self._replayed: Source | None = None
        if not isinstance(source, str):
            self._replayed = source
        elif source.lower().startswith("sim:"):
            from .traffic import Traffic

            self._replayed = Traffic(source, rig)
        elif is_live(Path(source)):
            live_drivers(source, rig, self._poses)
        else:
            self._replayed = open_source(Path(source), rig, self._poses)
        self._totals = dict.fromkeys(("frames", "rested_frames", "dropped", "restarts"), 0)
        self._seconds, self._fault = 0.0, ""

    def serve(
        self,
        logs: Logs,
        view: LiveFeed | None = None,
        rest: bool = True,
        speed: float = 1.0,
        duration: float = math.inf,
    ) -> dict[str, Any]:
        """Until a signal, the end of a recording, or `duration` seconds of frames. Returns the last status.

        Only live sensors restart: a replay would meet the same fault again.
        """
        self._logs, self._view, self._speed, self._duration = logs, view, speed, duration
        self._may_rest = rest and not (self._rig.v2x and self._rig.v2x.listen)  # messages wake no sentry
        self._cpu_before, wait = time.process_time(), FIRST_WAIT_S
        log.info("serving %s over the link %s", self._name, self._edge.link)
        with suppress(KeyboardInterrupt), StopRequest() as stop:
            while True:
                began = time.monotonic()
                try:
                    self._attempt(stop)
                    break
                except (GridfuseError, OSError) as error:
                    if self._replayed:
                        self._save("failed", str(error))
                        raise
                    fault = str(error)
                stop.patience = 0
                if stop.signal is not None:
                    break
                wait = FIRST_WAIT_S if time.monotonic() - began > HEALTHY_AFTER_S else wait
                self._announce(fault)
                time.sleep(wait)
                wait = min(2 * wait, LONGEST_WAIT_S)
        log.info("stopped after %d frames", self._totals["frames"])
        return self._save("stopped", self._fault)

    def _announce(self, fault: str) -> None:
        if fault != self._fault:  # a sensor that stays unplugged must not rotate the cause out of the log
            log.error("restarting until this passes: %s", fault)
        self._totals["restarts"] += 1
        self._fault = fault
        if self._view:
            self._view.halt = f"Restarting: {fault}"
        self._save("restarting", fault)
        gc.collect()  # the traceback held the old edge's memory

    def _attempt(self, stop: StopRequest) -> None:
        rest, tally, saved_at = Rest(self._rig, self._may_rest), Tally(), -math.inf
        with ExitStack() as opened:
            source = self._replayed or self._open_sensors(lambda frames: rest.passed(self._timed(frames)), opened)
            flow = opened.enter_context(closing(Flow(source, self._edge, tally, v2x=True)))
            before, rest.on_skip = dict(self._totals), flow.confirm_empty

            def count() -> None:
                now = {"frames": tally.frames, "rested_frames": rest.skipped, "dropped": flow.dropped}
                self._totals |= {name: before[name] + more for name, more in now.items()}

            def health() -> dict[str, dict[str, Any]]:
                parts = flow.health()
                return parts | {"link": parts["link"] | {"restarts": self._totals["restarts"]}}

            def notes() -> list[str]:
                return [*source.notes, *flow.naming.notes, *(flow.station.notes if flow.station else ())]

            def watch(scene: Scene | None) -> None:
                nonlocal saved_at
                rest.watch(scene)
                if scene and self._fault:
                    log.info("running again")
                    self._fault = ""
                if time.monotonic() - saved_at >= STATUS_EVERY_S:
                    count()
                    saved_at = time.monotonic()
                    state = "blind" if scene and scene.silent else "resting" if rest.unchanged_at > 0 else "running"
                    self._save(state, "", health() | {"notes": notes()})

            frames = source.frames()
            if self._replayed:
                frames = rest.passed(self._timed(paced(frames, self._speed) if self._speed else frames))
            if self._view:
                title = "Simulated data" if self._name.lower().startswith("sim:") else self._name
                self._view.begin(title, self._rig, isinstance(source, Live), health, self._speed)
                self._view.unchanged_at = lambda: rest.unchanged_at
            failure = flow.pump(frames, [self._logs.objects], stop, watch, self._view)
            count()
            for note in notes() if tally.frames else ():
                log.info("note: %s", note)
        if failure := failure or flow.sink_failure:
            raise failure

    def _open_sensors(self, gate: Gate, opened: ExitStack) -> Source:
        drivers = live_drivers(self._name, self._rig, self._poses)
        return opened.enter_context(closing(LiveSource(drivers, self._rig, self._poses, gate=gate)))

    def _timed(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        latest = None
        for frame in frames:
            self._seconds += 0.0 if latest is None else max(frame.time - latest, 0.0)
            latest = frame.time
            if self._seconds >= self._duration - 1e-3:
                return
            yield frame

    def _save(self, state: str, fault: str, health: dict[str, Any] | None = None) -> dict[str, Any]:
        status = {
            "state": state,
            "time": time.time(),
            "fault": fault or None,
            **self._totals,
            "seconds": round(self._seconds, 3),
            "cpu_s": round(time.process_time() - self._cpu_before, 3),
            "peak_memory_mib": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, 1),
            **(health or {}),
        }
        self._logs.save_status(status)
        return status
