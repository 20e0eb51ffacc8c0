"""From one picture after another to the vehicle's place in its lane."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ...readings import Pixels
from .. import Steering
from ..views import pursue
from . import kernels
from .departure import Drift, Side
from .kernels import Values
from .nearby import NearFit
from .road_view import LANE, LANE_WIDTH, RoadView, Shape, check_width
from .template import MATCHES, Template

_CLEAR, _VERY_CLEAR = 0.2, 0.5
_FOLLOWS_S, _PROVEN_S, _SHORTEST_STEP_S, _LONGEST_STEP_S = 0.5, 0.14, 0.001, 0.2
_REACH = round(LANE / 6)
_AIM = -0.3  # the `along` that it steers for
_SETTLES_S, _BRIDGES_S, _SUPPORTED, _OVER = 1.0, 2.0, 0.5, 0.55


@dataclass(frozen=True)
class LanePosition:
    """Where RALPH is not confident, the steering is (0, 0) and the rest None.

    The offset, and what follows from it, is also None where only the lane ahead is clear.
    """

    steering: Steering
    offset: float | None = None
    """Metres from the lane's middle to the vehicle's, abreast of the camera, positive to the left."""
    heading: float | None = None
    """Radians by which the vehicle points to the left of the lane."""
    road_curvature: float | None = None
    lane_width: float | None = None
    time_to_crossing: float | None = None
    """Seconds until a wheel is on a line, up to 10. None until the sideways speed is known."""
    warning: Side | None = None
    shape: Shape | None = None

    @property
    def confident(self) -> bool:
        return self.shape is not None

    def record(self) -> dict[str, float | str | None]:
        names = "confident", "offset", "heading", "road_curvature", "lane_width", "time_to_crossing", "warning"
        return {name: getattr(self, name) for name in names}


class _Lane(NamedTuple):
    template: Template
    shape: Shape
    """Of its middle."""
    fit: float


class Ralph:
    """`lane_width` need only be roughly right: it sets the scale. `vehicle_width` is half of it unless given."""

    def __init__(self, camera: Camera, lane_width: float = LANE_WIDTH, vehicle_width: float | None = None) -> None:
        self.camera, self.lane_width = camera, lane_width
        self.vehicle_width = lane_width / 2 if vehicle_width is None else vehicle_width
        check_width("lane's width", lane_width)
        if not 0 <= self.vehicle_width < lane_width:
            raise GridfuseError(f"a vehicle {self.vehicle_width:g} m wide does not fit a lane of {lane_width:g} m")
        self.view = RoadView(camera, camera.size, lane_width)
        self._near = NearFit(self.view)
        self._lane: _Lane | None = None
        self._candidate: _Lane | None = None
        self._time = self._previous_time = self._seen = self._candidate_since = -math.inf
        self._drift: Drift | None = None

    def step(self, pixels: Pixels, time: float) -> LanePosition:
        """`pixels` are red, green and blue, at the camera's size or a plain scale of it. `time` is in seconds."""
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise GridfuseError(f"a picture is height × width × 3 bytes, not {pixels.shape} of {pixels.dtype}")
        if not math.isfinite(time) or time < self._time:
            raise GridfuseError(f"the picture at {time} s does not come after the one at {self._time} s")
        if (size := (pixels.shape[1], pixels.shape[0])) != self.view.size:
            self.view = RoadView(self.camera, size, self.lane_width)
            self._near = NearFit(self.view)
        elapsed = min(max(time - self._time, _SHORTEST_STEP_S), _LONGEST_STEP_S)
        self._previous_time, self._time = self._time, time
        if time - self._seen > _FOLLOWS_S:
            self._lane = None
        edges = self.view.sample(pixels)
        found = (self._lane and self._follow(self._lane, edges, elapsed)) or self._search(edges, elapsed)
        if found is None:
            return LanePosition(Steering(0.0, 0.0))
        self._lane = self._next_lane(found, edges) or found
        self._candidate, self._seen = None, time
        return self._position(self._lane, edges)

    def _follow(self, last: _Lane, edges: Values, elapsed: float) -> _Lane | None:
        template, shape = last.template, self.view.straighten(edges, last.shape)
        rows = self.view.unbend(edges, shape)
        # Faint stripes are a lane only while they have a lane's two edges. Paving has stripes too.
        if kernels.clarity(rows) < (_CLEAR if template.like_a_lane else _VERY_CLEAR):
            return None
        left, fit = template.find(rows, _REACH)
        if fit < MATCHES:
            return None
        template.adapt(self.view.unbend(edges, shape.moved(left)), self.view.far, elapsed)
        return _Lane(template, shape.moved(left), fit)

    def _search(self, edges: Values, elapsed: float) -> _Lane | None:
        """Looks for a lane between two edges, and trusts it once it has lasted for a few pictures."""
        self._candidate = self._candidate and self._follow(self._candidate, edges, elapsed)
        if self._candidate:
            return self._candidate if self._time - self._candidate_since >= _PROVEN_S else None
        self._candidate, self._candidate_since = self._new_lane(edges, self.view.straighten(edges, None)), self._time
        return None

    def _new_lane(self, edges: Values, shape: Shape, fit: float = 0.0) -> _Lane | None:
        rows = self.view.unbend(edges, shape)
        if kernels.clarity(rows) >= _CLEAR and (found := Template.of_lane(rows, self._offset(shape) / self.view.cell)):
            return _Lane(found[0], shape.moved(found[1]), fit)
        return None

    def _next_lane(self, lane: _Lane, edges: Values) -> _Lane | None:
        """Once the vehicle's middle is over a line, the lane beyond it takes over, if there is one."""
        offset, width = self._offset(lane.shape) / self.view.cell, lane.template.width
        if abs(offset) < _OVER * width:
            return None
        beyond = self._new_lane(edges, lane.shape.moved(math.copysign(width, offset)), lane.fit)
        if beyond and self._drift:
            self._drift.offset += self._offset(beyond.shape) - self._offset(lane.shape)
        return beyond

    def _offset(self, lane: Shape) -> float:
        return -self.view.place(lane, self.view.camera).imag

    def _position(self, found: _Lane, edges: Values) -> LanePosition:
        template, lane, fit = found
        view, width = self.view, template.width * self.view.cell
        steering = Steering(pursue(view.place(lane, _AIM)), min(fit, 1.0))
        ahead = LanePosition(steering, road_curvature=view.curvature(lane), lane_width=width, shape=lane)
        near = self._near.fit(view.unbend(edges, lane), lane, template.profile)
        heading = -math.atan(view.slope(near.shape, view.camera))
        offset, variance = self._offset(near.shape) * math.cos(heading), near.variance * view.cell**2
        drift = self._drift if self._drift and self._time - self._drift.time <= _BRIDGES_S else None
        interrupted = drift is not None and drift.time < self._previous_time
        if drift and template.age < _SETTLES_S and (interrupted or drift.jumps(self._time, offset)):
            # Where one road gives way to another, edges run askew, and the lane ahead says little of the one here.
            if near.support < _SUPPORTED:
                return ahead
            drift = None if interrupted else drift
        if drift:
            drift.update(self._time, offset, variance)
        self._drift = drift = drift or Drift(self._time, offset, variance, self.lane_width)
        crossing, warning = drift.crossing((width - self.vehicle_width) / 2)
        return replace(ahead, offset=drift.offset, heading=heading, time_to_crossing=crossing, warning=warning)
