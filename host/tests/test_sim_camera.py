"""The simulator's camera and its true classes, against geometry worked out by hand."""

import math

import numpy as np
import pytest

from gridfuse import Rig
from gridfuse.camera_model import pixel_rays, project
from gridfuse.semantics.classes import CAMVID
from gridfuse.sim import FLAWLESS, Body, Drive, Label, Light, Simulation, Still, Strips, World, line, models, overhead
from gridfuse.sim.paint import ASPHALT, PAVING
from gridfuse_codegen.camera import Camera

LENS = {"name": "front", "position": [1, 0, 1.5], "size": [160, 120], "focal": [100, 100], "centre": [79.5, 59.5]}
SENSORS = [
    {"name": "roof", "position": [0, 0, 1.8], "layers": 16, "beams": 360, "range": [0.5, 40]},
    {"name": "bumper", "position": [0, 0, 0.5], "layers": 1, "beams": 360, "range": [0.5, 40]},
]
RIG = Rig.from_dict({"grid": {"resolution": 0.2, "size": [256, 256]}, "sensor": SENSORS, "camera": [LENS]})
PAVED_ON_THE_LEFT = Strips((ASPHALT, PAVING), (3.0,))
VAN = Body(models.box(2, 2, 2, "van"), Still(12, 0))


def observed(light=None):
    return Simulation(RIG, Drive(World([VAN], paint=PAVED_ON_THE_LEFT, light=light)), FLAWLESS).observe(0)


@pytest.mark.parametrize(
    "lens",
    [
        {},
        {"distortion": [-0.2, 0.05, 0.002, -0.001], "rpy_deg": [5, 10, 100]},
        {"lens": "fisheye", "focal": [55, 55], "distortion": [0.02, -0.003]},
    ],
)
def test_a_pixels_ray_projects_onto_that_pixel(lens):
    camera = Camera(**LENS | lens)
    pixels = project(camera, 7 * pixel_rays(camera) + camera.position).reshape(120, 160, 2)
    assert np.abs(pixels - np.dstack(np.meshgrid(range(160), range(120)))).max() < 0.02


def test_the_classes_are_camvids():
    assert [CAMVID.names[label] for label in (Label.ROAD, Label.TREE, Label.CYCLIST)] == ["road", "tree", "bicyclist"]


def test_each_pixel_has_the_class_that_a_pinhole_sees():
    right, down = np.meshgrid((np.arange(160) - 79.5) / 100, (np.arange(120) - 59.5) / 100)
    expected = np.where(down < 0, Label.SKY, np.where(-right * 1.5 / down > 3, Label.PAVEMENT, Label.ROAD))
    expected[(np.abs(right * 10) < 1) & (down * 10 > -0.5) & (down * 10 < 1.5)] = Label.CAR
    assert (observed().views["front"].labels != expected).mean() < 0.002


def test_a_body_casts_its_shadow_away_from_the_sun():
    pixels = observed(Light(sun=(0, math.pi / 4), shade=0.5, texture=0, noise=0)).frame.images["front"].pixels()
    (column, row), (_, sunny_row) = project(RIG.cameras[0], [(10, 0, 0), (8, 0, 0)]).round().astype(int)
    assert tuple(pixels[sunny_row, column]) == ASPHALT.colour
    assert tuple(2 * pixels[row, column]) == ASPHALT.colour


def test_each_return_has_the_class_of_what_it_hit():
    moment = observed()
    _, y, z = (moment.frame.readings["roof"] + (0, 0, 1.8)).T
    expected = np.where(z > 1e-3, Label.CAR, np.where(y > 3, Label.PAVEMENT, Label.ROAD))
    assert set(expected) == {Label.CAR, Label.PAVEMENT, Label.ROAD} and (moment.labels["roof"] == expected).all()
    hit = np.isfinite(moment.frame.readings["bumper"].ranges)
    assert hit.any() and (moment.labels["bumper"] == np.where(hit, Label.CAR, Label.NOTHING)).all()


def test_the_view_from_above_turns_with_the_heading_and_holds_movers_only_at_a_time():
    bodies = [VAN, Body(models.box(1, 1, 1, "cyclist"), line(0, -5, 0, 2)), Body(models.tree(), Still(5, 8))]
    drive = Drive(World(bodies, paint=PAVED_ON_THE_LEFT), heading=math.pi / 2)
    labels, obstacles = overhead(drive, (-10, 0), (200, 200), 0.1)
    assert (labels[110:130, 90:110] == Label.CAR).all() and (labels == Label.CAR).sum() == 400
    assert labels[150, 69] == Label.PAVEMENT and labels[150, 70] == Label.ROAD
    assert 400 < obstacles.sum() < 420  # the tree's trunk, and not its crown
    assert overhead(drive, (-10, 0), (200, 200), 0.1, time=2).labels[40, 150] == Label.CYCLIST
