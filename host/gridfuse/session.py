"""A run of frames through one edge: what must be remembered between sending a frame and reading its result."""

import copy
import dataclasses
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import Plan, make_plan
from gridfuse_codegen.records import NO_COLLISION
from gridfuse_codegen.rig import Rig

from .clock import LATE_LIMIT, Clock
from .edge_data import EdgeFrame, EdgeResult
from .ego_motion import Odometer, checked_motion
from .frame_encoding import FrameEncoder, Origin, checked_pose
from .readings import Frame, Image, Pose
from .result_choice import BITS, EVERYTHING, ResultChoice
from .results import Alert, Covariance, FilteredGrid, Grid, Risk, Scene, TrackedObject, with_classes

if TYPE_CHECKING:
    from .classification.on_edge import EdgeLooks
    from .links.base import Link


class Sent(NamedTuple):
    time: float
    pose: Pose
    origin: Origin
    elapsed: float | None
    silent: tuple[str, ...]
    images: Mapping[str, Image]


def grid_of(plan: Plan, result: EdgeResult, origin: Origin) -> Grid:
    resolution = plan.rig.grid.resolution
    corner = (origin[0] * resolution, origin[1] * resolution)
    return Grid(result.index, corner, resolution, plan.log_odds_step, result.ignored)


class Session:
    def __init__(self, rig: Rig) -> None:
        self._plan = make_plan(rig, load_board("host"))
        self._encoder = FrameEncoder(self._plan)
        self._clock = Clock(self._plan.max_gap_s)
        self._odometer = Odometer(0.0, 0.0, 0.0)
        self._objects: tuple[TrackedObject, ...] = ()
        self._silent: tuple[str, ...] = ()
        self._resets = self._first_id = self._last_id = 0

    def encode(self, frame: Frame) -> tuple[EdgeFrame, Sent]:
        pose = checked_pose(frame.pose)
        clock, odometer = copy.copy(self._clock), self._odometer  # a refused frame must leave no trace
        if not set(frame.silent) <= set(self._silent):
            clock.forget()  # what a silent sensor saw must not live on in the tracker
        time_us, elapsed = clock.tick(frame.time)
        if elapsed is None:
            odometer = Odometer.at(pose)
        elif elapsed > 0:
            odometer = odometer.moved_to(pose, elapsed)
        motion = odometer.motion if frame.motion is None else checked_motion(frame.motion)
        encoded, origin = self._encoder.encode(frame, pose, time_us, motion)
        self._clock, self._odometer, self._silent = clock, odometer, tuple(frame.silent)
        return encoded, Sent(float(frame.time), pose, origin, elapsed, self._silent, frame.images)

    def decode(self, sent: Sent, result: EdgeResult, absent: frozenset[str] = frozenset()) -> Scene:
        if result.resets != self._resets:  # the edge counts its objects from 1 again
            self._resets, self._first_id, self._objects = result.resets, self._last_id, ()
        scene = self._whole_scene(sent, result, absent)
        if sent.images:
            scene = dataclasses.replace(scene, images=sent.images)
        if not absent:
            return scene
        nothing: dict[str, Any] = {"objects": (), "filtered": None, "risk": None}
        if "grid" in absent:
            nothing["grid"] = dataclasses.replace(scene.grid, index=np.zeros_like(scene.grid.index))
        return dataclasses.replace(scene, absent=absent, **{name: nothing[name] for name in absent})

    def _whole_scene(self, sent: Sent, result: EdgeResult, absent: frozenset[str]) -> Scene:
        grid, tracking = grid_of(self._plan, result, sent.origin), result.tracking
        if tracking is None:
            return Scene(sent.time, sent.pose, grid)
        if sent.elapsed is not None and sent.elapsed <= 0:
            # The tracker skipped this late frame, so its cells belong to another time and place.
            nothing = np.zeros_like(tracking.static_mass)
            unknown = FilteredGrid(nothing, nothing, tracking.dynamic_cells[:0])
            return Scene(sent.time, sent.pose, grid, self._objects_at(sent.elapsed), unknown)
        if self._first_id:
            ids = tracking.dynamic_cells["object_id"]
            ids[ids > 0] += self._first_id
            tracking.objects["id"] += self._first_id
        self._objects = () if "objects" in absent else _objects(tracking.objects, grid.origin)
        if result.classes is not None:
            result.classes["id"] += self._first_id
            self._objects = with_classes(self._objects, result.classes)
        self._last_id = max([self._last_id, *(thing.id for thing in self._objects)])
        filtered = FilteredGrid(tracking.static_mass, tracking.empty_mass, tracking.dynamic_cells)
        return Scene(
            sent.time, sent.pose, grid, self._objects, filtered, None if "risk" in absent else _risk(tracking.risk)
        )

    def _objects_at(self, offset: float) -> tuple[TrackedObject, ...]:
        if offset < -LATE_LIMIT:
            return ()
        return tuple(dataclasses.replace(o, x=o.x + o.vx * offset, y=o.y + o.vy * offset) for o in self._objects)


def _risk(rows: NDArray[np.void]) -> Risk:
    probability, collision_in_ms, seen_for_ms, alert = rows.tolist()[0]
    seconds = None if collision_in_ms == NO_COLLISION else collision_in_ms / 1000
    return Risk(tuple((probability / 65535).tolist()), seconds, Alert(alert), seen_for_ms / 1000)


def _covariance(entries: NDArray[np.int32]) -> Covariance:
    xx, xy, yy = entries.tolist()
    return (xx / 1e6, xy / 1e6), (xy / 1e6, yy / 1e6)


def _objects(rows: NDArray[np.void], corner: tuple[float, float]) -> tuple[TrackedObject, ...]:
    return tuple(
        TrackedObject(
            id=number,
            x=corner[0] + x / 1000,
            y=corner[1] + y / 1000,
            vx=vx / 1000,
            vy=vy / 1000,
            length=length / 1000,
            width=width / 1000,
            yaw=math.remainder(yaw / 65536, 1) * math.tau,
            age=age / 1000,
            confidence=confidence / 65535,
            position_covariance=_covariance(position),
            velocity_covariance=_covariance(velocity),
        )
        for number, x, y, vx, vy, position, velocity, age, length, width, yaw, confidence in rows.tolist()
    )


def scenes(
    rig: Rig,
    link: "Link",
    frames: Iterable[Frame],
    results: ResultChoice = EVERYTHING,
    live: bool = False,
    looks: "EdgeLooks | None" = None,
    on_steering: Callable[[bytes | None], None] | None = None,
) -> Iterator[Scene | None]:
    """One item per frame: its scene, or None if the link lost it. With `looks`, the edge classifies.

    `on_steering` is given the `records.STEERING` of each frame's grid, or None, before that item.
    """
    session = Session(rig)
    rate_hz = max(sensor.rate_hz for sensor in rig.sensors)
    in_flight: deque[tuple[Sent, frozenset[str], float]] = deque()
    unchecked = live

    def encoded() -> Iterator[EdgeFrame]:
        for number, frame in enumerate(frames):
            fresh_until = time.monotonic() + (wire.stale_us(rig) / 1e6 if frame.readings else -math.inf)
            edge_frame, sent = session.encode(frame)
            names = results.names(0 if unchecked else number)
            in_flight.append((sent, frozenset(BITS) - names, fresh_until))
            wanted = sum(BITS[name] for name in names) + (wire.STEERING.bit if on_steering else 0)
            if looks:
                edge_frame = dataclasses.replace(edge_frame, look=partial(looks.pictures, sent))
            yield dataclasses.replace(edge_frame, wanted=wanted, next_in=1 / rate_hz if live else 0.0)

    for result in link.exchange(encoded()):
        sent, absent, fresh_until = in_flight.popleft()
        if on_steering:
            on_steering(result.steering if result else None)
        if result is None:
            yield None
            continue
        if unchecked and math.isfinite(fresh_until):
            unchecked = False
            if result.traffic:
                results.check_rate(result.traffic, rate_hz)
        stale = live and time.monotonic() > fresh_until
        yield dataclasses.replace(session.decode(sent, result, absent), silent=sent.silent, stale=stale)
