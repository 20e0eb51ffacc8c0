import functools
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gridfuse.evaluation import ralph_drives as drives
from gridfuse.evaluation.evidence import Evaluation
from gridfuse.evaluation.ralph import FILES, evaluate_ralph
from gridfuse.readings import Image
from gridfuse.steering.driving import Teacher, drive
from gridfuse.steering.ralph import Ralph, guess_camera, overlay
from gridfuse.steering.ralph.departure import Drift
from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

WIDTH, HEIGHT, FOCAL, HORIZON, ABOVE = 320, 180, 277.0, 89.5, 1.3
CAMERA = Camera(name="front", position=(0, 0, ABOVE), size=(WIDTH, HEIGHT), focal=(FOCAL, FOCAL), centre=(159.5, 89.5))


@functools.cache
def painted(offset=0.0, heading=0.0, curvature=0.0, lines=(-1.8, 1.8), road=70, paint=230):
    """A road drawn from the pinhole's formula, so that no code is shared with what is tested."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    ahead = FOCAL * ABOVE / np.maximum(rows - HORIZON, 1e-3)
    left = (159.5 - columns) * ahead / FOCAL + offset + heading * ahead - curvature * ahead**2 / 2
    nearest = np.abs(left[..., None] - np.array(lines)).min(axis=2)
    cover = np.clip((0.08 - nearest) * FOCAL / ahead + 0.5, 0, 1) * (rows > HORIZON + 2)
    return np.repeat((road + (paint - road) * cover)[..., None], 3, axis=2).astype(np.uint8)


def watch(pictures, ralph=None, rate=20):
    ralph = ralph or Ralph(CAMERA)
    return [ralph.step(picture, n / rate) for n, picture in enumerate(pictures)]


@pytest.mark.parametrize(
    ("offset", "heading", "curvature"), [(0, 0, 0), (0.7, 0, 0), (-0.5, 0.05, 0.008), (1.2, -0.1, -0.015)]
)
def test_it_finds_its_place_without_starting_in_the_middle(offset, heading, curvature):
    lane = watch([painted(offset, heading, curvature)] * 8)[-1]
    assert lane.offset == pytest.approx(offset, abs=0.06)
    assert lane.heading == pytest.approx(heading, abs=0.012)
    assert lane.road_curvature == pytest.approx(curvature, abs=0.001)
    assert lane.lane_width == pytest.approx(3.6, abs=0.06)


def test_it_steers_back_to_the_middle_and_into_the_bend():
    assert watch([painted(offset=0.5)] * 8)[-1].steering.curvature < -0.003
    assert watch([painted(curvature=0.01)] * 8)[-1].steering.curvature == pytest.approx(0.01, abs=0.001)


def test_a_model_car_gets_the_same_answers_to_scale():
    pictures, small = [painted(0.5, 0, 0.01)] * 8, CAMERA.model_copy(update={"position": (0, 0, ABOVE / 10)})
    model, car = watch(pictures, Ralph(small, lane_width=0.36))[-1], watch(pictures)[-1]
    assert model.offset == pytest.approx(car.offset / 10, rel=0.02)
    assert model.steering.curvature == pytest.approx(car.steering.curvature * 10, rel=0.02)


def test_a_scaled_picture_fits_the_camera():
    assert watch([painted(0.5).repeat(2, 0).repeat(2, 1)] * 8)[-1].offset == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("grain", [0, 20, 255])
def test_a_blinded_camera_gives_no_offset_and_the_next_one_is_fresh(grain):
    blind = np.random.default_rng(0).integers(0, grain + 1, (20, HEIGHT, WIDTH, 3), np.uint8)
    lanes = watch([*[painted(0.5)] * 10, *blind, *[painted(-0.6)] * 6])
    for lane in lanes[10:30]:
        assert lane.steering == (0, 0)
        assert not any(lane.record().values())
    assert [lane.offset for lane in lanes[30:] if lane.confident] == pytest.approx([-0.6] * 3, abs=0.06)


def test_the_template_holds_the_lane_when_a_line_ends():
    pictures = [painted()] * 20 + [painted(n / 100, lines=(-1.8,)) for n in range(60)]
    assert watch(pictures)[-1].offset == pytest.approx(0.59, abs=0.08)


def test_pictures_may_share_a_time():
    ralph = Ralph(CAMERA)
    assert [ralph.step(painted(0.5), n // 2 / 10) for n in range(10)][-1].offset == pytest.approx(0.5, abs=0.06)


def test_one_line_alone_is_no_lane():
    assert not any(lane.confident for lane in watch([painted(lines=(-1.8,))] * 10))


@pytest.mark.parametrize(("side", "sign"), [("left", 1), ("right", -1)])
def test_a_lane_change_warns_and_then_the_new_lane_counts(side, sign):
    offsets = np.clip(np.arange(-20, 140) * 0.03, 0, 3.6)
    lanes = watch(painted(sign * offset, lines=(-5.4, -1.8, 1.8, 5.4)) for offset in offsets)
    first = next(n for n, lane in enumerate(lanes) if lane.warning)
    assert lanes[first].warning == side
    assert (0.9 - offsets[first]) / 0.6 == pytest.approx(0.9, abs=0.2)
    assert {lane.warning for lane in lanes} == {None, side}
    assert lanes[-1].offset == pytest.approx(0, abs=0.1)
    assert lanes[-1].warning is None


def test_the_time_to_crossing_is_the_gap_over_the_sideways_speed():
    drift = Drift(0.0, 0.0, 0.01, 3.6)
    assert drift.crossing(0.9) == (None, None)
    for time in np.arange(1, 41) / 20:
        drift.update(time, -0.2 * time, 0.01)
    assert drift.crossing(0.9) == (pytest.approx(2.5, abs=0.05), None)


def test_the_overlay_draws_on_the_road_only_when_confident():
    ralph, pixels = Ralph(CAMERA), painted().repeat(2, 0).repeat(2, 1)
    unsure, *_, sure = (np.array(overlay(pixels, ralph, lane))[:360] for lane in watch([pixels] * 8, ralph))
    assert (unsure == pixels).all()
    assert sure[300, 280, 1] > sure[300, 280, 0]
    assert (sure[300, 20] == pixels[300, 20]).all()


def test_the_guessed_camera_has_the_horizon_and_the_height():
    camera = guess_camera([Image(n, lambda n=n: painted(n / 5)[:-30]) for n in range(3)])
    assert camera.position[2] == pytest.approx(ABOVE, rel=0.05)
    assert camera.rpy_deg[1] == pytest.approx(np.degrees(np.arctan(-15 / FOCAL)), abs=0.3)


def test_the_camera_is_guessed_on_a_winding_road():
    course, images = drives.road("lined", 5), []
    teacher = Teacher(course, lambda senses, _: images.append(Image(senses.time, senses.picture.copy)))
    drive(replace(course, camera=CAMERA), teacher, seconds=8)
    assert guess_camera(images).position[2] == pytest.approx(ABOVE, rel=0.1)


@pytest.mark.parametrize("count", [0, 3])
def test_no_camera_is_guessed_from_noise(count):
    noise = np.random.default_rng(0).integers(0, 256, (count, HEIGHT, WIDTH, 3), np.uint8)
    with pytest.raises(GridfuseError, match="describe the camera in a rig"):
        guess_camera([Image(n, picture.copy) for n, picture in enumerate(noise)])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Ralph(CAMERA, float("nan")), "lane's width"),
        (lambda: Ralph(CAMERA, 3.6, 4.0), "does not fit"),
        (lambda: Ralph(CAMERA, 0.1), "does not see a lane 0.1 m wide"),
        (lambda: Ralph(CAMERA.model_copy(update={"rpy_deg": (0, 0, 180)})), "does not see"),
        (lambda: Ralph(CAMERA).step(painted()[..., 0], 0), "height × width × 3"),
        (lambda: Ralph(CAMERA).step(painted()[:100], 0), "another shape"),
        (lambda: watch([painted()] * 2, rate=-1), "does not come after"),
        (lambda: evaluate_ralph(trials=0), "trials"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(GridfuseError, match=cause):
        call()


@pytest.mark.parametrize("kind", ["field", "plaza", "night"])
def test_ground_without_a_visible_lane_gives_little_confidence(kind):
    course, pilot = drives.road(kind, 2), drives.RalphPilot()
    drive(course, Teacher(course, lambda senses, _: pilot(senses)), seconds=5)
    assert np.mean([moment.lane.confident for moment in pilot.moments]) < 0.1


def test_the_closed_loop_keeps_the_lane_adapts_and_warns(tmp_path):
    scores = Evaluation(lambda folder: evaluate_ralph(seed=7, km=0.6, trials=4, folder=folder), FILES).run(tmp_path)
    assert scores["departures"] == scores["adapt_departures"] == scores["warnings"] == 0
    assert max(scores["adapt_s_max"], scores["sudden_adapt_s_max"]) <= 1
    assert scores["warned"] == 1
    assert scores["offset_error_rms"] < 0.1
    assert {file.name for file in tmp_path.iterdir()} == {*FILES, "summary.json"}
    assert json.loads((tmp_path / "summary.json").read_text())["scores"] == scores


@pytest.mark.skipif(not os.environ.get("GRIDFUSE_DATA"), reason="GRIDFUSE_DATA does not name the real recordings")
def test_it_holds_the_lane_through_the_udacity_clip():
    scores = evaluate_ralph(Path(os.environ["GRIDFUSE_DATA"], "vision/udacity-highway/solidWhiteRight.mp4"))
    assert (scores["held"], scores["confident"], scores["warnings"]) == (1, 1, 0)
    assert scores["judged_frames"] > 210
    assert scores["offset_error_rms"] < scores["paint_offset_rms"] / 2
