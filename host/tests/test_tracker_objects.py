"""What the tracker says of objects, and that they keep their ids."""

import math
from dataclasses import replace

import numpy as np
import pytest

import gridfuse
from gridfuse.evaluation.measures import score
from gridfuse.evaluation.runs import track
from gridfuse.evaluation.simulated import labelled_frames
from gridfuse.presets import load_preset
from gridfuse.sim import Route, Still, line, make_scenario, models
from host.tests.tracker_scenes import (
    NORTH,
    RIG,
    TRAFFIC,
    assert_all_followed,
    changed_rig,
    distance,
    pairs,
    report_of,
    ticks,
    tracked,
    velocity_error,
    watch,
)

CHI_SQUARED_95 = 5.99  # with two degrees of freedom, whose mean is 2


def ids_of(moments, scenes, number):
    return {found.id for _, found in pairs(moments, scenes, number)}


def test_boxes_yaw_age_and_confidence():
    moments = watch(TRAFFIC, ticks(3))
    scenes = tracked(moments)
    assert_all_followed(moments[12:], scenes[12:])
    for number in range(len(TRAFFIC)):
        both = pairs(moments[12:], scenes[12:], number)
        for (true, found), scene in zip(both, scenes[12:], strict=True):
            assert distance(found, true) < 0.4
            assert (found.length, found.width) == pytest.approx((true.length, true.width), abs=0.65)
            assert abs(math.remainder(found.yaw - true.yaw, math.tau)) < math.radians(15)
            assert scene.time - 0.6 <= found.age <= scene.time + 1e-6
            assert 0.7 < found.confidence < 1
        assert np.diff([found.age for _, found in both]) == pytest.approx(0.1, abs=1e-3)


def test_covariances_cover_the_true_errors_without_being_vague():
    runs = (track(RIG, labelled_frames(make_scenario(name, 100).simulation(RIG))) for name in ("street", "stop_and_go"))
    matches = [match for run in runs for match in score(run.truth, run.reports).matches]
    for name, parts in ("position_covariance", ("x", "y")), ("velocity_covariance", ("vx", "vy")):
        covariances = np.array([getattr(match.report, name) for match in matches])
        errors = np.array([[getattr(m.report, part) - getattr(m.label, part) for part in parts] for m in matches])
        assert np.linalg.eigvalsh(covariances).min() > 0
        squared = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(covariances), errors)
        assert np.mean(squared < CHI_SQUARED_95) > 0.93
        assert 0.4 < squared.mean() < 4


def test_a_car_s_place_is_least_sure_along_its_length():
    (car,) = tracked(watch([(models.car(), line(-4, 4, 0.7, 6.0))], ticks(1.5)))[-1].objects
    variances, axes = np.linalg.eigh(car.position_covariance)
    assert variances[1] > 1.5 * variances[0]
    assert abs(axes[:, 1] @ [math.cos(0.7), math.sin(0.7)]) > 0.98


def test_a_long_vehicle_seen_from_the_side_is_one_object():
    moments = watch([(models.bus(14), line(10, 0, NORTH, 6.0, at_time=2.5))], ticks(4))
    scenes = tracked(moments)
    assert_all_followed(moments[12:], scenes[12:])
    assert scenes[25].objects[0].length == pytest.approx(14, abs=0.8)


def test_parked_cars_and_hedges_that_come_into_view_are_no_objects():
    parked = [(models.car(), Still(x, 3.5)) for x in range(-10, 22, 6)]
    moments = watch([*parked, (models.hedge(40, 1, 1.6), Still(0, -5))], ticks(4), line(-25, 0, 0, 9.0))
    assert not any(scene.objects for scene in tracked(moments))


def test_an_object_that_appears_in_long_empty_space_is_tracked():
    empty = watch([], ticks(1)) * 60
    times = [60 + time for time in ticks(2)]
    moments = watch([(models.cyclist(), line(9, -3, NORTH, 4.0, at_time=60))], times)
    waiting = [replace(moment, frame=replace(moment.frame, time=n / 10)) for n, moment in enumerate(empty)]
    tracker = gridfuse.Tracker(RIG)
    assert not any(tracker.step_frame(moment.frame).objects for moment in waiting)
    assert_all_followed(moments[6:], [tracker.step_frame(moment.frame) for moment in moments][6:])


def test_people_who_walk_together_and_part_end_as_two_and_no_id_is_lost():
    people = [(models.pedestrian(), Route([(6, y), (10, y), (12, 8 * y)], 1.4, rounding=0.4)) for y in (-0.28, 0.28)]
    moments = watch(people, ticks(6))
    scenes = tracked(moments)
    assert_all_followed(moments[48:], scenes[48:])
    assert set() < {found.id for found in scenes[20].objects} <= {found.id for found in scenes[-1].objects}


def test_people_who_meet_and_part_again_keep_their_ids():
    ways = [[(5, 8 * y), (7, y), (9, y), (11, 8 * y)] for y in (-0.3, 0.3)]
    moments = watch([(models.pedestrian(), Route(way, 1.4, rounding=0.4)) for way in ways], ticks(7))
    scenes = tracked(moments)
    for number in 0, 1:
        assert len(ids_of([moments[15], moments[-1]], [scenes[15], scenes[-1]], number)) == 1
    assert len(scenes[-1].objects) == 2


def test_a_cyclist_who_passes_close_by_a_van_stays_apart_from_it():
    moments = watch([(models.van(), line(2, 8, 0, 2.0)), (models.cyclist(), line(-8, 6.2, 0, 6.0))], ticks(5))
    assert_all_followed(moments[17:], tracked(moments)[17:])


def test_a_bus_that_a_screen_cuts_in_two_ends_as_one_under_its_first_id():
    screen = (models.building(0.5, 2.2, 3), Still(6, 0))
    moments = watch([(models.bus(12), line(14, 0, NORTH, 4.0)), screen], ticks(4))
    scenes = tracked(moments)
    (bus,) = scenes[-1].objects
    assert bus.id == min(found.id for scene in scenes for found in scene.objects)
    assert bus.length == pytest.approx(12, abs=1)


@pytest.mark.parametrize(
    ("model", "speed", "screen"),
    [(models.pedestrian(), 1.5, 1.5), (models.cyclist(), 4.0, 4.0), (models.car(), 7.0, 9.0)],
    ids=["pedestrian", "cyclist", "car"],
)
def test_an_occlusion_keeps_the_id_and_shows_in_confidence_and_covariance(model, speed, screen):
    kiosk = (models.building(1, screen, 3), Still(10, 0))
    moments = watch([(model, line(14, 0, NORTH, speed, at_time=3)), kiosk], ticks(6))
    scenes = tracked(moments)
    hidden = [number for number, moment in enumerate(moments) if not moment.objects[0].returns]
    assert len(hidden) >= 8
    before, coasting, after = (report_of(moments[n].objects[0], scenes[n]) for n in (15, hidden[1], -1))
    assert before.id == coasting.id == after.id
    assert coasting.confidence < min(before.confidence, after.confidence)
    assert np.trace(coasting.velocity_covariance) > np.trace(before.velocity_covariance)
    assert scenes[hidden[-1]].objects == ()
    assert after.age > 5


@pytest.mark.parametrize(("model", "speed"), [(models.pedestrian(), 1.5), (models.car(), 6.0)], ids=["walker", "car"])
def test_stop_and_go_keeps_the_id(model, speed):
    pace = [(2, speed), (4, 0), (7, 0), (9.5, speed)]
    moments = watch([(model, line(8, 5, 0.2, pace, at_time=4))], ticks(10))
    scenes = tracked(moments)
    assert len(ids_of(moments[12:], scenes[12:], 0)) == 1
    for true, found in pairs(moments[52:70], scenes[52:70], 0):
        assert velocity_error(found, true) < 0.3
        assert abs(found.yaw - true.yaw) < math.radians(20)
    assert velocity_error(scenes[-1].objects[0], moments[-1].objects[0]) < 0.5


@pytest.mark.parametrize("velocity", [(0, 1.5), (0, 3), (3, 3)])
def test_a_car_that_moves_broadside_is_one_object(velocity):
    """Its 4 m side lies across its way, so it is wider than a lane."""
    ground = np.mgrid[-24:24:0.25, -24:24:0.25, 0:1].reshape(3, -1).T
    block = np.mgrid[-2:2.01:0.1, -0.9:0.91:0.1, 0.4:1.5:0.5].reshape(3, -1).T
    sides = block[(abs(block[:, :2]) > (1.95, 0.85)).any(axis=1)]
    tracker, (sensor,) = gridfuse.Tracker(RIG), RIG.sensors
    for time in ticks(2.5):
        centre = np.array([8, -6]) + np.multiply(velocity, time)
        points = np.vstack([ground, sides + np.append(centre, 0)]) - sensor.position
        objects = tracker.step({sensor.name: points}, time).objects
        if time >= 1.2:
            (found,) = objects
            assert math.dist((found.x, found.y), centre) < 0.5
            assert math.dist((found.vx, found.vy), velocity) < 0.5


def test_a_stroller_in_a_room_becomes_an_object():
    tracker = gridfuse.Tracker(load_preset("indoor"))
    angles = np.radians(np.arange(-180, 180))
    rays = np.exp(1j * angles)
    walls = 4.02 / np.maximum(abs(rays.real), abs(rays.imag))
    for time in ticks(1.5):
        centre = -2 - 2j + (0.44 + 0.33j) * time
        seen = centre / rays  # along and across each ray
        front = seen.real - np.sqrt(np.maximum(0.25**2 - seen.imag**2, 0))
        ranges = np.where((seen.real > 0) & (abs(seen.imag) < 0.25), front, walls)
        scan = gridfuse.Scan(ranges, angles[0], math.radians(1))
        objects = tracker.step({tracker.rig.sensors[0].name: scan}, time).objects
    (found,) = objects
    assert abs(complex(found.x, found.y) - centre) < 0.25
    assert (found.vx, found.vy) == pytest.approx((0.44, 0.33), abs=0.15)


def test_a_slow_walker_is_followed_on_coarse_cells():
    moments = watch([(models.pedestrian(), line(8, -5, NORTH, 1.0))], ticks(2.5))
    scenes = tracked(moments, changed_rig(grid={"resolution": 0.4, "size": [256, 256]}))
    assert_all_followed(moments[12:], scenes[12:])


def test_a_standing_vehicle_follows_a_lone_box_with_no_free_space_around_it():
    tracker = gridfuse.Tracker("kitti")
    x, y, z = np.meshgrid(np.arange(-2, 2, 0.1), np.arange(5.1, 6.9, 0.1), [-1.2, -0.8, -0.4])
    for time in ticks(2):
        scene = tracker.step({"roof": np.stack([x + 2 * time, y, z], -1).reshape(-1, 3)}, time)
    (found,) = scene.objects
    assert (found.vx, found.vy) == pytest.approx((2, 0), abs=0.2)


def test_a_time_or_an_angle_step_that_makes_no_sense_is_refused():
    tracker = gridfuse.Tracker("kitti")
    with pytest.raises(gridfuse.GridfuseError, match="finite number of seconds"):
        tracker.step({}, None)
    with pytest.raises(gridfuse.GridfuseError, match="angle_increment of 0"):
        tracker.step({"roof": gridfuse.Scan([5.0, 5.0], 0.0, 0.0)}, 0.0)
