"""Learning on the fly, and the two measures of it."""

from __future__ import annotations

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from gridfuse import GridfuseError
from gridfuse.evaluation.steering import TRAJECTORIES, auroc, evaluate_steering
from gridfuse.evaluation.steering_recorded import evaluate_recorded, ridge_answers
from gridfuse.steering import offline
from gridfuse.steering.follower import SMOOTHING_S, Smoother
from gridfuse.steering.learner import Buffer, Learner, Teaching
from gridfuse.steering.recordings import open_drive
from gridfuse.steering.retina import MODEL_CAR_LOCK
from gridfuse_codegen.steering_network import RetinaLayout, SteeringNetwork


def stripes(count: int) -> list[tuple[Any, float]]:
    """A bright band, to be steered toward."""
    noise, turns = np.random.default_rng(0).normal(0, 8, (count, 30, 32)), np.sin(np.arange(count) / 15)
    bands = 60 + 120 * np.exp(-(((np.arange(32) - 15.5 + 9 * turns[:, None, None]) / 4) ** 2))
    return list(zip((bands + noise).astype(np.uint8), turns.tolist(), strict=True))


def test_the_short_closed_loop(tmp_path: Path) -> None:
    scores: dict[str, Any] = json.loads(json.dumps(evaluate_steering(seed=5, short=True, out=tmp_path)))
    assert (scores["km"], scores["departures"]) == (pytest.approx(1.8, abs=0.02), 0)
    assert scores["irre_auroc"] >= 0.9
    assert scores["ablation.both.rms_offset"] < scores["ablation.no_transformations.rms_offset"]
    assert scores["ablation.neither.departures"] > scores["ablation.no_transformations.departures"]
    with (tmp_path / TRAJECTORIES).open() as file:
        offsets = [float(row["lane_offset"]) for row in csv.DictReader(file) if row["taught_with"] == "both"]
    assert np.abs(offsets).max() == pytest.approx(scores["most_offset"], abs=1e-3)


def test_a_long_bend_neither_fills_the_buffer_nor_tilts_it() -> None:
    random = np.random.default_rng(0)
    buffer = Buffer(600, random)
    for middle in [0.0] * 40 + [0.3] * 80:
        locks = (middle + random.uniform(-0.5, 0.5, 15)).astype(np.float32)
        buffer.add(np.broadcast_to((128 + 100 * locks).astype(np.uint8)[:, None, None], (15, 30, 32)), locks)
    assert abs(buffer.locks.mean()) < 0.1
    assert buffer.retinas[:, 0, 0] == pytest.approx(128 + 100 * buffer.locks, abs=1)


def test_a_seed_gives_one_network_and_later_frames_leave_a_copy_alone() -> None:
    def taught(seed: int) -> tuple[Learner, SteeringNetwork]:
        learner = Learner(RetinaLayout(), 1.0, Teaching(hidden=2, views=2, buffer=20, seed=seed))
        for frame in stripes(20):
            learner.learn(*frame)
        return learner, learner.network()

    learner, network = taught(1)
    learner.learn(*stripes(1)[0])
    assert network.to_bytes() == taught(1)[1].to_bytes() != taught(2)[1].to_bytes()


def test_bad_teaching_is_refused() -> None:
    learner = Learner(RetinaLayout(), 1.0)
    with pytest.raises(GridfuseError, match="curvature is nan"):
        learner.learn(stripes(1)[0][0], float("nan"))
    with pytest.raises(GridfuseError, match="not been taught"):
        learner.network()
    with pytest.raises(GridfuseError, match="hidden is from 1 to 64, not 0"):
        Teaching(hidden=0)
    with pytest.raises(GridfuseError, match="full lock"):
        Learner(RetinaLayout(), 0.0)


def test_held_out_commands_reach_only_the_score(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(offline, "_MOST_PASSES", 2)
    frames = stripes(400)
    turned = frames[:320] + [(image, -curvature) for image, curvature in frames[320:]]
    times = [at / 20 for at in range(400)]
    honest: dict[str, Any] = evaluate_recorded(lambda: frames, times, None, 1.0)
    assert honest["correlation"] > 0.95
    assert evaluate_recorded(lambda: turned, times, None, 1.0)["correlation"] == -honest["correlation"]
    paused = evaluate_recorded(lambda: frames, range(0, 4000, 10), None, 1.0)
    assert paused["correlation"] == honest["unsmoothed_correlation"] != honest["correlation"]


def test_a_real_model_car_is_followed_better_than_by_the_ridge(lidar_data: Path) -> None:
    drive = open_drive(lidar_data.with_name("vision") / "donkeycar-steering/office.csv")
    frames: list[Any] = [(sample.image.pixels(), sample.curvature) for sample in drive]
    scores: dict[str, Any] = evaluate_recorded(
        lambda: frames, [sample.image.time for sample in drive], None, MODEL_CAR_LOCK
    )
    assert scores["correlation"] > max(scores["ridge_correlation"] + 0.1, 0.6)


def test_the_ridge_is_least_squares_with_a_penalty() -> None:
    random = np.random.default_rng(0)
    retinas, known = random.integers(0, 256, (50, 12), np.uint8), random.normal(1, 1, 40)
    rows = np.column_stack([retinas / 255, np.ones(50)])
    weights = np.linalg.lstsq(np.vstack([rows[:40], np.eye(12, 13)]), np.r_[known, np.zeros(12)], rcond=None)[0]
    assert ridge_answers(retinas, known)[1] == pytest.approx(rows[40:] @ weights)


def test_auroc_is_the_rank_statistic() -> None:
    familiar, strange = np.random.default_rng(0).normal([[1], [0]], 1, (2, 200)).round(1)
    assert auroc(familiar, strange) == pytest.approx(mannwhitneyu(familiar, strange).statistic / 200**2, abs=1e-4)


def test_smoothing_follows_time_and_forgets_over_a_pause() -> None:
    smoother = Smoother()
    assert smoother(1.0, 10.0) == 1.0
    assert smoother(0.0, 10.0 + SMOOTHING_S) == pytest.approx(1 / np.e)
    assert smoother(-1.0, 20.0) == pytest.approx(-1.0)
    assert smoother(0.5, 0.0) == 0.5
