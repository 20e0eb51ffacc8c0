"""Scores ALVINN in the closed loop: a network for each type of road is taught on one road, and drives others."""

from __future__ import annotations

import csv
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.steering_network import RetinaLayout, SteeringNetwork

from ..sim.road_kinds import UNFAMILIAR
from ..steering.driving import CAMERA, RATE_HZ, Command, Course, Outcome, Senses, Step, Teacher, course, drive
from ..steering.follower import SMOOTHING_S, Follower
from ..steering.learner import Learner, Teaching
from ..steering.offline import Lesson
from ..steering.piloting import sensor_of
from ..steering.road_lessons import FULL_LOCK, LOOKAHEAD, REACH, TEACHING_S, road_layout, teaching_course

Scores = dict[str, float | str | None]
Lessons = Sequence[Lesson]

TRAJECTORIES = "trajectories.csv"
FILES = (TRAJECTORIES,)
ROAD_TYPES = "lined", "unlined", "night"
LOOKALIKES = "concrete", "paved"
"""Untaught roads with the shape of a taught one. They are scored one by one, and are not in `irre_auroc`."""
ABLATIONS: dict[str, dict[str, Any]] = {
    "both": {},
    "no_transformations": {"views": 0},
    "no_buffer": {"buffer": 0},
    "neither": {"views": 0, "buffer": 0},
}
_START_OFFSET, _START_HEADING = 0.4, 0.03


@dataclass(frozen=True)
class Extent:
    """For each type of road. The ablation drives the first few of its roads."""

    teaching_s: float = TEACHING_S
    roads: int = 34
    road_m: float = 1000.0
    ablation_roads: int = 2
    strange_s: float = 15.0


SHORT = Extent(teaching_s=45.0, roads=2, road_m=300.0, ablation_roads=1, strange_s=1.5)


@dataclass(frozen=True)
class Run:
    course: Course
    outcome: Outcome
    confidences: list[float]


def evaluate_steering(seed: int = 0, short: bool = False, out: Path | None = None) -> Scores:
    """`irre_auroc` is that of the worst network, and the learning time that of the slowest. `out` is a folder."""
    extent, teaching = SHORT if short else Extent(), Teaching(lookahead=LOOKAHEAD, seed=seed)
    runs: dict[tuple[str, str], list[Run]] = {}
    details: Scores = {}
    aurocs, costs = [], []
    for number, kind in enumerate(ROAD_TYPES):
        own_seed, layout = seed * len(ROAD_TYPES) + number, road_layout(kind)
        lessons = _watched(teaching_course(kind, own_seed, extent.teaching_s), layout, extent.teaching_s)
        courses = [_unseen(kind, own_seed * 1000 + road, extent.road_m) for road in range(extent.roads)]
        taught = {name: _taught(lessons, layout, replace(teaching, **less)) for name, less in ABLATIONS.items()}
        for name, (network, _) in taught.items():
            driven = courses if name == "both" else courses[: extent.ablation_roads]
            runs[kind, name] = [_driven(network, each) for each in driven]
        network, cost = taught["both"]
        familiar = np.concatenate([run.confidences for run in runs[kind, "both"]])
        strange = {road: _confidences(network, road, own_seed, extent.strange_s) for road in UNFAMILIAR + LOOKALIKES}
        aurocs.append(auroc(familiar, np.concatenate([strange[road] for road in UNFAMILIAR])))
        costs.append(cost)
        figures = _summed(runs[kind, "both"]) | {
            "confidence": round(float(familiar.mean()), 3),
            "irre_auroc": aurocs[-1],
        }
        figures |= {f"irre_auroc_{road}": auroc(familiar, values) for road, values in strange.items()}
        details |= {f"{kind}.{name}": figure for name, figure in ({"retina": layout.source} | figures).items()}
    for name in ABLATIONS:
        figures = _summed([run for kind in ROAD_TYPES for run in runs[kind, name][: extent.ablation_roads]])
        details |= {f"ablation.{name}.{key}": figure for key, figure in figures.items()}
    if out:
        _write_trajectories(out / TRAJECTORIES, runs)
    scores: Scores = {"data": "simulated", "seed": seed, "teaching_s": extent.teaching_s}
    scores |= _summed([run for kind in ROAD_TYPES for run in runs[kind, "both"]]) | {"irre_auroc": min(aurocs)}
    scores |= {"learning_ms": round(1000 * max(costs), 3), "learning_speedup": round(1 / RATE_HZ / max(costs), 1)}
    courses = [run.course for kind in ROAD_TYPES for run in runs[kind, "both"]]
    return scores | details | {f"scenario.{key}": value for key, value in _scenario(extent, teaching, courses).items()}


def auroc(familiar: NDArray[np.floating], strange: NDArray[np.floating]) -> float:
    """The chance that a familiar frame has more confidence than a strange one. A tie counts half."""
    ranked = np.sort(strange)
    below = np.searchsorted(ranked, familiar, "left") + np.searchsorted(ranked, familiar, "right")
    return round(float(below.mean()) / 2 / len(strange), 4)


def _watched(lesson: Course, layout: RetinaLayout, seconds: float) -> Lessons:
    frames, sense = [], sensor_of(layout, lesson)
    teacher = Teacher(lesson, lambda senses, turn: frames.append((sense(senses), turn)), lookahead=LOOKAHEAD)
    drive(lesson, teacher, seconds=seconds)
    return frames


def _taught(lessons: Lessons, layout: RetinaLayout, teaching: Teaching) -> tuple[SteeringNetwork, float]:
    """Each frame is seen once, in order. With it come the CPU seconds a frame, once the first has loaded the code."""
    learner = Learner(layout, FULL_LOCK, teaching)
    learner.learn(*lessons[0])
    start = time.process_time()
    for lesson in lessons[1:]:
        learner.learn(*lesson)
    return learner.network(), (time.process_time() - start) / (len(lessons) - 1)


def _unseen(kind: str, seed: int, length: float) -> Course:
    offset, heading = np.random.default_rng([seed, 11]).uniform(-1, 1, 2).tolist()
    return replace(course(kind, seed, length), offset=_START_OFFSET * offset, heading_error=_START_HEADING * heading)


def _driven(network: SteeringNetwork, road: Course) -> Run:
    follower, sense, confidences = Follower(network), sensor_of(network.retina, road), []

    def pilot(senses: Senses) -> Command:
        answer = follower.steer(sense(senses), senses.time)
        confidences.append(answer.confidence)
        return Command(answer.curvature, road.speed)

    return Run(road, drive(road, pilot), confidences)


def _confidences(network: SteeringNetwork, kind: str, seed: int, seconds: float) -> NDArray[np.float64]:
    """With the simulated driver at the wheel, so that the road is strange and the place on it is not."""
    follower = Follower(network)
    lessons = _watched(course(kind, seed), network.retina, seconds)
    return np.array([follower.steer(image).confidence for image, _ in lessons])


def _summed(runs: Sequence[Run]) -> Scores:
    offsets = np.concatenate([run.outcome.column("lane_offset") for run in runs])
    return {
        "km": round(sum(run.outcome.km for run in runs), 2),
        "departures": sum(run.outcome.departures for run in runs),
        "rms_offset": round(float(np.sqrt(np.mean(offsets**2))), 3),
        "most_offset": round(float(np.abs(offsets).max()), 3),
    }


def _scenario(extent: Extent, teaching: Teaching, courses: Sequence[Course]) -> Scores:
    places = [each.road.locate(*each.road.pose(at)) for each in courses for at in range(0, int(extent.road_m), 10)]
    widths, first = [place.lane_width for place in places], courses[0]
    return {
        "roads": len(courses),
        "road_m": extent.road_m,
        "speed": first.speed,
        "rate_hz": RATE_HZ,
        "tightest_radius": round(1 / max(abs(place.curvature) for place in places), 1),
        "least_lane_width": round(min(widths), 2),
        "most_lane_width": round(max(widths), 2),
        "vehicle_track": first.chassis.track,
        "steering_lag_s": first.chassis.steering_lag,
        "departure": "a wheel outside the lane",
        "most_start_offset": _START_OFFSET,
        "most_start_heading": _START_HEADING,
        "camera": "{}x{}".format(*CAMERA.size),
        "pitching": first.pitching,
        "pixel_noise": first.light.noise,
        "shade": first.light.shade,
        "most_dapple": round(max(each.light.dapple for each in courses), 3),
        "unfamiliar_roads": " ".join(UNFAMILIAR),
        "retina_reach": REACH,
        "full_lock": FULL_LOCK,
        "lookahead": LOOKAHEAD,
        "smoothing_s": SMOOTHING_S,
        "hidden": teaching.hidden,
        "views": teaching.views,
        "view_turn_deg": round(math.degrees(teaching.turn), 1),
        "buffer": teaching.buffer,
    }


def _write_trajectories(path: Path, runs: dict[tuple[str, str], list[Run]]) -> None:
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["road_type", "taught_with", "road_seed", *Step._fields, "confidence"])
        for names, driven in runs.items():
            for run in driven:
                for step, confidence in zip(run.outcome.steps, run.confidences, strict=True):
                    rows.writerow([*names, run.course.seed, *(round(value, 5) for value in (*step, confidence))])
