"""An annotated map, tied to a recording's world frame as `run --lanes` ties a lane map."""

from __future__ import annotations

import cmath
from pathlib import Path

from ..lanes import LaneMap, open_lane_map
from ..lanes.prediction.placement import Lanes, Placement, check, placed, recorded_origin
from ..readings import Pose
from ..sources.motion import Poses
from .advice import Advice, Turn
from .annotated_map import AnnotatedMap, open_notes


class PlacedNotes(AnnotatedMap):
    """Call `start` with the first pose. `advice` is then in the world's frame."""

    def __init__(self, notes: Path | None, lanes: Lanes | None) -> None:
        lane_map = None
        if lanes:
            lane_map = lanes.map if isinstance(lanes.map, LaneMap) else open_lane_map(str(lanes.map), lanes.overrides)
        super().__init__(open_notes(notes) if notes else (), lane_map, str(notes))
        self._lanes = lanes
        self._placement = Placement(0j, 1 + 0j, "")
        if lanes and self.lane_map:
            check(lanes, self.lane_map)

    def start(self, first: Pose, recording: Path | None, poses: str, notes: list[str]) -> None:
        if self._lanes and self.lane_map:
            origin = recorded_origin(recording, Poses(poses)) if recording else None
            self._placement = placed(self._lanes, self.lane_map, origin, first)
            notes.append(f"the lane map {self._placement.reason}")

    def advice(self, x: float, y: float, yaw: float) -> Advice:
        shift, turn = self._placement.shift, self._placement.turn
        place = shift + turn * complex(x, y)
        advice = super().advice(place.real, place.imag, yaw + cmath.phase(turn))
        if advice.turn is None:
            return advice
        junction, heading = (complex(*advice.turn[:2]) - shift) / turn, advice.turn.heading - cmath.phase(turn)
        return advice._replace(turn=Turn(junction.real, junction.imag, heading, advice.turn.distance))
