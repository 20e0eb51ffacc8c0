"""A vehicle that is steered, and a driver who knows the road."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .clearance import Footprint
from .motion import State
from .roads import Road


@dataclass(frozen=True)
class Chassis:
    """In metres, seconds and radians. The vehicle's origin is on the ground, under the middle of the rear axle."""

    wheelbase: float = 2.7
    track: float = 1.6
    footprint: Footprint = (-0.9, 3.5, -0.9, 0.9)
    lock: float = 0.55
    """The furthest that the front wheels turn."""
    steering_rate: float = 0.7
    steering_lag: float = 0.1
    acceleration: float = 2.0
    braking: float = 6.0


class Bicycle:
    """The kinematic model: no tyre slips. As a trajectory it runs straight on from where it is now."""

    def __init__(self, x: float, y: float, yaw: float, speed: float = 0.0, chassis: Chassis | None = None) -> None:
        self.x, self.y, self.yaw, self.speed, self.chassis = x, y, yaw, speed, chassis or Chassis()
        self.time = self.travelled = self.wheel_angle = 0.0

    @property
    def curvature(self) -> float:
        return math.tan(self.wheel_angle) / self.chassis.wheelbase

    def step(self, curvature: float, speed: float, seconds: float) -> None:
        """Move on, making for the curvature and the speed as fast as the chassis allows. It does not reverse."""
        chassis, old_curvature = self.chassis, self.curvature
        wanted = min(max(math.atan(curvature * chassis.wheelbase), -chassis.lock), chassis.lock)
        turn = (wanted - self.wheel_angle) * -math.expm1(-seconds / max(chassis.steering_lag, 1e-9))
        self.wheel_angle += math.copysign(min(abs(turn), chassis.steering_rate * seconds), turn)
        speed = min(
            max(speed, self.speed - chassis.braking * seconds, 0.0), self.speed + chassis.acceleration * seconds
        )
        distance = (self.speed + speed) / 2 * seconds
        turned = (old_curvature + self.curvature) / 2 * distance
        self.x += distance * math.cos(self.yaw + turned / 2)
        self.y += distance * math.sin(self.yaw + turned / 2)
        self.yaw, self.speed = self.yaw + turned, speed
        self.time, self.travelled = self.time + seconds, self.travelled + distance

    def at(self, time: float) -> State:
        later, vx, vy = time - self.time, self.speed * math.cos(self.yaw), self.speed * math.sin(self.yaw)
        yaw = self.yaw + self.curvature * self.speed * later
        return State(self.x + vx * later, self.y + vy * later, yaw, vx, vy, self.travelled + self.speed * later)


class Driver:
    """Steers for the point `lookahead` metres on, at `offset`. Like a person, it drifts about `wander` metres."""

    def __init__(
        self, road: Road, seed: int = 0, offset: float = 0.0, lookahead: float = 12.0, wander: float = 0.08
    ) -> None:
        self.road, self.offset, self.lookahead = road, offset, lookahead
        random = np.random.default_rng([seed, 2])
        periods, phases = random.uniform(4, 15, 3).tolist(), random.uniform(0, math.tau, 3).tolist()
        self._waves = [(math.tau / period, phase) for period, phase in zip(periods, phases, strict=True)]
        self._amplitude = wander * math.sqrt(2 / len(self._waves))

    def curvature(self, x: float, y: float, yaw: float, time: float = 0.0) -> float:
        drift = self._amplitude * sum(math.sin(rate * time + phase) for rate, phase in self._waves)
        goal_x, goal_y, _ = self.road.pose(self.road.locate(x, y).station + self.lookahead, self.offset + drift)
        dx, dy = goal_x - x, goal_y - y
        return 2 * (dy * math.cos(yaw) - dx * math.sin(yaw)) / (dx * dx + dy * dy)
