"""The networks and RALPH of one run, which answer each moment with one decision."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig
from gridfuse_codegen.steering_network import SteeringNetwork, load_network

from ..ego_motion import heading_of
from . import Steering, overlay
from .advice import NO_ADVICE
from .arbitration import SHARE_OF_USUAL, Arbiter
from .feeds import Feed, Moment
from .feeds.feed import Answer
from .follower import Follower
from .network import Retinas, steer
from .recordings.drive import RATE_HZ
from .sight import Sight

if TYPE_CHECKING:
    from ..lanes.prediction.placement import Lanes
    from .placed_notes import PlacedNotes
    from .ralph import LanePosition, Ralph
    from .tactics import Pilot

RALPH = "ralph"
MAX_NETWORKS = 16
_LENGTHS_PER_S = 2.0
_PILOT_NEEDS = "LIDAR with the tracker, networks whose camera is calibrated, and neither --ralph nor --link"


@dataclass(frozen=True)
class Methods:
    """What steers."""

    networks: Sequence[str | Path] = ()
    """Each is called by its file's name, without the ending."""
    ralph: bool = False
    lane_width: float | None = None
    vehicle_width: float | None = None
    link: str | None = None
    """Has an edge run the one network, in integers."""
    notes: Path | None = None
    lanes: Lanes | None = None
    tactics: bool = True
    """Avoid obstacles and stop for them, where there is LIDAR."""
    speed: float | None = None
    """That the tactical pilot aims for, in m/s."""
    least_trust: float | None = None
    """The share of its usual confidence below which a network may not steer."""

    def tactical(self, networks: dict[str, SteeringNetwork]) -> bool:
        """The pilot looks through many virtual views of each frame, which takes calibrated networks on the host."""
        calibrated = all(network.retina.camera or network.retina.area for network in networks.values())
        return self.tactics and calibrated and not (self.ralph or self.link)

    def load(self) -> dict[str, SteeringNetwork]:
        names = [Path(file).stem for file in self.networks] + [RALPH] * self.ralph
        if not 0 < len(names) <= MAX_NETWORKS:
            raise GridfuseError(f"give --ralph, or 1 to {MAX_NETWORKS} of --network FILE, as `steer train` writes")
        if twice := [name for name in names if names.count(name) > 1]:
            raise GridfuseError(f"two of the methods are called {twice[0]!r}; rename a network's file")
        if self.link and len(self.networks) != 1:
            raise GridfuseError("an edge holds one network; give --link exactly one --network")
        if not self.ralph and (self.lane_width or self.vehicle_width):
            raise GridfuseError("--lane-width and --vehicle-width are for --ralph")
        return {Path(file).stem: load_network(file) for file in self.networks}


class Verdict(NamedTuple):
    decision: Answer
    details: dict[str, Any]


class Crew:
    def __init__(
        self,
        methods: Methods,
        networks: dict[str, SteeringNetwork],
        feed: Feed,
        notes: PlacedNotes | None,
        rig: Rig | None,
        stack: ExitStack,
    ) -> None:
        self._networks, self._feed, self._notes = networks, feed, notes
        self._followers = {name: Follower(network) for name, network in networks.items()}
        self._retinas = {name: follower.retina for name, follower in self._followers.items()}
        usual = {name: network.usual_confidence for name, network in networks.items()} | {RALPH: 1.0}
        self._arbiter = Arbiter(usual, methods.least_trust or SHARE_OF_USUAL)
        self._ralph = _ralph(methods, feed) if methods.ralph else None
        self._lane: LanePosition | None = None
        self._board: Callable[[Retinas], Steering | None] | None = None
        self.link_health: Callable[[], dict[str, int | str]] = dict
        if methods.link:
            from .on_board import BoardSteering, steering_rig

            board = stack.enter_context(BoardSteering(steering_rig(methods.networks[0], rig), methods.link))
            self._board, self.link_health = board.steer, board.health
        self._pilot = _pilot(methods, networks, feed, notes)
        self.tactical = bool(self._pilot)
        self._sight = Sight(feed, sources_of(networks, methods), tracking=self.tactical)
        self._last, self._size = math.nan, (0, 0)
        self.seconds = 0.0
        """From the first moment, on a clock that runs on where the recording's stands still or starts again."""

    def step(self, moment: Moment) -> Verdict:
        if not math.isnan(elapsed := moment.time - self._last):
            self.seconds += elapsed if elapsed > 1e-6 else 1.0 if elapsed < 0 else 1 / RATE_HZ
        self._last = moment.time
        self._sight.turn_to(moment)
        if self._pilot and (scene := self._sight.scene):
            images = {
                retina.layout.source: retina for retina in self._retinas.values() if retina.layout.source != "grid"
            }
            seen = {
                str(source): image for source, each in images.items() if (image := self._sight.image(each)) is not None
            }
            return Verdict(self._pilot.step(scene, seen), {})
        answers = {name: answer for name in self._networks if (answer := self._answer(name))}
        details: dict[str, Any] = {}
        if self._ralph:
            pixels = self._sight.pixels
            self._lane = None if pixels is None else self._ralph.step(pixels, self.seconds)
            answers |= {RALPH: self._lane.steering} if self._lane and self._lane.confident else {}
            details["lane"] = self._lane and self._lane.record()
        advice = NO_ADVICE
        if self._notes and moment.pose is not None:
            advice = self._notes.advice(moment.pose.item(0, 3), moment.pose.item(1, 3), heading_of(moment.pose))
        decision = self._arbiter.decide(answers, self.seconds, advice)
        if not answers and not self._lane:
            decision = decision._replace(reason="no answer: the sensor gave nothing, or the link lost it")
        if len(self._networks) + bool(self._ralph) > 1:
            details["answers"] = {name: answer._asdict() for name, answer in answers.items()}
        return Verdict(decision, details)

    def picture(self, moment: Moment, decision: Answer) -> Image.Image:
        """Of the latest step, through the sensor of the network that steered."""
        name = decision.network or next(iter(self._networks), RALPH)
        retina = self._retinas.get(name)
        shown = self._sight.image(retina) if retina else self._sight.pixels
        self._size = self._size if self._size[0] else overlay.size_for(shown)
        if shown is None:
            return overlay.frame_picture(None, self._size, self.seconds, decision)
        if retina:
            picture = overlay.fitted(shown, self._size)
            overlay.draw_arcs(picture, retina.camera, self._networks[name].lookahead, decision, moment.curvature)
            return overlay.frame_picture(picture, self._size, self.seconds, decision, retina.look(shown))
        from .ralph import overlay as lane_overlay

        lane = self._lane
        assert self._ralph and lane
        drawn = np.asarray(lane_overlay(shown, self._ralph, lane))
        drawn = drawn[: drawn.shape[1] * shown.shape[0] // shown.shape[1]]  # its text would be too small to read
        remark = f"offset {lane.offset or 0:+.2f} m" + (f", LEAVING to the {lane.warning}" if lane.warning else "")
        return overlay.frame_picture(
            overlay.fitted(drawn, self._size), self._size, self.seconds, decision, None, remark
        )

    def _answer(self, name: str) -> Steering | None:
        retina = self._retinas[name]
        if (image := self._sight.image(retina)) is None:
            return None
        try:
            seen = retina.look(image)
        except GridfuseError as error:
            raise GridfuseError(f"{self._feed.name}: does not suit the network {name}: {error}") from None
        answer = self._board(seen) if self._board else steer(self._networks[name], seen)
        return answer and self._followers[name].smoothed(answer, self.seconds)


def sources_of(networks: dict[str, SteeringNetwork], methods: Methods) -> set[str]:
    return {network.retina.source for network in networks.values()} | ({"camera"} if methods.ralph else set())


def _pilot(
    methods: Methods, networks: dict[str, SteeringNetwork], feed: Feed, notes: PlacedNotes | None
) -> Pilot | None:
    rig = None if feed.simulated else feed.rig
    if not (rig and methods.tactical(networks) and rig.tracker.enabled is not False):
        if methods.speed:
            raise GridfuseError(f"--speed is for the tactical pilot, which needs {_PILOT_NEEDS}")
        if rig and methods.tactics:
            feed.notes.append(f"obstacles are not looked for: that needs {_PILOT_NEEDS}")
        return None
    if methods.least_trust:
        raise GridfuseError("the tactical pilot keeps its own bars of confidence; add --no-tactics to --least-trust")
    from .tactics import Pilot, Style

    speed = methods.speed or _LENGTHS_PER_S * (rig.footprint[1] - rig.footprint[0])
    feed.notes.append(f"the tactical pilot aims for {speed:.3g} m/s (--speed); --no-tactics only follows the road")
    return Pilot(networks, rig, Style(speed), notes)


def _ralph(methods: Methods, feed: Feed) -> Ralph:
    from .ralph import Ralph, guess_camera
    from .ralph.road_view import LANE_WIDTH

    width, camera = methods.lane_width or LANE_WIDTH, feed.camera
    if camera is None:
        with closing(feed.moments()) as moments:
            images = [moment.image for moment in islice(moments, 0, 60 if feed.live else 400, 5) if moment.image]
        try:
            camera = guess_camera(images, width)
        except GridfuseError as error:
            raise GridfuseError(f"{feed.name}: {error}") from None
        feed.notes.append(f"the camera's place is estimated from the pictures, for a lane of {width:g} m (--rig)")
    return Ralph(camera, width, methods.vehicle_width)
