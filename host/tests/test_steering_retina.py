"""Retinas against Pillow, and virtual views against pictures that the simulator takes from those places."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pytest
from PIL import Image

from gridfuse import GridfuseError
from gridfuse.results import Grid
from gridfuse.sim import Light, SimulatedCamera, World
from gridfuse.sim.roads import Road, Roads
from gridfuse.sources.transforms import from_rpy
from gridfuse.steering.driving import CAMERA
from gridfuse.steering.retina import Retina, grid_layout, ground_layout
from gridfuse.steering.views import STRAIGHT, View, corrected
from gridfuse_codegen.steering_network import RetinaLayout

FISHEYE = CAMERA.model_copy(update={"lens": "fisheye", "focal": (50.0, 50.0), "distortion": (0.05,)})


def test_a_retina_is_the_box_mean_of_its_window() -> None:
    picture = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
    expected = Image.fromarray(picture).convert("L").crop((32, 30, 160, 120)).resize((32, 30), Image.Resampling.BOX)
    retina = Retina(RetinaLayout(window=(0.2, 0.25, 1, 1)))
    assert np.abs(retina.look(picture) - np.array(expected, int)).max() <= 1


@pytest.mark.parametrize("shape", [(1, 1), (20, 24), (720, 1280, 3), (96, 128, 4), (60, 64, 1)])
def test_pictures_of_any_size_keep_their_level(shape: tuple[int, ...]) -> None:
    retinas = Retina(RetinaLayout()).look_all(np.full(shape, 77, np.uint8), [STRAIGHT, View(0.1, -0.2), View(0, 3.0)])
    assert (retinas == 77).all()


@pytest.mark.parametrize("camera", [CAMERA, FISHEYE], ids=["pinhole", "fisheye"])
@pytest.mark.parametrize("view", [View(1.0), View(-0.8, 0.08), View(0, -0.1), View(0.5, 0.1, 5.0)], ids=str)
def test_a_virtual_view_is_what_a_moved_camera_sees(camera: Any, view: View) -> None:
    world = World(paint=Roads([Road("unlined", 3, 200, straight=200)]), light=Light(texture=0, noise=0))
    here, there = (
        SimulatedCamera(camera).view(world, from_rpy((20 + at.ahead, at.left, 0), yaw=at.yaw)).pixels
        for at in (STRAIGHT, view)
    )
    retina = Retina(ground_layout(camera, 30))
    truth = retina.look(there).astype(int)
    assert np.abs(retina.look(here, view) - truth).mean() < 0.2 * np.abs(retina.look(here) - truth).mean()


def test_missing_pixels_come_from_along_the_heading() -> None:
    """The road's edge is out of the real picture close by, so repeating the border would show road there."""
    world = World(paint=Roads([Road("unlined", 3, 200, straight=200)]), light=Light(texture=0, noise=0))
    camera = CAMERA.model_copy(update={"focal": (100.0, 68.0)})
    here, there = (SimulatedCamera(camera).view(world, from_rpy((20, left, 0))).pixels for left in (0, 2.0))
    retina, corner = Retina(ground_layout(camera, 30)), np.s_[-4:, :8]
    assert retina.seen_share(View(2.0)) < 0.75
    assert retina.look(here, View(2.0))[corner] == pytest.approx(retina.look(there)[corner], abs=8)
    assert retina.look(here)[-1, 0] > retina.look(there)[-1, 0] + 30


@pytest.mark.parametrize("curvature", [0.0, 0.02, -0.05])
def test_corrected_steering_rejoins_the_drivers_arc(curvature: float) -> None:
    def path(view: View, bend: float) -> Any:
        steps = 0.002 * np.exp(1j * (view.yaw + bend * 0.002 * np.arange(8000)))
        return complex(view.ahead, view.left) + steps.cumsum()

    driven, views = path(STRAIGHT, curvature), [STRAIGHT, View(1.0), View(-0.5, 0.1), View(0.3, -0.1)]
    goal = driven[np.abs(driven).searchsorted(12)]
    for view, bend in zip(views, corrected(curvature, views, 12), strict=True):
        assert np.abs(path(view, bend) - goal).min() < 0.01


def test_a_range_image_shows_height_and_no_return_is_level() -> None:
    retina = Retina(ground_layout(CAMERA, 20, "range"))
    ground = SimulatedCamera(CAMERA).view(World(), np.eye(4)).laser_ranges
    assert np.abs(retina.look(ground) - 64.0).max() <= 4
    ground[:, :48] *= 0.75  # a quarter of the way up to the laser, which is 2 m high
    ground[::3, 48:], ground[1::3, 48:], ground[2::3, 48:] = np.nan, np.inf, 0
    assert np.abs(retina.look(ground) - np.repeat([144, 64], 16)).max() <= 4


def test_the_grid_is_seen_heading_up_and_unknown_beyond_its_edge() -> None:
    index = np.full((100, 100), -5, np.int8)
    index[:, :40] = 5  # west of x = 104
    retina, north = Retina(grid_layout(6.0, 6.4)), from_rpy((105, 206, 0), yaw=math.pi / 2)
    image = retina.grid_image(Grid(index, (100.0, 200.0), 0.1, 0.1), north)
    for view, occupied_columns in ((STRAIGHT, 11), (View(1.0), 16)):
        expected = np.full((30, 32), 128)
        expected[10:] = 255 * (np.arange(32) < occupied_columns)
        assert np.abs(retina.look(image, view) - expected).max() <= 1


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((48, 96, 3)), "uint8, not float64"),
        (np.zeros((3, 48, 96), np.uint8), "shape"),
        (np.zeros((0, 0), np.uint8), "shape"),
        (np.zeros((96, 96, 3), np.uint8), "calibrated for 96×48"),
    ],
)
def test_a_wrong_image_is_refused(image: Any, cause: str) -> None:
    with pytest.raises(GridfuseError, match=cause):
        Retina(ground_layout(CAMERA, 30)).look(image)


def test_a_camera_that_looks_up_is_refused() -> None:
    with pytest.raises(GridfuseError, match="sees no ground"):
        ground_layout(CAMERA.model_copy(update={"rpy_deg": (0, -40, 0)}), 30)
