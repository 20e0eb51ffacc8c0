"""Trajectories, frame timing, the truth, the scenario set and the presets."""

import math
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from gridfuse import GridfuseError, Rig
from gridfuse.evaluation.labels import comparisons
from gridfuse.evaluation.simulated import labelled_frames
from gridfuse.presets import load_preset, preset_names
from gridfuse.sim import Drive, Flaws, Route, Simulation, Still, World, demo_source, line, make_scenario, models
from gridfuse.sim.scenarios import SCRIPTS
from gridfuse.sim.stage import Stage

GRID = {"resolution": 0.2, "size": [512, 512]}
SENSOR = {"name": "roof", "position": [0, 0, 1.73], "layers": 16, "beams": 1100, "range": [0.5, 50], "rate_hz": 4}
COARSE = Rig.from_dict({"grid": GRID, "sensor": [SENSOR]})


def test_a_route_integrates_its_speeds():
    route = Route([(1, 2), (1, 3)], [(1, 10), (3, 0), (4, 0), (6, 4)])
    assert [route.at(time).y - 2 for time in (-1, 0, 1, 2, 3.5, 6, 7)] == pytest.approx([-10, 0, 10, 17.5, 20, 24, 28])
    assert route.at(3.5)[2:5] == pytest.approx((math.pi / 2, 0, 0))
    assert line(5, 6, 2.0, [(0, 1), (9, 7)], at_time=4).at(4)[:3] == pytest.approx((5, 6, 2.0))


def test_velocity_is_the_change_of_position_round_a_corner():
    route = Route([(0, 0), (20, 0), (20, 20)], [(0, 8), (4, 3)], rounding=6)
    for time in np.arange(0, 8, 0.13):
        before, now, after = (route.at(time + shift) for shift in (-0.01, 0, 0.01))
        assert (now.vx, now.vy) == pytest.approx(((after.x - before.x) / 0.02, (after.y - before.y) / 0.02), abs=0.05)
    assert route.at(9)[::2][:2] == pytest.approx((20, math.pi / 2))


@pytest.mark.parametrize(
    ("points", "speed"), [([(0, 0)], 1), ([(0, 0), (0, 0)], 1), ([(0, 0), (1, 0)], [(2, 1), (1, 1)])]
)
def test_an_impossible_route_is_refused(points, speed):
    with pytest.raises(GridfuseError, match="route"):
        Route(points, speed)


def test_frames_come_irregularly_and_some_are_dropped():
    planar = Rig.from_dict({"grid": GRID, "sensor": [SENSOR | {"layers": 1, "beams": 4, "rate_hz": 20}]})
    simulation = Simulation(planar, Drive(World(), duration=20), Flaws(time_jitter=0.2, dropped_frames=0.1))
    ticks = np.array([frame.time for frame in simulation.frames()]) * 20
    assert len(ticks) == simulation.frame_count == pytest.approx(360, abs=20)
    assert (np.diff(ticks) > 0).all()
    assert 0.15 < np.abs(ticks - ticks.round()).max() <= 0.2


def test_each_sensor_reports_at_its_own_rate():
    sensors = [SENSOR | {"name": str(rate), "beams": 4, "rate_hz": rate} for rate in (25, 10)]
    frames = Simulation(Rig.from_dict({"grid": GRID, "sensor": sensors}), Drive(World(), duration=2)).frames()
    assert Counter(name for frame in frames for name in frame.readings) == {"25": 50, "10": 20}


def test_the_truth_counts_the_points_that_lie_in_each_box_and_gives_its_motion():
    scenario = make_scenario("cyclist_van", 1)
    simulation = Simulation(COARSE, scenario.drive, Flaws(range_noise=0))
    now, later = simulation.observe(3), simulation.observe(3.1)
    to_world = now.frame.pose @ COARSE.sensors[0].mount
    points = now.frame.readings["roof"] @ to_world[:3, :3].T + to_world[:3, 3]
    assert sum(true.returns > 20 for true in now.objects) >= 2
    for true, moved in zip(now.objects, later.objects, strict=True):
        local = (points[:, 0] - true.x + 1j * (points[:, 1] - true.y)) * np.exp(-1j * true.yaw)
        inside = (abs(local.real) < true.length / 2 + 0.08) & (abs(local.imag) < true.width / 2 + 0.08)
        assert np.sum(inside & (points[:, 2] > true.z + 0.3)) == np.sum(true.return_heights > 0.3)
        assert (moved.x - true.x, moved.y - true.y) == pytest.approx((0.1 * true.vx, 0.1 * true.vy), abs=1e-6)


def test_a_stage_refuses_bodies_that_would_collide():
    stage = Stage(np.random.default_rng(0), duration=10)
    stage.drive_along(line(0, 0, 0, 10.0))
    assert not stage.add(models.car(), line(50, 0, math.pi / 2, 5.0, at_time=5))
    assert stage.add(models.car(), line(50, 0, math.pi / 2, 5.0, at_time=8))
    assert stage.add(models.box(10, 1, 1), Still(0, 20, math.pi / 4))
    assert stage.add(models.box(1, 1, 1), Still(2, 18))
    assert not stage.add(models.box(1, 1, 1), Still(3, 23))


def test_the_seed_decides_everything():
    first, again, other = (make_scenario("vegetation", seed) for seed in (5, 5, 6))
    assert first.parameters == again.parameters
    assert all(first.parameters[name] != other.parameters[name] for name in ("speed", "heading_deg", "grass_height"))
    clouds = [[f.readings["roof"].tobytes() for f in islice(s.simulation(COARSE).frames(), 2)] for s in (first, again)]
    assert clouds[0] == clouds[1]


def scored_moving(simulation):
    truth = [labelled for _, labelled in labelled_frames(simulation)]
    return [(step.frame, label) for step in comparisons(truth, [()] * len(truth)) for label in step.moving]


SHOWN = {
    "street": {"car", "cyclist", "pedestrian"},
    "walk_together": {"pedestrian"},
    "cyclist_van": {"cyclist", "van"},
    "occlusion": {"car", "cyclist", "pedestrian"},
    "stop_and_go": {"car", "pedestrian"},
    "long_vehicle": {"lorry", "bus"},
    "vegetation": {"cyclist"},
    "slopes": {"car", "cyclist"},
    "motorway": {"car"},
    "far_cyclists": {"cyclist"},
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_scenario_shows_what_it_is_about(name):
    scored = scored_moving(make_scenario(name, 0).simulation(COARSE))
    assert {label.kind for _, label in scored} >= SHOWN[name]
    if name == "far_cyclists":
        assert all(29 < label.distance(frame) <= 40 for frame, label in scored if label.kind == "cyclist")
    if name == "motorway":
        assert min(label.speed for _, label in scored) > 18


def test_the_demo_is_lively():
    movers = Counter(kind for _, kind in {(label.id, label.kind) for _, label in scored_moving(demo_source(COARSE))})
    assert min(movers["car"], movers["cyclist"], movers["pedestrian"]) >= 2


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_loads_and_sees_the_demo(name):
    rig = load_preset(name.upper())
    moment = next(demo_source(rig).moments())
    assert list(moment.frame.readings) == [sensor.name for sensor in rig.sensors]
    assert sum(true.returns for true in moment.objects) > 20


def test_the_zoe_preset_has_the_source_vehicles_beams():
    assert sum(sensor.layers * sensor.beams for sensor in load_preset("zoe").sensors) == 3520


def test_unknown_names_are_answered_with_the_choices():
    with pytest.raises(GridfuseError, match="vlp16"):
        load_preset("../kitti")
    with pytest.raises(GridfuseError, match="motorway"):
        make_scenario("highway")
