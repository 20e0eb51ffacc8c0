"""The dual-view lane change: one view stays in the source lane and one in the destination, while the point that is
steered for steps from the one's to the other's."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ...planar import Places
from .lookout import Sighting, best_of
from .situation import Plan, Situation
from .style import Side, sign_of
from .traffic import in_the_way

_CROSSING_S = 2.0  # that the steered point takes from lane to lane
_SETTLING_S, _PASSING_S = 3.0, 10.0  # after that, in which nothing may come near
_CLEAR_BEHIND_S = 1.5
_DOUBT_S = 0.4  # of an unconfident destination, before the change is given up
_PATIENCE = 4  # lengths of a change: on a recording, the driver does not do as the pilot says
_ARRIVED = 0.1  # lane widths from the middle


class LaneChange:
    """`lane` stays the source until the change is done. With `passing`, it is to get round something."""

    def __init__(self, side: Side, lane_width: float, passing: bool = False) -> None:
        self.side, self.passing = side, passing
        self.offset = sign_of(side) * lane_width
        """Of the destination, as measured."""
        self.share, self.aborted, self.done = 0.0, "", False
        self._doubted = self._length = self._travelled = 0.0

    def objection(self, now: Situation, needs: float) -> str:
        """Why it cannot begin, if so. The destination must be free for `needs` metres."""
        vehicle = now.vehicle
        if not now.bears_out(now.look([now.lane.spot(0, self.offset)])[0], now.lane, self.offset):
            return f"no lane is recognised on the {self.side}"
        if traffic := self._traffic(now):
            return traffic
        behind = max(2 * vehicle.length, _CLEAR_BEHIND_S * now.speed)
        beside = now.free_beside(self.offset, -behind, vehicle.length)
        if not beside or self._guide(now, 1)[1] < needs:
            return f"the {self.side} lane is not seen free"
        return ""

    def plan(self, now: Situation) -> Plan:
        lane = now.lane
        self._length = self._length or self._length_now(now)
        lefts = 0.0, self.offset, 0.0 if self.aborted else self.offset
        views = now.look([lane.spot(along, left) for along, left in zip((0, 0, lane.lookahead), lefts, strict=True)])
        across = float(lane.locate(now.here.place)[1]) / self.offset
        self._learn(now, views, lefts)
        if not self.aborted and across < 0.5:  # past the line, going back is the greater risk
            lost = f"the {self.side} lane is no longer recognised" if self._doubted > _DOUBT_S else ""
            self.aborted = lost or self._traffic(now)
        elif self.aborted and now.stands and not self.objection(now, now.vehicle.gap + now.vehicle.length):
            self.aborted, self._travelled = "", 0.0  # the way back is blocked, and the way on is clear again
        self._travelled += now.moved
        direction = -1 if self.aborted else 1
        self.share = min(max(self.share + direction * now.moved / self._length, 0), 1)
        guide = self._guide(now, direction)[0]
        self.done = self.share == 0 and across < _ARRIVED if self.aborted else self.share == 1 and across > 1 - _ARRIVED
        if self._travelled > _PATIENCE * self._length:
            self.aborted, self.done = "the vehicle does not follow", True
        speed = self._length / _CROSSING_S  # any faster, and the steering falls behind
        if self.aborted:
            return Plan(guide, best_of(views), "aborting", self.aborted, speed)
        if self.done:
            lane.shift(self.offset)
        return Plan(guide, best_of(views), "changing", f"to the {self.side}", speed)

    def _learn(self, now: Situation, views: Sequence[Sighting], lefts: Sequence[float]) -> None:
        """The views are in the source, in the destination, and further along the lane that it makes for."""
        lane = now.lane
        borne_out = [now.bears_out(view, lane, left) for view, left in zip(views, lefts, strict=True)]
        self._doubted = 0.0 if any(borne_out[1:]) else self._doubted + now.elapsed
        if all(borne_out[:2]):
            apart = float(np.diff(lane.locate([view.place for view in views[:2]])[1])[0])
            self.offset += 0.2 * min(views[0].weight, views[1].weight) * (apart - self.offset)
        found = itertools.compress(zip(views, lefts, strict=True), borne_out)
        now.learn(view._replace(place=lane.across(view.place, -left)) for view, left in found)

    def _traffic(self, now: Situation) -> str:
        seconds = (1 - self.share) * _CROSSING_S + (_PASSING_S if self.passing else _SETTLING_S)
        vehicle = now.vehicle
        found = in_the_way(now.movers, self.offset, vehicle.lane_width, vehicle.footprint, now.speed, seconds)
        return "" if found is None else f"object {found} is in the way in the {self.side} lane"

    def _length_now(self, now: Situation) -> float:
        return _CROSSING_S * max(now.speed, now.vehicle.crawl)

    def _guide(self, now: Situation, direction: int) -> tuple[Places, float]:
        """`share` holds at the point that is steered for now."""
        length = self._length or self._length_now(now)
        later = np.maximum(now.stations - now.vehicle.look_ahead(now.speed), 0) / length
        return now.roomiest(self.offset * np.clip(self.share + direction * later, 0, 1))
