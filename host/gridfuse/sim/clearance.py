"""How near a body comes to the vehicle's footprint, seen from above."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .motion import State, Still, Trajectory
from .world import Body, Form, Model

Footprint = tuple[float, float, float, float]
Points = NDArray[np.complex128]

_SPACING = 0.04  # between the points of an outline
_KNOT_S, _STEP_S = 0.04, 0.002
_FURTHEST_SHIFT = 64.0
_NEAR, _GATHERED = 3.0, 10.0


def outline_of(model: Model) -> Points:
    """Points around the convex hull of the model's shapes at rest."""
    facing = np.exp(1j * math.tau * (np.arange(48) + 0.5) / 48)
    extremes = []
    for shape in model.shapes:
        a, b = shape.size[0] / 2, shape.size[1] / 2
        if shape.form == Form.BOX:
            furthest = a * np.sign(facing.real) + 1j * b * np.sign(facing.imag)
        else:
            furthest = (a * a * facing.real + 1j * b * b * facing.imag) / np.hypot(a * facing.real, b * facing.imag)
        extremes.append(furthest + complex(*shape.base[:2]))
    hull = np.array(extremes)[(np.array(extremes) * facing.conj()).real.argmax(axis=0), np.arange(len(facing))]
    edges = zip(hull, np.roll(hull, -1), strict=True)
    return np.concatenate([np.linspace(a, b, math.ceil(abs(b - a) / _SPACING), endpoint=False) for a, b in edges])


class Approach:
    """A body against the footprint, over time. Each question may first shift the body's whole trajectory."""

    def __init__(self, footprint: Footprint, vehicle: Trajectory, body: Body, duration: float) -> None:
        self._times = np.arange(0, duration, _STEP_S)
        self._middle, self._half = _middle_and_half(footprint)
        self._outline = outline_of(body.model)
        (own, own_heading), (other, heading) = self._sampled(vehicle), self._sampled(body.trajectory)
        self._offset, self._to_vehicle, self._turn = other - own, own_heading.conj(), heading * own_heading.conj()

    def least_clearance(self, shift: complex = 0) -> tuple[float, float]:
        """In metres, 0 for a collision; and the first time at which it is reached."""
        centres = (self._offset + shift) * self._to_vehicle - self._middle
        to_centre = _gaps(centres, self._half)
        near = np.flatnonzero(to_centre <= to_centre.min() + np.abs(self._outline).max())
        coarse = near[:: max(len(near) // 100, 1)]
        best = int(coarse[self._outline_gaps(centres, coarse).argmin()])
        stride = len(near) // 100 + 1
        fine = np.arange(max(best - stride, 0), min(best + stride + 1, len(centres)))
        gaps = self._outline_gaps(centres, fine)
        return float(gaps.min()), float(self._times[fine[gaps.argmin()]])

    def shift_for(self, clearance: float, direction: complex) -> complex:
        """The shift along a unit vector that takes a colliding body out to this clearance."""
        return direction * _bisect(lambda shift: self.least_clearance(shift * direction)[0] > clearance)

    def _outline_gaps(self, centres: Points, moments: NDArray[np.intp]) -> NDArray[np.float64]:
        outlines = centres[moments, None] + self._turn[moments, None] * self._outline
        return np.asarray(_gaps(outlines, self._half).min(axis=1))

    def _sampled(self, trajectory: Trajectory) -> tuple[Points, Points]:
        knots = np.arange(0, self._times[-1] + _KNOT_S, _KNOT_S)
        x, y, yaw = np.array([trajectory.at(time)[:3] for time in knots.tolist()]).T
        return np.interp(self._times, knots, x + 1j * y), np.exp(1j * np.interp(self._times, knots, np.unwrap(yaw)))


class Contacts:
    """Many bodies against the footprint, one moment at a time."""

    def __init__(self, footprint: Footprint, bodies: Sequence[Body]) -> None:
        self._middle, self._half = _middle_and_half(footprint)
        self._bodies, self._outline_of = bodies, functools.cache(outline_of)
        self._moving = [number for number, body in enumerate(bodies) if not isinstance(body.trajectory, Still)]
        self._starts = np.array([complex(*body.trajectory.at(0.0)[:2]) for body in bodies])
        self._radii = np.array([math.hypot(*body.model.size[:2]) / 2 for body in bodies]) + abs(self._half) + _NEAR
        self._still_nearby: list[int] = []
        self._gathered_at = complex(math.inf)

    def clearance(self, vehicle: State, time: float) -> float:
        """In metres, 0 for a collision. Bodies more than 3 m off may be passed over, and with none it is inf."""
        heading = cmath.rect(1, vehicle.yaw)
        middle, least = complex(vehicle.x, vehicle.y) + self._middle * heading, math.inf
        if abs(middle - self._gathered_at) > _GATHERED:
            self._still_nearby = np.flatnonzero(np.abs(self._starts - middle) < self._radii + _GATHERED).tolist()
            self._gathered_at = middle
        for number in {*self._still_nearby, *self._moving}:
            body = self._bodies[number]
            x, y, yaw = body.trajectory.at(time)[:3]
            if abs(centre := complex(x, y) - middle) < self._radii[number]:
                outline = (centre + cmath.rect(1, yaw) * self._outline_of(body.model)) / heading
                least = min(least, float(_gaps(outline, self._half).min()))
        return least


def _middle_and_half(footprint: Footprint) -> tuple[complex, complex]:
    back, front, right, left = footprint
    return complex(back + front, right + left) / 2, complex(front - back, left - right) / 2


def _gaps(points: Points, half: complex) -> NDArray[np.float64]:
    along, across = np.abs(points.real) - half.real, np.abs(points.imag) - half.imag
    return np.asarray(np.sqrt(np.maximum(along, 0) ** 2 + np.maximum(across, 0) ** 2))


def _bisect(is_beyond: Callable[[float], bool]) -> float:
    low, high = 0.0, _FURTHEST_SHIFT
    while high - low > 0.002:
        middle = (low + high) / 2
        low, high = (low, middle) if is_beyond(middle) else (middle, high)
    return high
