"""Corrects a planar scanner's own poses where they drift, as wheel odometry does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gridfuse_codegen.rig import Rig

from ...readings import Frame
from ..transforms import from_rpy
from .outline import STILL, Placement, flat
from .survey import LEVER, Fix, Survey


def drift_corrected(frames: Iterable[Frame], ahead: Iterable[Frame], rig: Rig, notes: list[str]) -> Iterator[Frame]:
    """`ahead` gives the same frames a second time, so that none need be held while a survey leads."""
    survey = Survey(rig)
    fixes = survey.fixes(ahead)
    before, after = None, next(fixes, None)
    note = _Note(notes)
    for number, frame in enumerate(frames):
        if after and number >= after.number:
            before, after = after, next(fixes, None)
        if frame.pose is None or before is None or before.true is None:
            yield frame
            continue
        own = flat(frame.pose)
        true = _between(before, before.true, after, own)
        note.update(number, own.to(true), survey)
        change = true.then(own.to(STILL))
        move = from_rpy((change.shift.real, change.shift.imag, 0.0), yaw=change.yaw)
        others = {name: move @ pose for name, pose in frame.reading_poses.items()}
        yield replace(frame, pose=move @ frame.pose, reading_poses=others)


def _between(before: Fix, start: Placement, after: Fix | None, own: Placement) -> Placement:
    """By the odometry from the last fix, with as much of its error at the next one as it has gone of the way."""
    gone = before.own.to(own)
    if after is None or after.true is None:
        return start.then(gone)
    whole = before.own.to(after.own)
    error, share = start.then(whole).to(after.true), min(gone.size(LEVER) / max(whole.size(LEVER), 1e-9), 1.0)
    return start.then(gone).then(error.times(share))


class _Note:
    """Kept up to date, since a run may stop at any frame."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._place = self._first = -1
        self._metres = self._turn = 0.0

    def update(self, number: int, change: Placement, survey: Survey) -> None:
        if self._place < 0:
            self._place, self._first = len(self._notes), number
            self._notes.append("")
        self._metres, self._turn = max(self._metres, abs(change.shift)), max(self._turn, abs(change.yaw))
        lost = f" {survey.lost} scans fitted nothing, and follow the odometry." if survey.lost else ""
        self._notes[self._place] = (
            f"the recording's poses drift, as wheel odometry does; from frame {self._first} on they are corrected by "
            f"scan matching, by up to {self._metres:.2f} m and {math.degrees(self._turn):.1f}°.{lost} "
            "--poses recorded keeps them as they are"
        )
