"""Small simulated scenes for the tracker's tests, and ways to look at what it made of them."""

import math

import numpy as np

import gridfuse
from gridfuse.presets import load_preset
from gridfuse.sim import Body, Drive, Simulation, Still, World, line, models

RIG = load_preset("kitti")
NORTH = math.pi / 2
BACKDROP = [(models.building(8, 30, 8), Still(28, 0)), (models.building(40, 6, 8), Still(0, -24))]
TRAFFIC = [
    (models.car(), line(-8, 5, 0.1, 8.0)),
    (models.cyclist(), line(14, -10, NORTH, 4.0)),
    (models.pedestrian(), line(5, -6, 3.5, 1.4)),
]


changed_rig = RIG.changed


def ticks(duration, rate=10):
    return (np.arange(round(duration * rate)) / rate).tolist()


def watch(bodies, times, vehicle=None):
    """What the rig sees of (model, trajectory) pairs before some buildings. The truth lists them in that order."""
    world = World([Body(*body) for body in [*bodies, *BACKDROP]])
    return list(map(Simulation(RIG, Drive(world, vehicle or Still())).observe, times))


def tracked(moments, rig=RIG, threads=1):
    tracker = gridfuse.Tracker(rig, threads)
    return [tracker.step_frame(moment.frame) for moment in moments]


def distance(a, b):
    return math.hypot(a.x - b.x, a.y - b.y)


def velocity_error(a, b):
    return math.hypot(a.vx - b.vx, a.vy - b.vy)


def report_of(true, scene):
    """The nearest object, which must be about where the true one is."""
    near = [found for found in scene.objects if distance(found, true) < 0.5 + true.length / 2]
    assert near, f"no object at the {true.kind} at {scene.time:.2f} s"
    return min(near, key=lambda found: distance(found, true))


def pairs(moments, scenes, number):
    """One true object and its report, in every frame."""
    truths = [moment.objects[number] for moment in moments]
    return [(true, report_of(true, scene)) for true, scene in zip(truths, scenes, strict=True)]


def assert_all_followed(moments, scenes):
    """Each true object has one report with one id throughout, at its velocity, and there are no others."""
    assert {len(scene.objects) for scene in scenes} == {len(moments[0].objects)}
    for number in range(len(moments[0].objects)):
        both = pairs(moments, scenes, number)
        errors = np.array([velocity_error(*pair) for pair in both])
        assert len({found.id for _, found in both}) == 1
        assert np.sqrt(np.mean(errors**2)) < 0.35
        assert errors.max() < 1.0


def cells_in(grid, x, y, half_x, half_y):
    """The index of a box's cells, for any plane of the grid's shape."""
    (left, right), (bottom, top) = (
        [math.floor((middle + side * half - corner) / grid.resolution) for side in (-1, 1)]
        for middle, half, corner in zip((x, y), (half_x, half_y), grid.origin, strict=True)
    )
    return np.s_[bottom : top + 1, left : right + 1]


def contents(scene):
    """All that the tracker said, in a form that compares exactly."""
    planes = scene.grid.index, scene.filtered.static_mass, scene.filtered.empty_mass, scene.filtered.dynamic_cells
    return [plane.tobytes() for plane in planes], scene.objects, scene.risk
