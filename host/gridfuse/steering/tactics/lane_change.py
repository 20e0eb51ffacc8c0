"""The dual-view lane change: one view stays in the source lane and one in the destination, while the point that is
steered for steps from the one's to the other's."""

from __future__ import annotations

import numpy as np

from .lookout import Sighting
from .paths import Places
from .situation import Plan, Situation
from .style import Side, sign_of
from .traffic import in_the_way

_CROSSING_S = 2.0  # that the steered point takes from lane to lane
_SETTLING_S, _PASSING_S = 3.0, 10.0  # after that, in which nothing may come near
_CLEAR_BEHIND_S = 1.5
_DOUBT_S = 0.4  # of an unconfident destination, before the change is given up
_ARRIVED = 0.1  # lane widths from the middle


class LaneChange:
    """`lane` stays the source until the change is done. With `passing`, it is to get round something."""

    def __init__(self, side: Side, lane_width: float, passing: bool = False) -> None:
        self.side, self.passing = side, passing
        self.offset = sign_of(side) * lane_width
        """Of the destination, as measured."""
        self.share, self.aborted, self.done = 0.0, "", False
        self._doubted = 0.0

    def objection(self, now: Situation, needs: float) -> str:
        """Why it cannot begin, if so. The destination must be free for `needs` metres."""
        vehicle = now.vehicle
        if not now.bears_out(now.look([now.lane.spot(0, self.offset)])[0], now.lane, self.offset):
            return f"no lane is recognised on the {self.side}"
        if traffic := self._traffic(now):
            return traffic
        behind = max(2 * vehicle.length, _CLEAR_BEHIND_S * now.speed)
        beside = now.free_beside(self.offset, -behind, vehicle.length)
        if not beside or now.free(now.path(self._guide(now, 1))) < needs:
            return f"the {self.side} lane is not seen free"
        return ""

    def plan(self, now: Situation) -> Plan:
        lane = now.lane
        source, destination = now.look([lane.spot(0), lane.spot(0, self.offset)])
        across = float(lane.locate(now.here.place)[1]) / self.offset
        self._learn(now, source, destination)
        if not self.aborted and across < 0.5:  # past the line, going back is the greater risk
            lost = f"the {self.side} lane is no longer recognised" if self._doubted > _DOUBT_S else ""
            self.aborted = lost or self._traffic(now)
        direction = -1 if self.aborted else 1
        self.share = min(max(self.share + direction * now.moved / self._length(now), 0), 1)
        guide = self._guide(now, direction)
        goal = 0 if self.aborted else 1
        self.done = self.share == goal and abs(across - goal) < _ARRIVED
        if self.aborted:
            return Plan(guide, source, "aborting", self.aborted)
        if self.done:
            lane.shift(self.offset)
        return Plan(guide, source if self._doubted else destination, "changing", f"to the {self.side}")

    def _learn(self, now: Situation, source: Sighting, destination: Sighting) -> None:
        lane, found = now.lane, []
        in_source, in_destination = now.bears_out(source, lane, 0), now.bears_out(destination, lane, self.offset)
        self._doubted = 0.0 if in_destination else self._doubted + now.elapsed
        if in_source and in_destination:
            apart = float(np.diff(lane.locate([source.place, destination.place])[1])[0])
            self.offset += 0.2 * (apart - self.offset)
        left = 0.0 if self.aborted else self.offset
        further = now.look([lane.spot(lane.lookahead, left)])[0]
        for sighting, at in ((source, 0.0), (destination, self.offset), (further, left)):
            if now.bears_out(sighting, lane, at):
                found.append(sighting._replace(place=lane.across(sighting.place, -at)))
        lane.learn(found)

    def _traffic(self, now: Situation) -> str:
        seconds = (1 - self.share) * _CROSSING_S + (_PASSING_S if self.passing else _SETTLING_S)
        vehicle = now.vehicle
        found = in_the_way(now.movers, self.offset, vehicle.lane_width, vehicle.footprint, now.speed, seconds)
        return "" if found is None else f"object {found} is in the way in the {self.side} lane"

    def _length(self, now: Situation) -> float:
        return max(_CROSSING_S * now.speed, now.vehicle.length)

    def _guide(self, now: Situation, direction: int) -> Places:
        """`share` holds at the point that is steered for now."""
        later = np.maximum(now.stations - now.vehicle.look_ahead(now.speed), 0) / self._length(now)
        return now.lane.places(now.stations, self.offset * np.clip(self.share + direction * later, 0, 1))
