"""Winding roads, the bicycle model and the closed loop, against geometry that is worked out another way."""

import math
from dataclasses import replace

import numpy as np
import pytest

from gridfuse.sim import Body, SimulatedCamera, Still, World, models
from gridfuse.sim.bicycle import Bicycle, Chassis
from gridfuse.sim.paint import ASPHALT, LAWN, MARKING
from gridfuse.sim.road_kinds import KINDS, RoadKind
from gridfuse.sim.roads import Along, Road, Roads
from gridfuse.steering.driving import CAMERA, Command, Course, Loop, Senses, Teacher, course, drive
from gridfuse_codegen.errors import GridfuseError


def surfaces(paint, places):
    x, y = np.array(places)[:, :2].T
    return [paint.surfaces[number] for number in paint.at(x, y)]


def straight(kind="lined", **changes):
    return Course(Road(kind, length=300, straight=math.inf), **changes)


@pytest.mark.parametrize("tightest", [30, 80])
def test_a_place_is_located_where_a_search_of_the_whole_line_finds_it(tightest):
    road, random = Road(seed=4, length=1500, tightest=tightest, start=(500, -70, 2.0)), np.random.default_rng(0)
    stations = np.arange(0, 1500, 0.1)
    line = np.array([complex(*road.pose(station)[:2]) for station in stations])
    assert np.abs(np.diff(line)) == pytest.approx(0.1, abs=2e-3)
    bends = np.diff(np.unwrap(np.angle(line[10::10] - line[:-10:10])))
    assert 0.7 / tightest < np.abs(bends).max() < 1.01 / tightest
    for place in random.choice(line[200:-200], 200) + random.uniform(-7, 7, (200, 2)) @ (1, 1j):
        nearest = np.abs(line - place).argmin()
        heading = np.angle(line[nearest + 5] - line[nearest - 5])
        found = road.locate(place.real, place.imag, heading + 0.1)
        assert found.station == pytest.approx(stations[nearest], abs=0.25)
        assert found.offset == pytest.approx(((place - line[nearest]) * np.exp(-1j * heading)).imag, abs=0.02)
        assert found.heading_error == pytest.approx(0.1, abs=0.01)
        assert found.curvature == pytest.approx(bends[nearest // 10 - 1], abs=0.15 / tightest)


def test_paint_lies_where_the_truth_says_even_100_km_on():
    road = Road(RoadKind(marking=MARKING, lanes=2, shoulder=0.5), seed=2, length=100_000)
    stations = np.arange(99_000, 99_500, 0.25)
    for offset, surface in {-2.5: LAWN, -2.1: ASPHALT, -1.8: MARKING, 0: ASPHALT, 5.4: MARKING, 6.1: LAWN}.items():
        assert set(surfaces(road, [road.pose(station, offset) for station in stations])) == {surface}
    dashes = surfaces(road, [road.pose(station, 1.8) for station in stations])
    assert dashes.count(MARKING) / len(dashes) == pytest.approx(0.4, abs=0.03)
    assert road.locate(*road.pose(99_000, 3.0))[2:4] == pytest.approx((1, -0.6), abs=0.01)


def test_a_road_changes_its_kind_and_a_side_road_leaves_it():
    road = Road("lined", 1, changes=[(300, "unlined")])
    assert surfaces(road, [road.pose(298), road.pose(302)]) == [ASPHALT, KINDS["unlined"].surface]
    for crossing in (False, True):
        side = road.branch(100, -math.pi / 2, crossing=crossing)
        beside = [road.pose(100, offset) for offset in (-20, 20)]
        assert surfaces(Roads([road, side]), beside) == [ASPHALT, ASPHALT if crossing else LAWN]
        assert surfaces(Roads([road, side]), [road.pose(100, -1.8)]) == [ASPHALT]


def test_the_laser_sees_at_night_what_the_camera_does_not():
    night, day = (Senses(Loop(course(kind, 5))) for kind in ("night", "lined"))
    assert night.picture.max() < 12 and day.picture.max() > 120
    assert np.array_equal(night.reflectance, day.reflectance) and np.ptp(night.reflectance[10:]) > 150
    down = math.radians(19) + math.atan(23.5 / 68)
    assert night.ranges[-1, 47] == pytest.approx(2 / math.sin(down), abs=0.08)


def test_bare_ground_looks_the_same_with_and_without_casting_rays():
    road, camera = Road(seed=1), SimulatedCamera(CAMERA)
    behind = [Body(models.ball(), Still(-30, 0))]
    bare, cast = (camera.view(World(bodies, paint=road), np.eye(4)) for bodies in ((), behind))
    assert bare.ranges == pytest.approx(cast.ranges) and np.mean(bare.pixels != cast.pixels) < 1e-3


def test_the_bicycle_keeps_to_its_circle_and_its_limits():
    car, chassis = Bicycle(0, 0, 0, speed=10), Chassis()
    car.step(1.0, 10, 0.05)
    assert car.wheel_angle == pytest.approx(0.05 * chassis.steering_rate)
    places = []
    for _ in range(200):
        car.step(1.0, 10, 0.05)
        places.append(complex(car.x, car.y))
    assert np.ptp(np.real(places[100:])) == pytest.approx(2 * chassis.wheelbase / math.tan(chassis.lock), rel=0.01)
    before = car.travelled
    for _ in range(40):
        car.step(0, 0, 0.05)
    assert car.speed == 0 and car.travelled - before == pytest.approx(10**2 / (2 * chassis.braking), rel=0.01)


def test_the_teacher_wanders_a_little_and_a_pilot_that_never_steers_departs():
    run = course("unlined", 7, 1500)
    taught = drive(run, Teacher(run))
    assert (taught.departures, taught.km) == (0, pytest.approx(1.5, abs=0.01))
    assert 0.03 < taught.column("lane_offset").std() < 0.15
    assert drive(run, lambda _: Command(0, 15)).departures > 10


def test_a_departure_is_the_first_wheel_over_the_line_or_off_the_road():
    run = straight(heading_error=0.02)
    for keep_lane, edge in ((True, 1.8), (False, 6.0)):
        outcome = drive(run, lambda _: Command(0, 15), keep_lane=keep_lane, until=lambda loop: loop.departures > 0)
        assert outcome.steps[-1].y + 2.7 * 0.02 + 0.8 == pytest.approx(edge, abs=0.02)


def test_a_collision_ends_the_drive_and_a_near_miss_is_measured():
    run = straight()
    slow = Body(models.box(4, 2, 1), Along(run.road, 105.5, 5))
    outcome = drive(replace(run, bodies=[slow]), lambda _: Command(0, 15))
    assert (outcome.collisions, outcome.steps[-1].time) == (1, pytest.approx(10, abs=0.06))
    outcome = drive(replace(run, bodies=[Body(slow.model, Still(250, 2.4))]), lambda _: Command(0, 15))
    assert (outcome.collisions, outcome.least_clearance) == (0, pytest.approx(0.5, abs=0.01))


def test_a_far_body_comes_into_view_as_the_vehicle_nears_it():
    run, seen = straight(bodies=[Body(models.lorry(), Still(280, 3.6))]), {}
    drive(run, Teacher(run, lambda senses, _: seen.update({round(senses.x): (senses.view.bodies == 0).any()})))
    assert not seen[30] and seen[240]


def test_mistakes_are_named():
    with pytest.raises(GridfuseError, match="no kind of road called 'gravel'; the kinds are lined"):
        Road("gravel")
    with pytest.raises(GridfuseError, match="1 m to 2000 km"):
        Road(length=math.nan)
    with pytest.raises(GridfuseError, match="not a number"):
        drive(straight(), lambda _: Command(math.nan, 1))
    with pytest.raises(GridfuseError, match="no rig"):
        drive(straight(), lambda senses: senses.frame)
