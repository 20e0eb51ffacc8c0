"""Risk and predicted occupancy from simulated readings, against closed forms and a float calculation."""

import math
from dataclasses import replace

import numpy as np
import pytest

from gridfuse import Tracker
from gridfuse.presets import load_preset
from gridfuse.results import Alert, Risk
from gridfuse.sim import Body, Drive, Flaws, Simulation, Still, World, line, models
from gridfuse.sim.motion import Arc

RIG = load_preset("kitti")
FRONT, SIDE = 2.25, 0.9
NORTH = math.pi / 2


def drive(bodies, vehicle, seconds, tracker=None):
    """A scene every 0.1 s, the last at `seconds`."""
    tracker = tracker or Tracker(RIG)
    simulation = Simulation(RIG, Drive(World(bodies), vehicle, seconds + 0.1, heading=0.6), Flaws(dropouts=0))
    return [tracker.step_frame(frame) for frame in simulation.frames()]


def crate(near_x, y=0.0):
    return Body(models.box(1, 1, 1.5), Still(near_x + 0.5, y))


def test_the_time_to_a_standing_box_is_its_distance_over_the_speed():
    for scene in drive([crate(FRONT + 40)], line(0, 0, 0, 10), 3.7)[5:]:
        left, risk = 4 - scene.time, scene.risk
        if left > 3.05:
            assert (risk.time_to_collision, risk.alert, max(risk.probability)) == (None, Alert.NONE, 0)
        elif left < 2.95:
            assert risk.time_to_collision == pytest.approx(left, abs=0.04)
            assert risk.alert == (risk.time_to_collision <= 2) + (risk.time_to_collision <= 1)
            assert [p > 0.5 for p in risk.probability] == [at > risk.time_to_collision for at in Risk.horizons]
            assert list(risk.probability) == sorted(risk.probability)
            assert risk.seen_for == pytest.approx(left, abs=0.1)


@pytest.mark.parametrize(("clearance", "alerts"), [(-0.2, True), (0.5, False)])
@pytest.mark.parametrize("speed", [8, -8])
def test_only_what_overlaps_the_footprint_alerts_in_either_gear(speed, clearance, alerts):
    scenes = drive([crate(math.copysign(20, speed), SIDE + clearance + 0.5)], line(0, 0, 0, speed), 1.5)
    assert any(scene.risk.alert for scene in scenes) == alerts


def test_in_reverse_the_path_is_seen_from_the_rear_bumper():
    scene = drive([crate(-FRONT - 16 - 1)], line(0, 0, 0, -4), 1.5)[-1]
    assert (scene.risk.time_to_collision, scene.risk.seen_for) == pytest.approx((2.5, 2.5), abs=0.15)


def test_the_course_bends_with_the_yaw_rate():
    on_the_arc = Body(models.pole(2, 0.3), Still(*Arc(15, 1).at(18)[:2]))
    assert drive([on_the_arc], Arc(15, 6), 1)[-1].risk.time_to_collision == pytest.approx(1.6, abs=0.06)
    assert not any(scene.risk.alert for scene in drive([crate(14)], Arc(15, 6), 1))


def test_a_car_ahead_at_the_same_speed_never_alerts_even_at_the_start():
    scenes = drive([Body(models.car(), line(12, 0, 0, 10))], line(0, 0, 0, 10), 2)
    assert not any(scene.risk.alert for scene in scenes)


def test_braking_ahead_is_allowed_for():
    # The gap of 14.4 m closes as 2.5 (t - 1)², at 3.4 s. At steady speeds it would seem to last 3.1 s more at 1.9 s.
    car = Body(models.car(4), line(FRONT + 16.4, 0, 0, [(1, 15), (4, 0)]))
    scenes = drive([car], line(0, 0, 0, 15), 2.6)
    assert not any(scene.risk.alert for scene in scenes[:12])
    assert any(scene.risk.alert for scene in scenes[:20])
    assert np.median([abs(scene.time + scene.risk.time_to_collision - 3.4) for scene in scenes[19:]]) < 0.3


def test_a_mover_hits_a_standing_vehicle_but_a_wall_beside_it_does_not():
    wall = Body(models.wall(20, 2), Still(0, -SIDE - 0.15 - 0.1))
    scenes = drive([wall, Body(models.box(1, 1, 1.6), line(0, SIDE + 0.5, -NORTH, 3, 4))], Still(), 2.5)
    assert not any(scene.risk.alert for scene in scenes[:18])
    errors = [abs(scene.time + scene.risk.time_to_collision - 4) for scene in scenes[15:]]
    assert np.median(errors) < 0.1
    assert max(errors) < 0.3


def test_unseen_space_adds_no_risk_and_is_not_called_seen():
    tracker, frames = Tracker(RIG), Simulation(RIG, Drive(World(), line(0, 0, 0, 10), 0.5)).frames()
    risk = [tracker.step_frame(replace(frame, readings={})) for frame in frames][-1].risk
    assert (max(risk.probability), risk.seen_for) == (0, 0)
    assert tracker.predict(1) == pytest.approx(0.5, abs=1e-4)


def chance_of_collision(scene, speed, random, margin=0.1):
    """By Monte Carlo in floats, from the one reported object: its outline against the footprint every 20 ms."""
    [thing] = scene.objects
    edge = np.linspace(-0.5, 0.5, 21)
    outline = np.concatenate([(edge * thing.length + side * 0.5j * thing.width) for side in (1, -1)])
    outline = np.concatenate([outline, *(side * 0.5 * thing.length + 1j * edge * thing.width for side in (1, -1))])
    times = np.arange(0, 3.001, 0.02)
    velocities = random.multivariate_normal([thing.vx, thing.vy], thing.velocity_covariance, 300) @ [1, 1j]
    centres = complex(thing.x, thing.y) - complex(*scene.pose[:2, 3]) + velocities[:, None] * times
    points = (centres[..., None] + outline * np.exp(1j * thing.yaw)) * np.exp(-0.6j) - speed * times[:, None]
    inside = ((np.abs(points.real) < FRONT + margin) & (np.abs(points.imag) < SIDE + margin)).any(axis=2)
    return thing.confidence * np.interp(Risk.horizons, times, np.maximum.accumulate(inside, axis=1).mean(axis=0))


@pytest.mark.parametrize("ahead", [-5.5, -3.5, 0, 2, 3])
def test_the_probability_for_a_crossing_cyclist_matches_a_float_monte_carlo(ahead):
    scene = drive([Body(models.cyclist(), line(FRONT + 28, ahead, NORTH, 5, 3.5))], line(0, 0, 0, 8), 2)[-1]
    expected = chance_of_collision(scene, 8, np.random.default_rng(0))
    assert np.abs(scene.risk.probability - expected).max() < 0.2
    assert ahead or expected[-1] > 0.9


def test_the_prediction_moves_a_mover_and_keeps_the_rest():
    tracker = Tracker(RIG)
    grid = drive([crate(8, -5), Body(models.car(), line(14, -12, NORTH, 8))], Still(), 1.5, tracker)[-1].grid

    def at(horizon, x, y):
        world = complex(x, y) * np.exp(0.6j) - complex(*grid.origin)
        return tracker.predict(horizon)[int(world.imag / 0.2), int(world.real / 0.2)]

    for horizon in (0, 1, 2):
        assert at(horizon, 13.7, 8 * horizon) > 0.9
        assert max(at(horizon, 8 + depth, -5) for depth in (-0.1, 0, 0.1)) > 0.9
        assert at(horizon, 5, 5) < 0.15
        assert at(horizon, 24, -15) == pytest.approx(0.5, abs=0.02)  # behind the box
    assert at(0, 13.7, 8) < 0.15
    assert at(2, 13.2, 0) < 0.55
