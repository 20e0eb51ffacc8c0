"""The filtered grid: its four states and its velocities, also when there is more than there is room for."""

import numpy as np
import pytest

import gridfuse
from gridfuse.sim import Still, line, models
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan
from host.tests.tracker_scenes import (
    NORTH,
    RIG,
    TRAFFIC,
    cells_in,
    changed_rig,
    contents,
    distance,
    ticks,
    tracked,
    velocity_error,
    watch,
)

CRAMPED = changed_rig(tracker={"particles": 256, "max_objects": 2})
WALL = 24, 0, 0.3, 10
OPEN_ROAD = 8, -2, 2, 1


@pytest.fixture(scope="module")
def moments():
    return watch(TRAFFIC, ticks(3), line(0, 0, 0, 2.0))


@pytest.fixture(scope="module")
def scenes(moments):
    return tracked(moments)


def assert_states_sum_to_one(scene):
    filtered = scene.filtered
    states = np.stack([filtered.static, filtered.dynamic, filtered.empty, filtered.unknown])
    assert states.min() >= 0
    assert abs(states.sum(axis=0) - 1).max() < 1e-6


def test_the_four_states_sum_to_one(scenes):
    for scene in scenes:
        assert_states_sum_to_one(scene)


def test_cells_that_were_never_seen_are_wholly_unknown(scenes):
    seen, seen_free = np.zeros((2, 512, 600), bool)  # the world, as far as the grid travels
    for scene in scenes:
        travelled = round((scene.grid.origin[0] - scenes[0].grid.origin[0]) / scene.grid.resolution)
        window = np.s_[:, travelled : travelled + 512]
        seen[window] |= scene.grid.index != 0
        seen_free[window] |= scene.grid.index < 0
        assert (scene.filtered.unknown[~seen[window]] == 1).all()
        assert not scene.filtered.empty[~seen_free[window]].any()
    assert travelled == 29
    assert 0.1 < seen.mean() < 0.9


def test_walls_are_static_roads_empty_and_traffic_dynamic_at_its_velocity(moments, scenes):
    grid, filtered = scenes[-1].grid, scenes[-1].filtered
    wall = cells_in(grid, *WALL)
    assert filtered.static[wall].max(axis=1).min() > 0.9
    assert filtered.dynamic[wall].max() < 0.2
    assert filtered.empty[cells_in(grid, *OPEN_ROAD)].min() > 0.6
    assert not filtered.velocity[grid.index <= 0].any()
    for true in moments[-1].objects:
        around = cells_in(grid, true.x, true.y, true.length, true.length)
        hit = grid.index[around] > 0
        assert np.median(filtered.dynamic[around][hit]) > 0.8
        assert np.median(filtered.velocity[around][hit], axis=0) == pytest.approx((true.vx, true.vy), abs=0.4)


@pytest.mark.parametrize("heading", [0, NORTH])
def test_particles_alone_find_a_velocity_over_the_ground_while_the_grid_scrolls(heading):
    """A cyclist rides beside the vehicle, and another has taken the only room for an object."""
    places = np.array([-4 + 5j, -4 - 5j]) * np.exp(1j * heading)
    cyclists = [(models.cyclist(), line(place.real, place.imag, heading, 4.0)) for place in places]
    moments = watch(cyclists, ticks(2), line(0, 0, heading, 4.0))
    scene = tracked(moments, changed_rig(tracker={"max_objects": 1}))[-1]
    true = max(moments[-1].objects, key=lambda true: distance(true, *scene.objects))
    around = cells_in(scene.grid, true.x, true.y, 1.5, 1.5)
    velocity = np.average(scene.filtered.velocity[around].reshape(-1, 2), 0, scene.filtered.dynamic[around].ravel())
    assert velocity == pytest.approx((true.vx, true.vy), abs=1)


def test_a_silent_sensors_area_fades_to_unknown(moments):
    tracker = gridfuse.Tracker(RIG)
    before = [tracker.step_frame(moment.frame) for moment in moments][-1].filtered
    for step in range(1, 141):
        scene = tracker.step({}, time=2.9 + step / 2, pose=moments[-1].frame.pose)
        assert (scene.filtered.unknown >= before.unknown - 1e-6).all()
        assert scene.objects == ()
        assert not scene.filtered.dynamic.any()
        if step == 6:
            assert scene.filtered.empty.max() < 0.05
            assert scene.filtered.static.max() > 0.5
        before = scene.filtered
    assert (before.unknown == 1).all()


def test_a_car_that_leaves_clears_its_cells():
    moments = watch([(models.car(), line(10, 5, 0, [(3, 0), (5, 5)]))], ticks(6.5))
    scenes = tracked(moments)
    parked, gone = scenes[29], scenes[-1]
    place = cells_in(parked.grid, 10, 5, 2.2, 0.9)
    assert parked.objects == ()
    assert np.count_nonzero(parked.filtered.static[place] > 0.9) > 20
    assert gone.filtered.static[place].max() < 0.05
    assert gone.filtered.empty[place].min() > 0.5
    (car,) = gone.objects
    assert velocity_error(car, moments[-1].objects[0]) < 0.5


def test_occupied_cells_past_the_room_for_them_count_as_static(moments):
    steps = np.arange(-40, 40, 0.2) + 0.1
    thicket = np.stack(np.broadcast_arrays(steps, steps[:, None], -0.5), axis=-1).reshape(-1, 3)
    tracker, room = gridfuse.Tracker(RIG), make_plan(RIG, load_board("host")).max_occupied
    for time in -5.2, -5.1, -5.0:
        scene = tracker.step({"roof": thicket}, time)
        occupied = np.flatnonzero(scene.grid.index > 0)
        assert len(occupied) > room
        assert (scene.filtered.static.flat[occupied[room:]] == 1).all()
        assert scene.filtered.unknown.flat[occupied].max() < 0.5
        assert scene.objects == ()
        assert_states_sum_to_one(scene)
    assert contents([tracker.step_frame(moment.frame) for moment in moments][-1]) == contents(tracked(moments)[-1])


def test_objects_past_the_room_for_them_are_left_out_but_stay_dynamic():
    cyclists = [(models.cyclist(), line(x, -6, NORTH, 4.0)) for x in (-8, 8)]
    cyclists += [(models.cyclist(), line(-6, y, 0, 4.0)) for y in (-12, 12)]
    moments = watch(cyclists, ticks(3))
    scenes = tracked(moments, CRAMPED)
    assert max(len(scene.objects) for scene in scenes) == 2
    assert max(scene.filtered.dynamic_cells["particles"].sum() for scene in scenes) <= 256
    last = scenes[-1]
    assert [found.id for found in last.objects] == [1, 2]
    for found in last.objects:
        assert velocity_error(found, min(moments[-1].objects, key=lambda true: distance(true, found))) < 0.5
    for true in moments[-1].objects:
        assert last.filtered.dynamic[cells_in(last.grid, true.x, true.y, 1, 1)].max() > 0.3


def test_clutter_past_the_room_for_tracks_does_not_hide_a_car():
    poles = [(models.pole(), Still(x, y)) for x in range(-15, 16, 3) for y in (-16, -11, -7)]
    moments = watch([TRAFFIC[0], *poles], ticks(3))
    (car,) = tracked(moments, CRAMPED)[-1].objects
    assert velocity_error(car, moments[-1].objects[0]) < 0.5
