"""A turn at a junction. The map says roughly where the branch is, and views along the road find it by confidence."""

from __future__ import annotations

import cmath
import math

import numpy as np

from ...planar import Places
from ..advice import Turn
from .lane import Lane
from .lookout import SURE, Sighting, best_of
from .paths import Spot
from .situation import Plan, Situation
from .style import Vehicle, sign_of
from .traffic import in_the_way

_SEARCH = np.arange(-4, 5) / 2  # lane widths along the road from where the map has the branch
_INTO_BRANCH = 0.5  # lane widths from the road's middle to the nearest view, whose retina starts further on
_SIGHT = 2.2  # lookaheads from the junction at which the search begins
_RADIUS = 1.35  # of the vehicle's tightest
_AGREED = 0.12  # lane widths
_CONFIRMED = 3  # frames in which the branch's views agree
_GIVEN_UP = 5  # frames in a row without it
_CROSSING_S = 4.0


class Turning:
    def __init__(self, turn: Turn, vehicle: Vehicle) -> None:
        self.place, self._facing = complex(turn.x, turn.y), cmath.rect(1, turn.heading)
        self.branch: Lane | None = None
        self.done, self.entered = False, False
        self._radius = _RADIUS * vehicle.turning_radius
        self._sure, self._missed = 0, 0

    @staticmethod
    def is_due(turn: Turn, now: Situation) -> bool:
        near = now.vehicle.stopping_distance(now.vehicle.style.speed) + _SIGHT * now.lane.lookahead
        return turn.distance < near

    def plan(self, now: Situation) -> Plan:
        lane, vehicle, views = now.lane, now.vehicle, list[Sighting]()
        if not self.entered:
            views, sightings = now.survey(lane)
            now.learn(each for each in sightings if each.trust >= SURE)
        to_junction, angle = self._junction(lane)
        if self.branch:
            views += self._follow_branch(now, self.branch)
        elif to_junction < _SIGHT * lane.lookahead:
            self._search(now, to_junction)
        to_junction, angle = self._junction(lane)
        side, reach = "left" if angle > 0 else "right", math.tan(min(abs(angle), 2.6) / 2)
        to_bend, bend_speed = to_junction - self._radius * reach, vehicle.speed_in_bend(1.5 / self._radius)
        ahead = best_of(views)  # near a junction the road looks like none that was taught, or ends
        straight_on, waiting = lane.places(now.stations), vehicle.speed_to_stop_in(to_bend)
        speed = math.hypot(bend_speed, vehicle.speed_to_stop_in(to_bend - vehicle.length))
        if not self.branch or self._sure < _CONFIRMED:
            # The junction may be nearer than the map says, and the road may end there.
            short = max(self._radius * reach, vehicle.length + vehicle.lane_width) + vehicle.lane_width / 2
            waiting = vehicle.speed_to_stop_in(to_junction - short)
            reason = f"the {side} branch {'is not found' if to_junction < _SIGHT * lane.lookahead else 'is ahead'}"
            return Plan(straight_on, ahead, "approaching", reason, min(speed, waiting))
        if not self.entered:
            if to_junction < vehicle.turning_radius * reach:
                return Plan(straight_on, ahead, "approaching", f"it is too late to turn {side}", 0.0)
            beside = math.copysign(vehicle.lane_width, angle)
            other = in_the_way(now.movers, beside, vehicle.lane_width, vehicle.footprint, now.speed, _CROSSING_S)
            if other is not None:
                reason = f"object {other} is in the way on the {side}"
                return Plan(straight_on, ahead, "approaching", reason, min(speed, waiting))
            self._radius = min(self._radius, to_junction / reach)
            self.entered = to_bend < vehicle.length / 2
        along, left = self.branch.locate(now.here.place)
        to_turn = abs(cmath.phase(now.here.facing / self.branch.spot(float(along)).facing))
        self.done = self.entered and to_turn < 0.1 and abs(float(left)) < vehicle.lane_width / 8
        speed = math.inf if self.entered and to_turn < abs(angle) / 3 else speed
        guide = self._guide(now, self.branch, to_junction, angle, self._radius * reach)
        return Plan(guide, ahead, "turning", f"to the {side}", speed, by_memory=self.entered)

    def _junction(self, lane: Lane) -> tuple[float, float]:
        """How far along the lane the branch leaves it, and at what angle."""
        if self.branch is None:
            along = float(lane.locate(self.place)[0])
            return along, cmath.phase(self._facing / lane.spot(along).facing)
        along = float(lane.locate(self.branch.origin.place)[0])
        for _ in range(3):
            spot = lane.spot(along)
            turn = self.branch.origin.facing / spot.facing
            along += self.branch.origin.sees(spot.place).imag / math.copysign(max(abs(turn.imag), 0.2), turn.imag)
        return along, cmath.phase(turn)

    def _search(self, now: Situation, to_junction: float) -> None:
        width = now.vehicle.lane_width
        mouths = [Spot(place, self._facing) for place in now.lane.places(to_junction + width * _SEARCH).tolist()]
        best = max(now.look([mouth.moved(_INTO_BRANCH * width) for mouth in mouths]), key=lambda each: each.trust)
        if best.trust >= SURE:
            origin = Spot(best.place, self._facing).moved(-now.lane.lookahead - _INTO_BRANCH * width)
            self.branch, self._sure, self._missed = Lane(origin, now.lane.lookahead), 0, 0

    def _follow_branch(self, now: Situation, branch: Lane) -> list[Sighting]:
        width = now.vehicle.lane_width
        start = max(_INTO_BRANCH * width, float(branch.locate(now.here.place)[0]) if self.entered else 0.0)
        views = now.survey(branch, start)[0]
        borne_out = [view for view in views if now.bears_out(view, branch, 0.0)]
        branch.learn(borne_out, bends=False)
        if self.entered:
            return views
        # A view is confident from well off a lane's middle, so the branch counts only once its views agree with it.
        agreed = sum(now.bears_out(view, branch, 0.0, _AGREED) for view in views) >= 2
        # From then on only a sure view counts against it: near a sharp turn, the views leave the picture.
        against = self._sure < _CONFIRMED or (views[0].trust >= SURE and not borne_out)
        self._sure, self._missed = self._sure + agreed, 0 if agreed else self._missed + against
        kept = sign_of(now.vehicle.style.keeps) * width
        if self._missed >= _GIVEN_UP:
            self.branch = None
        elif agreed and now.bears_out(now.look([branch.spot(start, kept)])[0], branch, kept, _AGREED):
            branch.shift(kept)
        return views

    def _guide(self, now: Situation, branch: Lane, to_junction: float, angle: float, tangent: float) -> Places:
        """The lane, an arc, and the branch."""
        corner, step = now.lane.spot(to_junction), now.vehicle.length / 8
        radius = math.copysign(self._radius, angle)
        centre = corner.moved(-tangent, radius).place
        arc = centre - 1j * radius * corner.facing * np.exp(1j * np.linspace(0, angle, 24))
        before = now.lane.places(np.arange(min(0, to_junction - tangent - step), to_junction - tangent, step))
        return np.concatenate([before, arc, branch.places(branch.locate(arc[-1])[0] + step + now.stations)])
