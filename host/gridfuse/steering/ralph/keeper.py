"""From one picture after another to the vehicle's place in its lane."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ...readings import Pixels
from .. import Steering
from ..views import pursue
from . import kernels
from .departure import Departure, Side
from .kernels import Values
from .road_view import LANE, LANE_WIDTH, RoadView, Shape, check_width
from .template import MATCHES, Template, lane_around, shifted

_CLEAR = 0.2
_FOLLOWS_S, _PROVEN_S = 0.5, 0.15
_NEAR_REACH, _WIDE_REACH = round(LANE / 6), round(LANE * 0.6)
_AIM = -0.3


@dataclass(frozen=True)
class LanePosition:
    """All of it is from one picture. Where RALPH is not confident, the steering is (0, 0) and the rest None."""

    steering: Steering
    offset: float | None = None
    """Metres from the lane's middle to the vehicle's origin, positive to the left."""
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
        return self.offset is not None

    def record(self) -> dict[str, float | str | None]:
        names = "confident", "offset", "heading", "road_curvature", "lane_width", "time_to_crossing", "warning"
        return {name: getattr(self, name) for name in names}


class Ralph:
    """`lane_width` need only be roughly right: it sets the scale. `vehicle_width` is half of it unless given."""

    def __init__(self, camera: Camera, lane_width: float = LANE_WIDTH, vehicle_width: float | None = None) -> None:
        self.camera, self.lane_width = camera, lane_width
        self.vehicle_width = lane_width / 2 if vehicle_width is None else vehicle_width
        check_width("lane's width", lane_width)
        if not 0 <= self.vehicle_width < lane_width:
            raise GridfuseError(f"a vehicle {self.vehicle_width:g} m wide does not fit a lane of {lane_width:g} m")
        self.view = RoadView(camera, camera.size, lane_width)
        self.template: Template | None = None
        self._candidate: tuple[Template, Shape] | None = None
        self._lane: Shape | None = None
        self._time = self._seen = -math.inf
        self._departure = Departure()

    def step(self, pixels: Pixels, time: float) -> LanePosition:
        """`pixels` are red, green and blue, at the camera's size or a plain scale of it. `time` is in seconds."""
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise GridfuseError(f"a picture is height × width × 3 bytes, not {pixels.shape} of {pixels.dtype}")
        if not self._time < time < math.inf:
            raise GridfuseError(f"the picture at {time} s does not come after the one at {self._time} s")
        if (size := (pixels.shape[1], pixels.shape[0])) != self.view.size:
            self.view = RoadView(self.camera, size, self.lane_width)
        elapsed, self._time = min(time - self._time, _FOLLOWS_S), time
        if time - self._seen > _FOLLOWS_S:
            self._lane = None
            self._departure.forget()
        edges = self.view.sample(pixels)
        found = self._follow(self.template, edges, self._lane, elapsed) if self.template and self._lane else None
        found = found or self._search(edges, elapsed)
        if found is None:
            return LanePosition(Steering(0.0, 0.0))
        self._candidate, self._lane, self._seen = None, found[0], time
        return self._position(self._lane_of_the_vehicle(edges, found[0]), found[1])

    def _follow(
        self, template: Template, edges: Values, last: Shape, elapsed: float, reach: int = _NEAR_REACH
    ) -> tuple[Shape, float] | None:
        """The lane's middle, and how well the road matches the template."""
        shape = self.view.straighten(edges, last)
        if kernels.clarity(edges, self.view.along, *shape) < _CLEAR:
            return None
        left, fit = template.find(self.view.profile(edges, shape), reach)
        if fit < MATCHES:
            return None
        template.adapt(self.view, edges, shape.moved(left), elapsed)
        return shape.moved(left), fit

    def _search(self, edges: Values, elapsed: float) -> tuple[Shape, float] | None:
        """The lane is lost. Finds the known look again, or trusts a new one once it has lasted for a few pictures."""
        if self._candidate and (found := self._follow(self._candidate[0], edges, self._candidate[1], elapsed)):
            template = self._candidate[0]
            self._candidate = template, found[0]
            if template.age < _PROVEN_S:
                return None
            self.template = template
            self._departure.forget()
            return found
        self._candidate, shape = None, self.view.straighten(edges, None)
        if kernels.clarity(edges, self.view.along, *shape) >= _CLEAR:
            self._candidate = self._new_lane(edges, shape)
        return None

    def _new_lane(self, edges: Values, shape: Shape) -> tuple[Template, Shape] | None:
        profile = self.view.profile(edges, shape)
        if found := lane_around(profile, self._offset(shape) / self.view.cell):
            return Template(shifted(profile, found[0]), found[1]), shape.moved(found[0])
        return None

    def _lane_of_the_vehicle(self, edges: Values, lane: Shape) -> Shape:
        """Once the vehicle's middle is over a line, the lane beyond it takes over, if there is one."""
        assert self.template
        offset = self._offset(lane) / self.view.cell
        if abs(offset) > 0.55 * self.template.width:
            beyond = lane.moved(math.copysign(self.template.width, offset))
            if found := self._new_lane(edges, beyond):
                self.template, self._lane = found
                self._departure.forget()
                return found[1]
        return lane

    def _offset(self, lane: Shape) -> float:
        return -self.view.place(lane, self.view.vehicle).imag

    def _position(self, lane: Shape, fit: float) -> LanePosition:
        assert self.template
        aim, heading = self.view.place(lane, _AIM), -math.atan(self.view.slope(lane, self.view.vehicle))
        offset, width = self._offset(lane) * math.cos(heading), self.template.width * self.view.cell
        crossing, warning = self._departure.update(self._time, offset, (width - self.vehicle_width) / 2)
        steering = Steering(pursue(aim), min(fit, 1.0))
        return LanePosition(steering, offset, heading, self.view.curvature(lane), width, crossing, warning, lane)
