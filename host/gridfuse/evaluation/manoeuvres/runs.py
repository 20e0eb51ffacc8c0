"""One trial in the closed loop. The pilot is given a tracker's scenes and pictures, and nothing of the truth."""

from __future__ import annotations

import cmath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...api import Tracker
from ...results import Scene
from ...sources.transforms import from_rpy
from ...steering.annotated_map import AnnotatedMap
from ...steering.driving import RATE_HZ, Command, Loop, Outcome, Senses
from ...steering.tactics import Intent, Pilot, Style
from .equipment import RIG, taught_networks
from .scenarios import Trial

RESULTS = ("succeeded", "stopped", "unfinished", "overran", "off_road", "collided")
_LONGEST_S, _HELD_S = 45.0, 1.0
_PATIENCE_S, _PATIENCE_BLOCKED_S = 10.0, 3.0
_FRAMES_A_SCAN = round(RATE_HZ / RIG.sensors[0].rate_hz)
_SCALE_ERROR, _YAW_DRIFT = 0.01, 0.002  # of the poses: a share of the distance, and rad/s


@dataclass(frozen=True)
class Run:
    trial: Trial
    outcome: Outcome
    intents: list[Intent]
    """One for each of the outcome's steps."""
    result: str

    def records(self) -> Iterator[dict[str, Any]]:
        for step, intent in list(zip(self.outcome.steps, self.intents, strict=True))[::_FRAMES_A_SCAN]:
            truth = {name: round(value, 4) for name, value in step._asdict().items()}
            bodies = [[round(v, 3) for v in body.trajectory.at(step.time)[:3]] for body in self.trial.course.bodies]
            yield truth | {"bodies": bodies, "intent": intent.record()}


class _Car:
    def __init__(self, trial: Trial) -> None:
        self.intents: list[Intent] = []
        self._trial, self._wish, self._tracker = trial, trial.wish, Tracker(RIG)
        self._pilot = Pilot(taught_networks(), RIG, Style(trial.course.speed), AnnotatedMap(trial.notes))
        self._scale, self._drift = np.random.default_rng(trial.course.seed).uniform(-1, 1, 2).tolist()
        self._true = self._reckoned = complex(*trial.course.road.pose(0, trial.course.offset)[:2])
        self._scene: Scene | None = None

    def __call__(self, senses: Senses) -> Command:
        intent = self.intents[-1] if len(self.intents) % _FRAMES_A_SCAN else self._decide(senses)
        self.intents.append(intent)
        return Command(intent.curvature, intent.speed)

    def _decide(self, senses: Senses) -> Intent:
        true, turned = complex(senses.x, senses.y), self._drift * _YAW_DRIFT * senses.time
        self._reckoned += (true - self._true) * cmath.rect(1 + self._scale * _SCALE_ERROR, turned)
        self._true, pose = true, from_rpy((self._reckoned.real, self._reckoned.imag, 0), yaw=senses.yaw + turned)
        if self._scene and senses.time >= self._trial.stale_from:
            self._scene = replace(self._scene, time=senses.time, pose=pose, stale=True)
        else:
            self._scene = self._tracker.step(senses.frame.readings, senses.time, pose)
        if self._wish and senses.time >= self._wish[0]:
            self._pilot.change_lane(self._wish[1])
            self._wish = None
        return self._pilot.step(self._scene, senses.picture)


def run_trial(trial: Trial) -> Run:
    car, loop, held, standing = _Car(trial), Loop(trial.course, keep_lane=False), 0, 0
    patience = _PATIENCE_S if trial.arrived else _PATIENCE_BLOCKED_S
    while True:
        loop.step(car)
        held = held + 1 if trial.arrived and trial.arrived(loop) else 0
        standing = 0 if loop.vehicle.speed else standing + 1
        endings = {
            "collided": loop.collisions,
            "off_road": loop.departures,
            "overran": loop.road == 0 and loop.place.station > trial.stop_before,
            "succeeded": held >= _HELD_S * RATE_HZ,
            "stopped": standing >= patience * RATE_HZ,
            "unfinished": loop.vehicle.time >= _LONGEST_S,
        }
        if result := next((name for name, reached in endings.items() if reached), None):
            return Run(trial, loop.outcome(), car.intents, result)
