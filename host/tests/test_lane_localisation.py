import cmath
import ctypes
import importlib.util
import json
import math
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pynmea2
import pytest
from PIL import Image

from edge.tests.stand_in_gpu import StandIn
from gridfuse import GridfuseError
from gridfuse.lanes import Lane, LaneMap, open_lane_map
from gridfuse.lanes.graph import markings_of
from gridfuse.lanes.localisation import cuda
from gridfuse.lanes.localisation.detector import MarkingDetector
from gridfuse.lanes.localisation.drives import CAMERA, Conditions, LaneDrive
from gridfuse.lanes.localisation.hypothesis import Accuracy
from gridfuse.lanes.localisation.localiser import LaneLocaliser
from gridfuse.lanes.localisation.ridges import find_ridges
from gridfuse.lanes.localisation.top_view import COLUMNS, ROWS, TopView
from gridfuse.lanes.server import LaneServer
from gridfuse_codegen.camera import Camera
from host.tests.test_cli import cli  # noqa: F401

ROOT = Path(__file__).parents[2]
OSM = """<osm version="0.6">
<node id="1" lat="49.0" lon="8.4"/><node id="2" lat="49.0003" lon="8.401"/><node id="3" lat="49.0007" lon="8.402"/>
<way id="7"><nd ref="1"/><nd ref="2"/><nd ref="3"/>
<tag k="highway" v="motorway"/><tag k="oneway" v="yes"/><tag k="lanes" v="3"/></way></osm>"""
PIXEL_ROWS, PIXEL_COLUMNS = np.indices(CAMERA.size[::-1]).astype(float)


def picture(lines, x=0.0, y=0.0, yaw=0.0, shadow=False):
    """Straight lines along x, each a y and whether it is dashed, by plain pinhole geometry."""
    depth = 1.5 * 400 / np.maximum(PIXEL_ROWS - 7.5, 1e-3)
    ground = complex(x, y) + (1.5 + depth + 1j * depth * (255.5 - PIXEL_COLUMNS) / 400) * cmath.rect(1, yaw)
    grey = np.full(ground.shape, 90.0)
    for side, dashed in lines:
        grey[(abs(ground.imag - side) < 0.08) & ((ground.real % 9 < 3) | (not dashed))] = 220
    grey[shadow & (ground.imag > 0.9)] *= 0.5
    return grey.astype(np.uint8)[..., None].repeat(3, axis=2)


LINES = [(-5.25, False), (-1.75, True), (1.75, True), (5.25, False)]


def three_lanes():
    def line(y):
        return np.array([[-50.0, y], [900.0, y]])

    kinds = ["dashed" if dashed else "solid" for _, dashed in LINES]
    lanes = [
        Lane(name, line(y), line(y + 1.75), line(y - 1.75), right_marking=kinds[n], left_marking=kinds[n + 1])
        for n, (name, y) in enumerate({"right": -3.5, "middle": 0, "left": 3.5}.items())
    ]
    return LaneMap(lanes, markings_of(lanes))


def drive(localiser, pictures, y, gps_error, first=0):
    detector = MarkingDetector(CAMERA)
    for number, lines in enumerate(pictures, first + 1):
        localiser.move(3, 0, 0.2)
        localiser.take_gps(complex(3 * number, y + gps_error), 0)
        localiser.take_sighting(detector.detect(picture(lines, 3 * number, y)))
    return localiser.estimate()


def test_paint_is_found_in_sun_and_shade_but_the_edge_of_the_shadow_is_not():
    points = MarkingDetector(CAMERA).detect(picture([(-1.6, False), (2.1, False)], shadow=True)).points
    right, left = (abs(points.imag - side) < 0.05 for side in (-1.6, 2.1))
    assert (right | left).all() and min(right.sum(), left.sum()) > 100


def test_an_upright_pole_is_not_paint():
    pixels = picture([])
    pixels[:70, 330:334] = 230
    assert not len(MarkingDetector(CAMERA).detect(pixels).points)


def test_the_view_from_above_matches_bilinear_sampling_in_floats():
    pixels, view = np.random.default_rng(0).integers(90, 160, (144, 512, 3), np.uint8), TopView(CAMERA, CAMERA.size)
    top, seen = find_ridges(view, pixels)[0], view.shares >= 0
    ahead = view.places(*np.indices((ROWS, COLUMNS)).reshape(2, -1))[seen] - 1.5
    (row, down), (column, right) = (
        np.divmod(7.5 + 600 / ahead.real, 1),
        np.divmod(255.5 - 400 * ahead.imag / ahead.real, 1),
    )
    grey, row, column = pixels @ [1.0, 1, -1], row.astype(int), column.astype(int)
    upper, lower = (grey[r, column] * (1 - right) + grey[r, column + 1] * right for r in (row, row + 1))
    assert abs(top[seen] - (upper * (1 - down) + lower * down)).max() < 2 and not top[~seen].any()


def test_cameras_and_pictures_that_cannot_work_are_refused():
    with pytest.raises(GridfuseError, match="does not see the road"):
        MarkingDetector(Camera(**CAMERA.model_dump() | {"rpy_deg": (0, 0, 180)}))
    with pytest.raises(GridfuseError, match="another shape"):
        MarkingDetector(CAMERA).detect(np.zeros((100, 100, 3), np.uint8))
    with pytest.raises(GridfuseError, match="3 bytes"):
        MarkingDetector(CAMERA).detect(np.zeros((144, 512), np.uint8))


def test_the_ptx_assembles_and_gives_the_processors_bytes(tmp_path):
    (tmp_path / "ridges.ptx").write_text(cuda.ptx())
    ptxas = Path(importlib.util.find_spec("nvidia.cuda_nvcc").submodule_search_locations[0], "bin/ptxas")
    subprocess.run([ptxas, "--gpu-name=sm_53", "--warning-as-error", "ridges.ptx"], cwd=tmp_path, check=True)
    driver = StandIn(tmp_path)
    driver.offer_ptx(cuda.ptx())
    # In a process of its own, since a driver cannot be unloaded.
    script = "from host.tests.test_lane_localisation import compare_with_the_gpu as compare; compare()"
    subprocess.run([sys.executable, "-c", script], env=os.environ | driver.environment, cwd=ROOT, check=True)


def compare_with_the_gpu():
    on_gpu = cuda.CudaRidges()
    for size in (CAMERA.size, (256, 72)):
        view, pixels = TopView(CAMERA, size), np.random.default_rng(1).integers(0, 256, (*size[::-1], 3), np.uint8)
        expected = find_ridges(view, pixels)
        assert expected[1].any() and np.array_equal(on_gpu(view, pixels), expected)
    on_gpu.close()
    assert ctypes.c_long.in_dll(ctypes.CDLL("libcuda.so.1"), "stand_in_held").value == 0


@pytest.mark.parametrize(("y", "gps_error", "lane"), [(-3.2, 3.5, "right"), (0.4, -4, "middle"), (3.5, -7, "left")])
def test_marking_types_settle_the_lane_that_the_gps_has_wrong(y, gps_error, lane):
    localiser = LaneLocaliser(three_lanes(), complex(0, y + gps_error), 0.03, Accuracy(map=0.05))
    found = drive(localiser, [LINES] * 8, y, gps_error)
    assert found.lane == lane and abs(found.y - y) < 0.05 and abs(found.yaw) < 0.005
    assert found.offset == pytest.approx(math.remainder(y, 3.5), abs=0.05)
    assert found.lateral_sigma < 0.3 and found.lane_probability > 0.99 and found.covariance[0, 0] > 4


def test_a_wrong_lane_is_left():
    localiser, shifted = LaneLocaliser(three_lanes(), 0j, 0), [(y + 3.5, dashed) for y, dashed in LINES]
    assert drive(localiser, [shifted] * 10, 0, 0).lane == "right"
    assert drive(localiser, [LINES] * 20, 0, 0, first=10).lane == "middle"


def test_without_paint_it_follows_the_gps_and_says_so():
    found = drive(LaneLocaliser(three_lanes(), 2j, 0), [[]] * 5, 0, 2)
    assert found.y == pytest.approx(2, abs=0.1) and found.paint == 0
    assert found.lateral_sigma > 2.5 and found.lane_probability < 0.6

    localiser = LaneLocaliser(three_lanes(), 2j, 0)
    assert drive(localiser, [LINES] * 5, 0, 2).lateral_sigma < 0.7
    assert drive(localiser, [[]] * 100, 0, 2, first=5).lateral_sigma > 1.2


def test_a_picture_taken_after_the_frame_counts_from_where_it_was_taken():
    localiser = LaneLocaliser(three_lanes(), 1j, 0, Accuracy(map=0.05))
    localiser.take_sighting(MarkingDetector(CAMERA).detect(picture(LINES, 1, 0.5, 0.05)), (1 + 0.5j, 0.05))
    assert abs(localiser.estimate().y) < 0.08 and abs(localiser.estimate().yaw) < 0.01


@pytest.fixture
def motorway(tmp_path):
    (tmp_path / "road.osm").write_text(OSM)
    return tmp_path / "road.osm"


def test_the_evaluation_meets_its_targets(cli, motorway, tmp_path):  # noqa: F811
    out = tmp_path / "out"
    scores = json.loads(
        cli("eval", "lane-localisation", motorway, "--json", "--seeds", 2, "--metres", 70, "--out", out)
    )
    assert scores["lateral_rmse"] <= 0.15 and scores["right_lane"] >= 0.98 and scores["gps_lateral_rmse"] > 1
    errors = [json.loads(line)["lateral"] for line in (out / "runs.jsonl").read_text().splitlines()]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(scores["lateral_rmse"], abs=1e-3)
    assert "lateral_rmse" in cli(
        "eval", "lane-localisation", motorway, "--seeds", 1, "--metres", 40, "--out", out, "--overwrite"
    )
    assert scores["scenario.map_error"] == 0.1 and Image.open(out / "markings.png").width > 500


def test_a_map_without_paint_cannot_be_driven():
    line = np.array([[0.0, 0], [99, 0]])
    with pytest.raises(GridfuseError, match="no lane with a painted marking"):
        LaneDrive(LaneMap([Lane("a", line, line + 1, line - 1)]), 0, Conditions())


@pytest.fixture
def dashcam(motorway, tmp_path):
    """A folder of pictures named by their times, a rig, an NMEA log and odometry. Gives the true moments."""
    lanes = open_lane_map(motorway)
    moments = list(LaneDrive(lanes, 3, Conditions(metres=45, gps_noise=0.05, course_error_deg=0.3)).moments())
    (tmp_path / "front").mkdir()
    sentences, odometry = [], []
    for now in moments:
        time = 1_700_000_000 + now.time
        Image.fromarray(now.pixels).save(tmp_path / f"front/{time:.3f}.png", compress_level=1)
        latitude, longitude = lanes.georeference.to_wgs84(now.gps.real, now.gps.imag)
        place = f"{latitude // 1:02.0f}{latitude % 1 * 60:09.6f},N,{longitude // 1:03.0f}{longitude % 1 * 60:09.6f},E"
        fields = f"2213{20 + now.time:05.2f},A,{place},23.3,{90 - math.degrees(now.course):.2f},141123,,"
        sentences.append(str(pynmea2.RMC("GP", "RMC", fields.split(","))))
        here, half = (now.place - moments[0].place) * 1j, (now.yaw + math.pi / 2) / 2
        odometry.append(f"{time:.3f} {here.real} {here.imag} 0 0 0 {math.sin(half)} {math.cos(half)}")
    (tmp_path / "gps.nmea").write_text("\n".join(sentences) + "\n")
    (tmp_path / "odometry.txt").write_text("\n".join(odometry) + "\n")
    (tmp_path / "rig.toml").write_text(
        '[[camera]]\nname = "front"\nposition = [1.5, 0, 1.5]\n'
        "size = [512, 144]\nfocal = [400, 400]\ncentre = [255.5, 7.5]\n"
    )
    return moments


def test_pictures_and_a_gps_log_are_localised(cli, motorway, dashcam, tmp_path):  # noqa: F811
    command = "localise", "front", "--rig", "rig.toml", "--map", motorway, "--overwrite", "--out", "out"
    for motion in (("--poses", "gps.nmea"), ("--poses", "odometry.txt", "--gps", "gps.nmea")):
        assert "markings were matched" in cli(*command, *motion)
        last, truth = json.loads((tmp_path / "out/status.jsonl").read_text().splitlines()[-1]), dashcam[-1]
        assert abs(((complex(last["x"], last["y"]) - truth.place) / cmath.rect(1, truth.yaw)).imag) < 0.3
        assert last["lane"] == truth.lane.id and last["lateral_sigma"] < 1 and len(last["covariance"]) == 3
        assert last["latitude"] == pytest.approx(49.0003, abs=5e-4)
    assert len((tmp_path / "out/trajectory.txt").read_text().splitlines()) == 1 + len(dashcam)
    with closing(LaneServer(open_lane_map(motorway), port=0)) as server:
        cli(*command, *motion, "--map", server.url)
    served = json.loads((tmp_path / "out/status.jsonl").read_text().splitlines()[-1])
    assert served["lane"] == last["lane"] and served["offset"] == pytest.approx(last["offset"], abs=0.02)
    assert "needs GPS" in cli(*command, "--poses", "odometry.txt", status=1)
    assert "--particles is not for lane maps" in cli(*command, "--particles", 9, status=1)
    assert "GPS's error is 0" in cli(*command, "--poses", "gps.nmea", "--gps-error", 0, status=1)
