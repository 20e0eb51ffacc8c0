"""One belief about the vehicle: an extended Kalman filter that also carries the GPS's and the map's errors."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from .top_view import Floats

X, Y, YAW, SCALE = range(4)
PLACE, GPS_ERROR, MAP_ERROR = slice(0, 2), slice(4, 6), slice(6, 8)
_SIZE = 8
_GPS_MEMORY_S, _MAP_MEMORY_M, _GPS_HISS = 60.0, 100.0, 0.15
_SCALE_ERROR, _SLIP, _YAW_WALK, _TURN_ERROR = 0.02, 0.02, 0.003, 0.02
_FIRST_YAW, _COURSE_WALK, _JUMP = 0.06, 0.01, 16.0
_SHARED = np.diag([1.0, 0.03, 0.002]) ** 2
"""The error that all of a picture's points have in common, which their number does not lessen."""


@dataclass(frozen=True)
class Accuracy:
    """Standard deviations along each axis, in metres."""

    gps: float = 3.0
    map: float = 0.5

    def __post_init__(self) -> None:
        for name, metres in (("GPS", self.gps), ("map", self.map)):
            if not 0.01 <= metres <= 30:
                raise GridfuseError(f"the {name}'s error is {metres}; give metres, from 0.01 to 30")


@dataclass(eq=False)
class Hypothesis:
    mean: Floats
    covariance: Floats
    weight: float = 0.0
    """A logarithm."""

    @staticmethod
    def at(place: complex, yaw: float, accuracy: Accuracy) -> Hypothesis:
        gps, map = accuracy.gps, accuracy.map
        spreads = np.array([100, 100, _FIRST_YAW, _SCALE_ERROR, gps, gps, map, map])
        return Hypothesis(np.array([place.real, place.imag, yaw, 1, 0, 0, 0, 0]), np.diag(spreads**2))

    @property
    def turn(self) -> complex:
        return cmath.exp(1j * self.mean[YAW])

    @property
    def on_map(self) -> complex:
        """Where the vehicle is among the map's lines, which are themselves a little off."""
        return complex(*(self.mean[PLACE] + self.mean[MAP_ERROR]))

    @property
    def doubt(self) -> Floats:
        """The covariance of `on_map` and the heading, as forward, left and anticlockwise."""
        shift = self._shift()
        return shift @ self.covariance @ shift.T

    @property
    def across(self) -> float:
        """The standard deviation to the left."""
        return math.sqrt(self.doubt[1, 1])

    def copy(self) -> Hypothesis:
        return Hypothesis(self.mean.copy(), self.covariance.copy(), self.weight)

    def move(self, step: complex, turned: float, seconds: float, accuracy: Accuracy, by_gps: bool) -> None:
        """`step` is in the vehicle's frame before it."""
        way, metres = step * self.turn, abs(step)
        kept = np.repeat([math.exp(-seconds / _GPS_MEMORY_S), math.exp(-metres / _MAP_MEMORY_M)], 2)
        moved = way * self.mean[SCALE]
        self.mean[:3] += moved.real, moved.imag, turned
        self.mean[4:] *= kept
        slopes = np.diag([1, 1, 1, 1, *kept])
        slopes[PLACE, YAW], slopes[PLACE, SCALE] = (-moved.imag, moved.real), (way.real, way.imag)
        slip, swing = _SLIP**2 * metres + 1e-5 * seconds, _YAW_WALK**2 * seconds + (_TURN_ERROR * turned) ** 2
        renewed = (1 - kept**2) * np.repeat([accuracy.gps, accuracy.map], 2) ** 2
        if by_gps:  # its drift, and its noisy course, are then in the step
            slip, swing = slip + renewed[0], swing + _COURSE_WALK**2 * metres
        self.covariance = slopes @ self.covariance @ slopes.T + np.diag([slip, slip, swing, 1e-8 * metres, *renewed])

    def slide(self, step: complex, turned: float) -> None:
        """A move so short that it adds no doubt."""
        way = step * self.turn
        self.mean[:3] += way.real, way.imag, turned

    def take_gps(self, place: complex, accuracy: Accuracy) -> None:
        slopes = np.zeros((2, _SIZE))
        slopes[:, PLACE] = slopes[:, GPS_ERROR] = np.eye(2)
        miss, hiss = (place.real, place.imag) - slopes @ self.mean, (_GPS_HISS * accuracy.gps) ** 2
        spread = slopes @ self.covariance @ slopes.T + hiss * np.eye(2)
        surprise = float(miss @ np.linalg.solve(spread, miss))
        if surprise > _JUMP:  # as when a satellite comes into view: the GPS has moved, not the vehicle
            self.covariance[GPS_ERROR, GPS_ERROR] += np.outer(miss, miss)
        self.weight -= min(surprise, _JUMP) / 2
        self._correct(slopes, np.eye(2) / hiss, miss / hiss)

    def take_heading(self, yaw: float, error: float) -> None:
        miss = math.remainder(yaw - self.mean[YAW], math.tau)
        self._correct(np.eye(_SIZE)[[YAW]], np.array([[error**-2]]), np.array([miss / error**2]))

    def take_alignment(self, information: Floats, pull: Floats) -> None:
        damping = np.linalg.inv(np.eye(3) + information @ _SHARED)
        self._correct(self._shift(), damping @ information, damping @ pull)

    def _shift(self) -> Floats:
        shift, turn = np.zeros((3, _SIZE)), self.turn
        shift[:2, PLACE] = shift[:2, MAP_ERROR] = (turn.real, turn.imag), (-turn.imag, turn.real)
        shift[2, YAW] = 1
        return shift

    def _correct(self, slopes: Floats, information: Floats, pull: Floats) -> None:
        """In information form, since straight lines say nothing of the distance along them."""
        shared = self.covariance @ slopes.T
        gain = shared @ np.linalg.inv(np.eye(len(pull)) + information @ slopes @ shared)
        self.mean += gain @ pull
        covariance = self.covariance - gain @ information @ shared.T
        self.covariance = (covariance + covariance.T) / 2
