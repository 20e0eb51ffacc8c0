"""Any moment of a finished run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..finished_run import FinishedRun
from ..pacing import LONGEST_PAUSE
from .packets import PICTURE_KEPT_S, Moment, Packet, Painter, Trajectories


class RecordedFeed:
    def __init__(self, run: FinishedRun, trajectories: Trajectories | None = None) -> None:
        self._run, self._painter = run, Painter(run.rig, run.cameras, trajectories)
        times = run.times
        if not len(times):
            raise GridfuseError("\n".join([f"{run.path}: holds no grid", *run.notes]))
        steps = np.diff(times, prepend=times[0])
        self._seconds = np.where(steps < 0, LONGEST_PAUSE / 10, steps.clip(1e-3, LONGEST_PAUSE)).cumsum() - 1e-3
        summary = run.summary
        name = "Simulated data" if summary.get("simulated") else Path(str(summary.get("input", run.path.parent))).name
        link = {**summary.get("link", {}), "dropped": summary.get("dropped", 0)}
        sensors = summary.get("sensors") or {sensor.name: {} for sensor in (run.rig.sensors if run.rig else ())}
        health = {"link": link, "sensors": sensors, "v2x": summary.get("v2x", {})}
        self._state = {"mode": "recording", "title": name, "duration": self._seconds[-1], "health": health}

    def number_at(self, seconds: float) -> int:
        return max(int(self._seconds.searchsorted(seconds + 1e-4, "right")) - 1, 0)

    def packet(self, number: int, camera: int) -> Packet:
        moment, first = None, number
        if self._run.cameras:  # not every frame has a picture
            earliest = self.number_at(self._seconds[number] - PICTURE_KEPT_S)
            name = self._run.cameras[camera % len(self._run.cameras)].name
            first = next((n for n in range(number, earliest - 1, -1) if name in self._run.scene(n).images), number)
        for each in sorted({first, number}):
            moment = Moment.after(moment, self._run.scene(each))
        return self._painter.packet(moment, number, self._seconds[number], camera)

    def state(self, packet: Packet | None) -> dict[str, Any]:
        return self._state | {"good_for": 3.0}
