"""Scores contour following in the closed loop, from the occupancy grid and from the laser's range image."""

from __future__ import annotations

from itertools import product
from typing import get_args

import numpy as np

from ..sim.roadside import CONTOURS
from ..steering.contours import Sensing, contour_course, teach_contour
from ..steering.driving import drive
from ..steering.piloting import Arbitrated
from ..steering.road_lessons import TAUGHT_SEED

_IN_VIEW, _RUN_ON = 20.0, 100.0


def evaluate_contours(seed: int = 0, km: float = 2.0, seconds: float = 90.0) -> dict[str, float | str | None]:
    """A network for each contour and sensor follows `km` of an unseen road, and has to stop where the contour ends."""
    runs = {
        f"{contour}_{sensing}": follow(contour, sensing, seed, km, seconds)
        for contour, sensing in product(CONTOURS, get_args(Sensing))
    }
    scores: dict[str, float | str | None] = {"data": "simulated", "teaching_s": seconds, "runs": len(runs)}
    for key in ("km", "departures", "collisions", "stopped_at_end"):
        scores[key] = round(sum(run[key] for run in runs.values()), 3)
    return scores | {f"{name}.{key}": round(value, 3) for name, run in runs.items() for key, value in run.items()}


def follow(contour: str, sensing: Sensing, seed: int, km: float, seconds: float) -> dict[str, float]:
    """Errors are from the wanted distance, in metres, while the contour still fills the view."""
    network, end = teach_contour(contour, sensing, TAUGHT_SEED + seed, seconds), 1000 * km
    course = contour_course(contour, seed, end + _RUN_ON, end)
    outcome = drive(course, Arbitrated({contour: network}, course))
    stations = outcome.column("station")
    errors = outcome.column("lane_offset")[stations < max(end - _IN_VIEW, 1)]
    return {
        "km": outcome.km,
        "departures": outcome.departures,
        "collisions": outcome.collisions,
        "stopped_at_end": outcome.stopped and bool(abs(stations[-1] - end) < _IN_VIEW),
        "rms_error": float(np.sqrt(np.mean(errors**2))),
        "most_error": float(np.abs(errors).max()),
    }
