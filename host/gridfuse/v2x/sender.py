"""Turns scenes into the packets that are due."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator

from gridfuse_codegen.rig import Rig

from ..planar import facing, position_of
from ..results import Covariance, Scene, TrackedObject
from . import geonet
from .cam import encode_cam
from .cpm import capacity, encode_cpm
from .geodesy import Tie, bearing_of
from .locator import Whereabouts
from .messages import ROADSIDE, Origin, Thing, as_sent
from .schedule import LONGEST, CamSchedule, CpmSchedule, State


class Sender:
    def __init__(self, rig: Rig, station: int, station_type: int) -> None:
        self._station, self._type, self._sensors = station, station_type, len(rig.sensors)
        back, front, right, left = rig.footprint
        self._size = front - back, left - right
        self._reference = 0j if station_type == ROADSIDE else complex(front, (left + right) / 2)
        self._latest = 0
        self._start()

    def packets(self, scene: Scene, where: Whereabouts) -> Iterator[tuple[str, bytes]]:
        """Each with "cam" or "cpm"."""
        now, (forward, _, yaw_rate) = where.time_ms, where.motion
        if now < self._latest - LONGEST:
            self._start()
        gap, self._latest = min(now - self._latest, LONGEST // 2), now
        point = position_of(scene.pose) + self._reference * facing(scene.pose)
        tie = where.tie.at(as_sent(where.tie.degrees_at(point)))
        origin = Origin(self._station, self._type, now, tie.degrees)
        if not origin.roadside:
            origin = origin._replace(bearing=bearing_of(facing(scene.pose) * tie.x_axis), speed=forward)

        state = State(now, point, forward, facing(scene.pose))
        if (origin.roadside or not scene.stale) and self._cams.is_due(state, gap):
            cam = encode_cam(origin, self._size, yaw_rate, self._cams.takes_history(now))
            yield "cam", geonet.single_hop(origin, geonet.CAM_PORT, cam)

        # A CPM without objects says that there are none, so none goes out unless they were looked for.
        tracked = scene.filtered is not None or "filtered" in scene.absent or bool(scene.objects)
        if scene.stale or "objects" in scene.absent or not tracked:
            return
        own = [thing for thing in scene.objects if thing.remote is None]
        if due := self._cpms.due(own, now, gap):
            things = [_on_earth(thing, tie, now) for thing in due[0]]
            for segment in encode_cpm(origin, things, len(own), self._sensors if due[1] else 0):
                yield "cpm", geonet.single_hop(origin, geonet.CPM_PORT, segment)

    def _start(self) -> None:
        self._cams, self._cpms = CamSchedule(self._type == ROADSIDE), CpmSchedule(capacity(self._sensors))


def _deviation(covariance: Covariance) -> float:
    return math.sqrt(max(covariance[0][0], covariance[1][1], 0))


def _on_earth(thing: TrackedObject, tie: Tie, time_ms: int) -> Thing:
    return Thing(
        thing.id,
        time_ms,
        (complex(thing.x, thing.y) - tie.point) * tie.x_axis,
        complex(thing.vx, thing.vy) * tie.x_axis,
        thing.yaw + cmath.phase(tie.x_axis),
        thing.length,
        thing.width,
        _deviation(thing.position_covariance),
        _deviation(thing.velocity_covariance),
        thing.age,
        thing.confidence,
        thing.class_name,
        max(thing.probabilities, default=1.0),
    )
