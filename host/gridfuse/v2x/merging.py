"""Puts what has been received into a scene."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from gridfuse_codegen.records import CLASSES
from gridfuse_codegen.rig import Rig

from ..object_risk import raised, swept_footprint
from ..planar import facing, position_of
from ..results import Remote, Scene, TrackedObject
from ..sources.timeline import PoseBuffer
from .geodesy import Tie
from .inbox import Entry
from .locator import Whereabouts

MAX_SHOWN = 256
TRUSTED_FROM_S = 1.5
"""Until an own track is this old, a report of the same object still counts in the risk."""
_SAME_M, _SAME_M_S = 1.0, 2.0
_ON_VEHICLE_M, _BY_VEHICLE_M, _VEHICLE_LENGTH_M, _VEHICLE_M_S = 0.2, 1.5, 1.5, 3.0


class Merger:
    def __init__(self, rig: Rig) -> None:
        self._footprint = swept_footprint(rig)
        self._poses = PoseBuffer()

    def merged(self, scene: Scene, where: Whereabouts, entries: Iterable[Entry]) -> Scene:
        """The grids, the own objects and `seen_for` stay as they are."""
        self._poses.add(where.time_ms / 1000, scene.pose)
        tie_at, here, placed = cache(where.tie.at), position_of(scene.pose), []
        for entry in entries:
            tie = tie_at(entry.degrees)
            if entry.is_self is None:
                entry.is_self = entry.kind != "cone" and self._is_self(entry, tie, scene, where)
            if not entry.is_self:
                delay = (where.time_ms - entry.thing.time_ms) / 1000
                point = tie.point + (entry.thing.position + entry.thing.velocity * delay) / tie.x_axis
                placed.append((abs(point - here), entry, tie, point, delay))
        if not placed:
            return scene
        placed.sort(key=lambda found: found[0])
        remote = [_in_world(*found[1:]) for found in placed[:MAX_SHOWN]]
        shown, counted = _without_doubles(scene.objects, remote)
        risk = scene.risk and raised(scene.risk, counted, scene.pose, where.motion, self._footprint)
        return replace(
            scene, objects=scene.objects if "objects" in scene.absent else (*scene.objects, *shown), risk=risk
        )

    def _is_self(self, entry: Entry, tie: Tie, scene: Scene, where: Whereabouts) -> bool:
        """Whether it was where the vehicle was; or close by, like a vehicle, and moving as the vehicle does."""
        thing, (back, front, right, left) = entry.thing, self._footprint
        then = self._poses.at(thing.time_ms / 1000, slack=1.0)
        pose = scene.pose if then is None else then
        point = (tie.point + thing.position / tie.x_axis - position_of(pose)) / facing(pose)
        outside = max(back - point.real, point.real - front, right - point.imag, point.imag - left)
        velocity, own_velocity = thing.velocity / tie.x_axis / facing(pose), complex(*where.motion[:2])
        if thing.length < _VEHICLE_LENGTH_M and abs(velocity) < _VEHICLE_M_S:
            return outside <= _ON_VEHICLE_M
        alike = abs(velocity - own_velocity) <= _SAME_M_S + 0.3 * abs(own_velocity)
        return outside <= (_BY_VEHICLE_M if alike else _ON_VEHICLE_M)


def _in_world(entry: Entry, tie: Tie, point: complex, delay: float) -> TrackedObject:
    thing = entry.thing
    velocity, velocity_variance = thing.velocity / tie.x_axis, thing.velocity_deviation**2
    lapse = 0.0 if entry.kind == "cone" else delay
    variance = thing.position_deviation**2 + entry.deviation**2 + velocity_variance * lapse**2
    probabilities: tuple[float, ...] = ()
    if thing.class_name:
        chosen = max(thing.class_probability, 1.01 / len(CLASSES))
        rest = (1 - chosen) / (len(CLASSES) - 1)
        probabilities = tuple(chosen if name == thing.class_name else rest for name in CLASSES)
    return TrackedObject(
        id=entry.id,
        x=point.real,
        y=point.imag,
        vx=velocity.real,
        vy=velocity.imag,
        length=thing.length,
        width=thing.width,
        yaw=math.remainder(thing.yaw - cmath.phase(tie.x_axis), math.tau),
        age=max(thing.age + delay, 0.0),
        confidence=thing.confidence,
        position_covariance=((variance, 0.0), (0.0, variance)),
        velocity_covariance=((velocity_variance, 0.0), (0.0, velocity_variance)),
        probabilities=probabilities,
        remote=Remote(entry.station, entry.kind, delay),
    )


def _without_doubles(
    own: Sequence[TrackedObject], remote: Sequence[TrackedObject]
) -> tuple[list[TrackedObject], list[TrackedObject]]:
    """The remote objects to show, and those to count in the risk.

    Of several reports of one object, an own track is shown, or else the vehicle's own CAM, or else the freshest.
    Two objects of one message are never the same.
    """
    remote = sorted(remote, key=lambda o: (o.remote and (o.remote.kind != "vehicle", o.remote.delay)) or ())
    every, same = [*own, *remote], _alike([*own, *remote])
    standing_for: dict[int, set[Remote | None]] = {n: set() for n in range(len(own))}
    shown, counted = [], []
    for n, thing in enumerate(remote, len(own)):
        is_cone = thing.remote is not None and thing.remote.kind == "cone"
        doubles = [m for m in same[n] if m in standing_for and thing.remote not in standing_for[m] and not is_cone]
        if doubles:
            standing_for[doubles[0]].add(thing.remote)
        else:
            shown.append(thing)
            standing_for |= {} if is_cone else {n: {thing.remote}}
        if not (doubles and doubles[0] < len(own) and every[doubles[0]].age >= TRUSTED_FROM_S):
            counted.append(thing)
    return shown, counted


def _alike(objects: Sequence[TrackedObject]) -> list[list[int]]:
    """For each, those that move as it does, with the centre of one in or near the other's box. The nearest is first."""
    columns = [(o.x, o.y, o.vx, o.vy, o.yaw, o.length, o.width) for o in objects]
    x, y, vx, vy, yaw, length, width = np.array(columns).T[:, :, None]
    point, velocity = x + 1j * y, vx + 1j * vy
    offsets = (point.T - point) * np.exp(-1j * yaw)
    inside = (np.abs(offsets.real) <= length / 2 + _SAME_M) & (np.abs(offsets.imag) <= width / 2 + _SAME_M)
    speeds = np.abs(velocity)
    allowed = _SAME_M_S / 2 + 0.2 * np.maximum(speeds, speeds.T)
    rows, others = np.nonzero((inside | inside.T) & (np.abs(velocity.T - velocity) <= allowed))
    order = np.argsort(np.abs(offsets[rows, others]), kind="stable")
    same: list[list[int]] = [[] for _ in objects]
    for row, other in zip(rows[order].tolist(), others[order].tolist(), strict=True):
        same[row].append(other)
    return same
