"""Ground, low obstacles and what they hide, through the public API. Scenes are closed-form, but for one real drive."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from edge.tests.ray_casts import (
    FANS,
    LEVEL,
    Block,
    Slope,
    along_and_across,
    cast,
    centres,
    fuse,
    pose_at,
    rig_of,
    sensor,
    values_at,
)
from gridfuse.evaluation.kitti_labels import read_tracklets
from gridfuse.sim import Body, Drive, Ground, Simulation, Still, World, models
from gridfuse.sources.kitti import find_drive

ROOF, COARSE = rig_of(), rig_of(resolution=0.2)
LIDARS = {
    "8": (rig_of(sensor(layers=8)), FANS["8"]),
    "kitti16": (ROOF, FANS["kitti16"]),
    "kitti16-coarse": (COARSE, FANS["kitti16"]),
    "vlp16": (ROOF, FANS["vlp16"]),
    "vlp16-sparse": (rig_of(sensor(beams=360)), FANS["vlp16"]),
    "vlp16-fine": (rig_of(sensor(beams=900), resolution=0.05), FANS["vlp16"]),
    "32-above-the-band": (rig_of(sensor(position=(0, 0, 2.6), layers=32, beams=1024)), FANS["32"]),
    "64-coarsest": (rig_of(sensor(layers=64, beams=1024), resolution=0.4, size=(256, 256)), FANS["64"]),
}
CAR, WALL, PERSON = (4.2, 1.8, 1.5), (0.3, 8, 1.2), (0.5, 0.5, 1.7)
each_lidar = pytest.mark.parametrize(("rig", "fan"), LIDARS.values(), ids=LIDARS)


def cells(grid, chosen):
    rows, columns = np.nonzero(chosen)
    return grid.origin[0] + (columns + 0.5) * grid.resolution, grid.origin[1] + (rows + 0.5) * grid.resolution


def ghosts(grid, block=None):
    """Occupied cells where there is only ground."""
    x, y = cells(grid, grid.index > 0)
    return len(x) if block is None else np.count_nonzero(block.outside_by(x, y) > grid.resolution + 0.1)


def share_found(grid, sweep, ground=LEVEL):
    """Of the returns from a block that are clearly within the height band; None if there are none."""
    points = sweep.world[sweep.struck >= 0]
    heights = points[:, 2] - ground.height(points[:, 0], points[:, 1])
    values = values_at(grid, points[(heights > 0.29) & (heights < 1.9)])
    return np.mean(values > 0) if len(values) else None


@each_lidar
@pytest.mark.parametrize("start", [None, 3, 9, 16])
def test_a_slope_is_not_an_obstacle(rig, fan, start):
    cases = itertools.product([0.1, -0.1, 0.14, -0.14], [(0, False), (2, False), (-2, True)])
    for seed, (grade, (pitch, pose_given)) in enumerate(cases):
        ground, pose = Slope(grade, 75 * seed, start), pose_at(pitch=pitch)
        points = cast(rig, [], ground, fan, pose, noise=0.02, dropouts=0.02, seed=seed).points
        grid = fuse(rig, points, pose if pose_given else None)
        sharp_crest = start and grade == -0.14  # its fall within one patch is almost the band's bottom
        assert ghosts(grid) <= (3 if sharp_crest else 0), (ground, pitch)
        assert np.mean(grid.index < 0) > 0.1


@pytest.mark.parametrize("bearing", [0, 130])
def test_a_puddle_s_reflections_do_not_turn_the_road_around_them_into_obstacles(bearing):
    """Beams that a puddle mirrors return from twice as far, which is well below the road."""
    sweep = cast(ROOF, [], LEVEL, FANS["vlp16"][:7], noise=0.02)
    along, across = along_and_across(sweep.world[..., 0], sweep.world[..., 1], bearing)
    wet = (abs(along - 7) < 1) & (abs(across) < 1.5)
    points = replace(sweep, ranges=np.where(wet, 2 * sweep.ranges, sweep.ranges)).points
    assert np.count_nonzero(points[:, 2] < -3) > 100
    assert ghosts(fuse(ROOF, points)) == 0


@each_lidar
def test_obstacles_on_a_slope_are_found_and_nothing_else(rig, fan):
    random, found = np.random.default_rng(0), []
    for seed, (grade, start, shape) in enumerate(itertools.product([0.1, -0.1, 0.14], [None, 4], [CAR, WALL, PERSON])):
        ground = Slope(grade, random.uniform(0, 360), start)
        block = Block(random.uniform(6, 16), ground.bearing + random.choice([0, 30, 90, 180]), *shape)
        sweep = cast(rig, [block], ground, fan, noise=0.02, dropouts=0.02, seed=seed)
        grid = fuse(rig, sweep.points)
        assert ghosts(grid, block) == 0, (ground, block)
        found.append(share_found(grid, sweep, ground))
    seen = [share for share in found if share is not None]
    assert len(seen) >= 10 and min(seen) > 0.5 and np.mean(seen) > 0.93


@each_lidar
def test_a_low_box_stays_though_beams_pass_over_it(rig, fan):
    seen = 0
    for seed, (distance, height) in enumerate(itertools.product(np.arange(5, 25, 1.3), [0.3, 0.4, 0.6])):
        block = Block(distance, 47 * seed, depth=0.5, width=(0.5, 1, 4, 2)[seed % 4], height=height)
        sweep = cast(rig, [block], fan=fan, noise=0.01, seed=seed)
        share = share_found(fuse(rig, sweep.points), sweep)
        assert share is None or share > 0.7, block
        seen += share is not None
    assert seen >= 8


@each_lidar
@pytest.mark.parametrize("shape", [CAR, WALL], ids=["car", "wall"])
def test_what_a_car_or_a_wall_hides_is_not_free(rig, fan, shape):
    own_height, cell = rig.sensors[0].position[2], rig.grid.resolution
    for seed, distance in enumerate(np.arange(3.5, min(24, 240 * cell), 1.45)):
        block = Block(distance, 45 * seed + 17 * (seed % 3), *shape)
        sweep = cast(rig, [block], fan=fan, noise=0.01, seed=seed)
        grid = fuse(rig, sweep.points)
        along, across = along_and_across(*cells(grid, grid.index < 0), block.bearing)
        shadow_end = (distance + block.depth) * own_height / (own_height - block.height)
        half_width = ((block.width / 2 - 1.5 * cell) / distance - sweep.step) * along
        assert not np.any((along > distance + cell) & (along < shadow_end) & (abs(across) < half_width)), block
        assert share_found(grid, sweep) > 0.8, block


@pytest.mark.parametrize("distance", [3, 6, 10])
def test_a_cars_cells_clear_when_it_leaves_though_the_beams_end_above_the_band(distance):
    car, building = Block(distance, 30, *CAR), Block(40, 30, width=60, height=20)
    rising = cast(ROOF, [building], fan=[0.5, 1, 3, 5])
    assert rising.world[rising.struck == 0][:, 2].min() > 2
    before, after = fuse(ROOF, cast(ROOF, [car, building], fan=FANS["vlp16"]).points), fuse(ROOF, rising.points)
    covered = car.outside_by(*centres(after)) < 0.1
    assert (before.index[covered] > 0).any()
    assert (after.index[covered] < 0).all()


def test_an_overhang_is_no_obstacle():
    sweep = cast(ROOF, [Block(8, depth=4, underside=2.4, height=4)], fan=FANS["vlp16"])
    assert (sweep.struck == 0).any() and ghosts(fuse(ROOF, sweep.points)) == 0


BUMPER_FAN = (-1.2, -0.4, 0.4, 1.2)
MOUNTS = {
    "four-layers": (sensor(position=(0, 0, 0.5), layers=4, beams=1440, elevation_deg=BUMPER_FAN), BUMPER_FAN),
    "below-the-band": (sensor(position=(0, 0, 0.15), beams=900, elevation_deg=(-15, 15)), FANS["vlp16"]),
    "tilted": (sensor(position=(1, 0.3, 1.9), rpy_deg=(3, 15, 40), elevation_deg=(-15, 15)), FANS["vlp16"]),
}


@pytest.mark.parametrize(("spec", "fan"), MOUNTS.values(), ids=MOUNTS)
@pytest.mark.parametrize("form", ["points", "scan"])
def test_other_mounts(spec, fan, form):
    rig = rig_of(spec)
    for ground, pitch in ((LEVEL, 2), (LEVEL, -2), (Slope(0.1, 30), 0), (Slope(-0.1, 30), 0), (Slope(0.1, 77, 6), 0)):
        sweep = cast(rig, [], ground, fan, pose_at(pitch=pitch), noise=0.01)
        assert ghosts(fuse(rig, getattr(sweep, form))) == 0, ground
    for distance in (3, 4, 5, 8, 12):
        block = Block(distance, 20, *CAR)
        sweep = cast(rig, [block], fan=fan, noise=0.01)
        grid = fuse(rig, getattr(sweep, form))
        assert share_found(grid, sweep) > 0.9 and ghosts(grid, block) == 0, block
        assert not (block.outside_by(*cells(grid, grid.index < 0)) < -0.15).any(), block


@pytest.mark.parametrize("form", ["points", "scan"])
def test_a_planar_scanner_that_is_tilted_down_tells_floor_from_obstacle(form):
    rig, block = rig_of(sensor(position=(0, 0, 1), rpy_deg=(0, 10, 0), layers=1, beams=720)), Block(3, width=1)
    grid = fuse(rig, getattr(cast(rig, [block]), form))
    assert ghosts(grid) >= 8 and ghosts(grid, block) == 0
    assert (values_at(grid, np.array([[2, 0], [3.5, 2]])) < 0).all()


@pytest.mark.parametrize("heading", [0, 0.8, 2.3])
@pytest.mark.parametrize("ground", [Ground(profile=((5, 0), (65, 6)), unevenness=0.03), Ground(unevenness=0.06)])
def test_simulated_uneven_ground(ground, heading):
    world = World([Body(models.wall(length=6, height=1.2), Still(14, 3))], ground)
    for frame in Simulation(ROOF, Drive(world, duration=0.6, pitching=0.035, heading=heading)).frames():
        grid = fuse(ROOF, frame.readings["lidar"], frame.pose)
        x, y = along_and_across(*cells(grid, grid.index > 0), np.degrees(heading))
        assert len(x) > 20 and (abs(x - 14) < 3.4).all() and (abs(y - 3) < 0.5).all()


@pytest.mark.parametrize("rig", [ROOF, COARSE], ids=["0.1m", "0.2m"])
def test_real_vehicles_are_not_free_inside(lidar_data, rig):
    drive = find_drive(lidar_data / "kitti-raw-0005")
    inside = free = 0
    for number, boxes in read_tracklets(drive / "tracklet_labels.xml").items():
        grid = fuse(rig, np.fromfile(drive / f"velodyne_points/data/{number:010}.bin", np.float32).reshape(-1, 4))
        x, y = (grid.origin[axis] + (np.arange(512) + 0.5) * grid.resolution for axis in (0, 1))
        for box in (box for box in boxes if box.kind in ("Car", "Van")):
            columns, rows = abs(x - box.x) < 4, abs(y - box.y) < 4
            along, across = along_and_across(x[columns] - box.x, y[rows, None] - box.y, np.degrees(box.yaw))
            values = grid.index[rows][:, columns][(abs(along) < box.length / 2) & (abs(across) < box.width / 2)]
            inside, free = inside + len(values), free + np.count_nonzero(values < 0)
    print(f"{free / inside:.2%} of {inside} cells inside labelled vehicles are free")
    assert inside > 50_000 and free / inside <= 0.03
