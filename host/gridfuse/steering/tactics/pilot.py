"""One pilot for lane keeping, lane changes, avoidance, stopping and turns."""

from __future__ import annotations

import cmath
import math
from collections.abc import Mapping
from typing import NamedTuple

from gridfuse_codegen.rig import Rig
from gridfuse_codegen.steering_network import SteeringNetwork

from ...ego_motion import Odometer
from ...results import Alert, Scene
from ..advice import NO_ADVICE, Advice
from ..annotated_map import AnnotatedMap
from ..arbitration import SHARE_OF_USUAL, Arbiter
from ..views import pursue
from .lane import Lane
from .lane_change import LaneChange
from .lookout import Images, Lookout, Sighting
from .paths import Path, Spot
from .situation import Plan, Situation
from .style import Side, Style, Vehicle, sign_of
from .traffic import first_crossing
from .turn import Turning

_BLOCKED_S = 0.25  # before it is taken for an obstacle, and not for a few lost beams
_WORTH_PASSING = 0.7  # of the wanted speed
_OTHER_SIDE: dict[Side, Side] = {"left": "right", "right": "left"}
_ASKEW = math.radians(10)
_LOST = 4  # lookaheads from the lane, as after a jump of the poses
_LONGEST_GAP_S = 1.0


class Intent(NamedTuple):
    curvature: float
    """In 1/m, positive to the left. It is to be steered while stopping, too."""
    confidence: float
    speed: float
    """Wanted, in m/s; 0 asks for a stop."""
    state: str
    """following, waiting, changing, aborting, passing, approaching, turning or stopping."""
    reason: str
    network: str | None

    @property
    def stop(self) -> bool:
        return self.speed == 0

    def record(self) -> dict[str, str | float | bool | None]:
        return self._asdict() | {"stop": self.stop}


class Pilot:
    """Give it each of a `Tracker`'s scenes in turn. `notes` are in the frame of the scenes' poses."""

    def __init__(
        self, networks: Mapping[str, SteeringNetwork], rig: Rig, style: Style, notes: AnnotatedMap | None = None
    ) -> None:
        self._arbiter = Arbiter({name: network.usual_confidence for name, network in networks.items()})
        if notes:
            notes.check_networks(networks)
        self._vehicle, self._notes, self._lookout = Vehicle(style, rig.footprint), notes, Lookout(networks)
        self._lookahead = max(network.lookahead for network in networks.values())
        self._last = Intent(0.0, 0.0, 0.0, "stopping", "", None)
        self._time, self._odometer = -math.inf, Odometer(0.0, 0.0, 0.0)
        self._lane: Lane | None = None
        self._manoeuvre: LaneChange | Turning | None = None
        self._asked: Side | None = None
        self._advised: str | None = None
        self._chosen: str | None = None
        self._way_back: list[Side] = []
        self._turned_at: complex | None = None
        self._blocked_for = self._askew_for = 0.0

    def change_lane(self, side: Side | None) -> None:
        """It changes as soon as that lane is recognised and clear. None withdraws a wish that is still waiting."""
        if side is not None:
            sign_of(side)
        self._asked = side

    def step(self, scene: Scene, images: Images = None) -> Intent:
        """`images` is the scene's picture or laser image, or several by source. Grid networks need none."""
        if scene.stale or scene.risk is None or scene.absent or scene.time == self._time:
            return self._without_scene(scene)
        now = self._situation(scene, images)
        advice = NO_ADVICE
        if self._notes:
            advice = self._notes.advice(now.here.place.real, now.here.place.imag, cmath.phase(now.here.facing))
        plan = self._plan(now, advice)
        decision = self._arbiter.decide(plan.ahead.answers, scene.time, advice)
        self._chosen, network = decision.network, decision.network and plan.ahead.network
        confidence = plan.ahead.answers[network].confidence if network else decision.confidence
        allowed = advice.speed if plan.by_memory else decision.speed
        if not (network or decision.stop or self._manoeuvre):  # the map steers
            now.lane = self._lane = Lane(now.here, self._lookahead, decision.curvature)
            plan = plan._replace(guide=now.lane.places(now.stations), reason=decision.reason)
        path = now.path(plan.guide, plan.look_ahead)
        limits = [
            (min(plan.speed, self._vehicle.style.speed), ""),
            (allowed, "the map limits the speed" if allowed else decision.reason),
        ]
        speed, reason = min(limits + self._limits(now, path), key=lambda limit: limit[0])
        reason = "; ".join(filter(None, (reason, plan.reason)))
        self._last = Intent(path.curvature, confidence, speed, plan.state if speed else "stopping", reason, network)
        return self._last

    def _without_scene(self, scene: Scene) -> Intent:
        """Brake parallel to the lane as it is remembered, or in a turn with the wheel held."""
        curvature = self._last.curvature
        if self._lane and not isinstance(self._manoeuvre, Turning):
            now = Situation(scene, self._vehicle, self._lookout, self._lane, self._odometer.motion[0], 0, 0, None)
            along, left = self._lane.locate(now.here.place)
            curvature = now.path(self._lane.places(along + now.stations, left if self._manoeuvre else 0)).curvature
        return Intent(curvature, 0.0, 0.0, "stopping", "the scene is stale or incomplete", None)

    def _situation(self, scene: Scene, images: Images) -> Situation:
        self._lookout.show(scene, images)
        here, elapsed, self._time = Spot.of(scene.pose), scene.time - self._time, scene.time
        if 0 < elapsed <= _LONGEST_GAP_S:
            self._odometer = self._odometer.moved_to(scene.pose, elapsed)
        else:
            self._odometer, elapsed = Odometer.at(scene.pose), 0.0
        speed = max(self._odometer.motion[0], 0.0)
        if self._lane is None or abs(self._lane.origin.place - here.place) > _LOST * self._lookahead:
            self._lane, self._manoeuvre = Lane(here, self._lookahead), None
            self._way_back.clear()
        if not isinstance(self._manoeuvre, Turning) or not self._manoeuvre.entered:
            self._lane.start_at(here.place)
        moved = speed * elapsed
        return Situation(scene, self._vehicle, self._lookout, self._lane, speed, moved, elapsed, self._chosen)

    def _plan(self, now: Situation, advice: Advice) -> Plan:
        if advice.lane_change != self._advised:
            self._advised = self._asked = advice.lane_change
        turn = advice.turn
        if isinstance(self._manoeuvre, Turning) and not (turn or self._manoeuvre.entered):
            self._manoeuvre = None
        if turn and not self._manoeuvre and complex(turn.x, turn.y) != self._turned_at and Turning.is_due(turn, now):
            self._manoeuvre = Turning(turn, self._vehicle)
        if not (manoeuvre := self._manoeuvre):
            return self._follow(now)
        plan = manoeuvre.plan(now)
        if manoeuvre.done:
            self._finish(manoeuvre)
        return plan

    def _finish(self, manoeuvre: LaneChange | Turning) -> None:
        self._manoeuvre, self._blocked_for, self._askew_for = None, 0.0, self._lookahead
        if isinstance(manoeuvre, Turning):
            self._lane, self._turned_at, self._way_back = manoeuvre.branch, manoeuvre.place, []
        elif manoeuvre.aborted:
            return
        elif self._way_back[-1:] == [manoeuvre.side]:
            self._way_back.pop()
        elif manoeuvre.passing:
            self._way_back.append(_OTHER_SIDE[manoeuvre.side])
        if self._asked and isinstance(manoeuvre, LaneChange) and manoeuvre.side == self._asked:
            self._asked, self._way_back = None, []

    def _follow(self, now: Situation) -> Plan:
        vehicle, ahead = self._vehicle, self._learn_lane(now)
        look_ahead = self._lookahead if self._askew_for <= 0 else None
        guide, free = now.roomiest(0.0, look_ahead)
        self._blocked_for = self._blocked_for + now.elapsed if free < vehicle.horizon and self._in_a_jam(now) else 0.0

        wishes: list[tuple[Side, bool, float]] = []
        if self._asked:
            wishes.append((self._asked, False, vehicle.stopping_distance(now.speed) / 2 + vehicle.gap))
        if self._way_back:
            wishes.append((self._way_back[-1], False, vehicle.horizon))
        if self._blocked_for > _BLOCKED_S:
            wishes += [(side, True, min(free + vehicle.length, vehicle.horizon)) for side in vehicle.style.passes]
        objections = []
        for side, passing, needs in wishes:
            change = LaneChange(side, vehicle.lane_width, passing)
            objections.append(change.objection(now, needs))
            if not objections[-1]:
                self._manoeuvre = change
                return Plan(guide, ahead, "changing", f"to the {side}", look_ahead=look_ahead)
        state = "waiting" if self._asked else "passing" if self._way_back else "following"
        return Plan(guide, ahead, state, objections[0] if objections else "", look_ahead=look_ahead)

    def _learn_lane(self, now: Situation) -> Sighting:
        """From the real view, but just after a manoeuvre, when the vehicle is still askew, from one in the lane."""
        self._askew_for -= now.moved
        settled = self._askew_for <= 0
        (ahead, *_), sightings = now.survey(now.lane, nearest=now.here if settled else None)
        seen, turned = now.lane.origin.sees(now.here.place), cmath.phase(now.here.facing / now.lane.origin.facing)
        if settled and (abs(seen.imag) > self._vehicle.lane_width / 2 or abs(turned) > _ASKEW):
            # A driver has taken the vehicle elsewhere, as on a recording.
            curvature = pursue(now.here.sees(ahead.place)) if ahead.trust >= SHARE_OF_USUAL else 0.0
            now.lane = self._lane = Lane(now.here, self._lookahead, curvature)
            sightings = [each for each in sightings if each is ahead]
            self._way_back.clear()
        now.learn(sightings)
        return ahead

    def _in_a_jam(self, now: Situation) -> bool:
        """Not behind something that keeps up a fair speed, nor for something that crosses and will be gone."""
        near = [m for m in now.movers if m.place.real > 0 and abs(m.place.imag) < self._vehicle.lane_width / 2]
        return not any(m.velocity.imag or m.velocity.real > _WORTH_PASSING * self._vehicle.style.speed for m in near)

    def _limits(self, now: Situation, path: Path) -> list[tuple[float, str]]:
        vehicle, risk, free = self._vehicle, now.scene.risk, now.free(path)
        limits = [
            (vehicle.speed_in_bend(max(abs(now.lane.curvature), abs(path.curvature))), "the way bends"),
            (vehicle.speed_to_stop_in(free - vehicle.gap), f"the way is seen free for only {free:.1f} m"),
        ]
        if crossing := first_crossing(now.lane, path, max(now.speed, vehicle.crawl), vehicle.footprint, now.movers):
            limits.append((vehicle.speed_to_stop_in(crossing[0] - vehicle.length / 2), f"object {crossing[1]} crosses"))
        if risk and risk.alert:
            allowed = 0.0 if risk.alert == Alert.CRITICAL else max(now.speed, vehicle.crawl)
            limits.append((allowed, f"a collision is {risk.time_to_collision:.1f} s away"))
        return limits
