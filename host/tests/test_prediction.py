"""Lane sequences, and what the default model makes of them."""

import numpy as np
import pytest

from gridfuse.lanes import LaneMap
from gridfuse.lanes.graph import linked
from gridfuse.lanes.prediction.histories import Histories
from gridfuse.lanes.prediction.polynomials import ACROSS, ALONG
from gridfuse.lanes.prediction.predictor import Predictor
from gridfuse.lanes.prediction.roads import Roads
from gridfuse.lanes.prediction.sequences import MANOEUVRES, list_sequences
from gridfuse.lanes.prediction.traffic import TIMES, Traffic
from gridfuse.lanes.prediction.truth import roughened
from host.tests.roads import PAST, fork, lane, traffic_of

ROADS = Roads(fork())


@pytest.fixture(scope="module")
def predictor():
    return Predictor()


def likeliest(predictor, traffic, roads=ROADS):
    forecast = predictor.predict(roads, traffic)
    assert np.bincount(forecast.owner, forecast.probability) == pytest.approx(1)
    rows, starts = forecast.ranked()
    return forecast.paths[rows[starts]]


def listed(roads, *mover):
    sequences = list_sequences(roads, traffic_of(mover))
    return [(MANOEUVRES[kind], lanes) for kind, lanes in zip(sequences.manoeuvre, sequences.lanes, strict=True)]


def test_sequences_are_the_forks_within_reach_and_the_allowed_changes():
    assert listed(ROADS, -10, 10) == [("keep", ("left", "on")), ("keep", ("left", "turn")), ("right", ("right",))]
    assert listed(ROADS, -200, 10) == [("keep", ("left",)), ("right", ("right",))]
    assert listed(Roads(fork(may_change=False)), -200, 10) == [("keep", ("left",))]


def test_a_ring_road_has_no_end(predictor):
    ring = Roads(LaneMap(linked([lane("ring", 20 * np.exp(1j * np.linspace(0, 2 * np.pi, 90)), successors=("ring",))])))
    traffic = Traffic.of(20 * np.exp(0.3j * (PAST[None] - 1)), np.array([4.5]), np.array([True]))
    assert np.abs(likeliest(predictor, traffic, ring)) == pytest.approx(20, abs=1)


def test_the_polynomials_meet_their_end_states():
    along, across = (np.poly1d(np.polyfit(TIMES, [1, -2, 7, 3] @ basis, 5)) for basis in (ALONG, ACROSS))
    states = [along(0), along.deriv()(0), along.deriv(2)(0), along(3), along.deriv()(3), along[5]]
    assert states == pytest.approx([0, 1, -2, 7, 3, 0], abs=1e-6)
    states = [across.deriv(order)(time) for order in range(3) for time in (0, 3)]
    assert states == pytest.approx([1, 7, -2, 3, 0, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("roads", "mover", "vehicle"),
    [
        (ROADS, (-50, 1 + 1j), False),
        (ROADS, (-50 + 9j, 8), True),
        (ROADS, (-50, -8), True),
        (Roads(LaneMap([])), (0, 8), True),
    ],
    ids=["pedestrian", "off the map", "wrong way", "empty map"],
)
def test_what_follows_no_lane_moves_freely(predictor, roads, mover, vehicle):
    (path,) = likeliest(predictor, traffic_of(mover, vehicles=vehicle), roads)
    assert path == pytest.approx(mover[0] + mover[1] * TIMES)


@pytest.mark.parametrize("speed", [0, 4, 12, 25, 40])
def test_a_lone_steady_vehicle_keeps_its_lane_and_about_its_speed(predictor, speed):
    (path,) = likeliest(predictor, traffic_of((-250, speed)))
    assert abs(path[-1] - (-250 + 3 * speed)) < 2 + 0.05 * speed


def test_a_follower_stops_short_of_a_standing_vehicle_but_passes_a_parked_one(predictor):
    single = Roads(fork(may_change=False))
    follower, standing = likeliest(predictor, traffic_of((-100, 10), (-78, 0)), single)
    assert (standing.real - follower.real).min() > 4.5
    assert np.diff(follower.real).min() >= 0
    assert likeliest(predictor, traffic_of((-100, 10), (-78 + 2.2j, 0)), single)[0, -1].real > -73


def test_a_drift_foretells_a_lane_change_and_a_curve_a_turn(predictor):
    assert likeliest(predictor, traffic_of((-150 - 1.3j, 15 - 1j)))[0, -1].imag == pytest.approx(-3.5, abs=1)
    turning = 15j * (1 - np.exp(1j * (0.45 + 0.4 * PAST[None])))
    assert likeliest(predictor, Traffic.of(turning, np.array([4.5]), np.array([True])))[0, -1].imag > 10


def test_noise_and_short_histories_do_not_throw_it(predictor):
    random, clean = np.random.default_rng(0), traffic_of((-200, 12))
    ends = np.array([likeliest(predictor, roughened(clean, 0.2, 0.5, random))[0, -1] for _ in range(60)])
    assert np.abs(ends + 164).mean() < 2.5
    assert np.abs(ends + 164).max() < 8


@pytest.mark.parametrize("rate", [4, 10, 25])
def test_histories_are_resampled_and_start_afresh(rate):
    histories = Histories()
    for time in np.arange(2 * rate + 1) / rate:
        places = {"old": 3j * time} | ({"new": 1 + 0j} if time == 2 else {})
        old, *new = histories.add(1e9 + time, places)
    assert old == pytest.approx(3j * (2 + PAST), abs=1e-4)
    assert np.isfinite(new[0]).tolist() == [False] * 10 + [True]
    assert np.isfinite(histories.add(5.0, places)).sum() == 2
