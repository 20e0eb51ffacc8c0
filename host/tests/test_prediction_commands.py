"""Predictions in a run, their evaluation, and the training of a model."""

import cmath
import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gridfuse
from gridfuse import Alert, Grid, GridfuseError, Risk, Scene, TrackedObject
from gridfuse.classification import DEFAULT_MODEL as CLASSIFIER
from gridfuse.cli.lane_options import lanes_of
from gridfuse.cli.prediction import evaluate_prediction, train_predictor
from gridfuse.display.packets import Moment, Painter
from gridfuse.finished_run import FinishedRun
from gridfuse.lanes import Georeference, LaneMap
from gridfuse.lanes.prediction.foresight import Foresight
from gridfuse.lanes.prediction.placement import Lanes, placed
from gridfuse.lanes.prediction.recordings import read_recordings
from gridfuse.presets import load_preset
from gridfuse.sim import Body, Drive, Simulation, World, line, models
from gridfuse.sinks.scene_picture import draw_scene
from host.tests.roads import bend, commonroad, fork, lane

RIG = load_preset("kitti")
CALM = Risk((0.0,) * 12, None, Alert.NONE, 3.0)
SPREAD = ((0.01, 0.0), (0.0, 0.01))
SECONDS = np.arange(45) / 10


def scenes_of(place_at, risk):
    grid = Grid(np.zeros((4, 4), np.int8), (0, 0), 1, 0.1)
    for time in SECONDS[:11]:
        at, velocity = place_at(time), (place_at(time + 0.01) - place_at(time)) / 0.01
        motion = at.real, at.imag, velocity.real, velocity.imag
        car = TrackedObject(7, *motion, 4.5, 1.8, cmath.phase(velocity), time, 1, SPREAD, SPREAD)
        yield Scene(time, np.eye(4), grid, (car,), risk=risk)


def last_of(lanes, place_at, risk=CALM):
    foresight = Foresight(RIG, lanes)
    return [foresight.add_to(scene) for scene in scenes_of(place_at, risk)][-1]


def test_a_bend_towards_the_vehicle_raises_the_risk_and_nothing_lowers_it():
    def round_the_bend(time):
        return -15 - 15j + 15j * (1 - cmath.exp(0.6j * time))

    oncoming = Lanes(LaneMap([lane("bend", bend(-15 - 15j, 15))]), start=(0, 0, 0))
    foresight, facing_it = Foresight(RIG, oncoming), np.diag([-1.0, -1, 1, 1])
    turned = Foresight(RIG, replace(oncoming, start=(0, 0, math.pi)))
    for scene in scenes_of(round_the_bend, CALM):
        risks = foresight.add_to(scene).risk, turned.add_to(replace(scene, pose=facing_it)).risk
    assert all(risk.alert >= Alert.WARNING for risk in risks)
    assert last_of(Lanes(LaneMap([])), round_the_bend).risk == CALM
    urgent = Risk((0.9,) * 12, 0.1, Alert.CRITICAL, 0.5)
    assert last_of(Lanes(fork()), lambda time: 50 + 10 * time + 0j, urgent).risk == urgent


def test_a_follower_is_not_expected_to_ram_the_standing_vehicle():
    scene = last_of(Lanes(fork(may_change=False), start=(-100, 0, 0)), lambda time: -30 + 8 * time + 0j)
    assert scene.objects[0].predictions[0].lanes == ("left",)
    assert scene.risk.alert == Alert.NONE


def test_the_start_ties_the_map_to_the_world():
    (car,) = last_of(Lanes(fork(), start=(-200, 0, math.pi / 2)), lambda time: -10j * (1 + time)).objects
    assert car.predictions[0].lanes == ("left",)
    assert car.predictions[0].path[-1] == pytest.approx((0, -50), abs=2)


def test_an_origin_ties_a_map_of_the_earth():
    pytest.importorskip("pyproj")
    lane_map = LaneMap([], georeference=Georeference(49, 8))
    tie = placed(Lanes(lane_map), lane_map, (49.0, 8.5), np.eye(4))
    assert tie.shift == pytest.approx(complex(*lane_map.georeference.to_local(49, 8.5)), abs=0.01)
    assert math.degrees(cmath.phase(tie.turn)) == pytest.approx(0.5 * math.sin(math.radians(49)), abs=0.01)


def test_a_run_shows_predictions_in_every_output(tmp_path):
    (tmp_path / "map.xml").write_text(commonroad([]))
    source = Simulation(RIG, Drive(World([Body(models.car(), line(-12, 5, 0, 8))]), duration=1.6))
    lanes = lanes_of(str(tmp_path / "map.xml"), "100, -5, 0", None, None)
    summary = gridfuse.run(source, tmp_path / "out", lanes=lanes, classes=False, inputs=False)
    assert any("--lanes-start" in note for note in summary.notes)
    (car,) = json.loads((tmp_path / "out/objects.jsonl").read_text().splitlines()[-1])["objects"]
    (way,) = car["predictions"]
    assert (way["probability"], way["manoeuvre"], way["lanes"]) == (1, "keep", ["1"])
    assert way["path"][-1] == pytest.approx([24, 5], abs=4)

    scene = FinishedRun(tmp_path / "out").scene(15)
    assert [json.loads(json.dumps(vars(way))) for way in scene.objects[0].predictions] == car["predictions"]
    (shown,) = Painter(RIG, []).packet(Moment.after(None, scene), 0, 0, 0).header["objects"]
    assert (shown["paths"][0][1:], shown["chances"]) == (way["path"], [1])
    without = replace(scene, objects=(replace(scene.objects[0], predictions=()),))
    assert draw_scene(scene).tobytes() != draw_scene(without).tobytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": (0, 0, 0), "origin": (49, 8)}, "give one"),
        ({"origin": (49, 8)}, "no latitudes"),
        ({"start": (math.nan, 0, 0)}, "finite"),
        ({"model": "absent.onnx"}, "no such model"),
        ({"model": CLASSIFIER}, "not a predictor"),
    ],
)
def test_what_cannot_be_used_is_named(options, message):
    with pytest.raises(GridfuseError, match=message):
        Foresight(RIG, Lanes(fork(), **options))


@pytest.fixture
def scenarios(tmp_path):
    """In each, a car gains 1 m/s², one stands, and one is tracked too briefly."""
    for split in ("train", "val"):
        (folder := tmp_path / "data" / split).mkdir(parents=True)
        tracks = [5 * SECONDS + SECONDS**2 / 2, 0 * SECONDS - 30, 200 + 9 * SECONDS[:20]]
        (folder / "road.xml").write_text(commonroad(tracks))
    return tmp_path / "data"


@pytest.mark.parametrize("packing", [None, "zip", "xztar"])
def test_the_evaluation_measures_what_it_says(scenarios, tmp_path, capsys, packing):
    data = Path(shutil.make_archive(tmp_path / "packed", packing, scenarios)) if packing else scenarios
    evaluate_prediction(data, as_json=True, split="val" if packing else None, out=None if packing else tmp_path / "out")
    scores = json.loads(capsys.readouterr().out)
    assert scores["samples"] == (5 if packing else 10)
    assert scores["constant_velocity_fde_3s"] == pytest.approx(3**2 / 2 + 3 * 0.05)
    assert scores["best_of_three_fde_3s"] <= scores["fde_3s"] < 0.7 * scores["constant_velocity_fde_3s"]
    if not packing:
        errors = [json.loads(row)["fde_3s"] for row in (tmp_path / "out/samples.jsonl").read_text().splitlines()]
        assert np.mean(errors) == pytest.approx(scores["fde_3s"], abs=1e-3)


def test_other_step_sizes_are_resampled(tmp_path):
    (tmp_path / "fine.xml").write_text(commonroad([0.04 * 7 * np.arange(101)], seconds=0.04))
    (recording,) = read_recordings(tmp_path / "fine.xml")
    assert recording.places[0] == pytest.approx(7 * SECONDS[:41])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("cut.xml", commonroad([SECONDS])[:-30], "cut.xml"),
        ("hole.xml", commonroad([SECONDS * np.nan]), "track 0 lacks an exact time or place"),
        ("short.xml", commonroad([SECONDS[:9]]), "none can be scored"),
        ("tracks.csv", "t", "needs map.json"),
        ("notes.txt", "", "has no CommonRoad"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_recordings_are_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(GridfuseError, match=message):
        evaluate_prediction(tmp_path)


def test_a_model_is_trained_without_the_validation_folder(scenarios, tmp_path, capsys):
    pytest.importorskip("torch")
    train_predictor(scenarios, tmp_path / "own.onnx", steps=60)
    assert "of 1 scenarios, validating on 1 others" in capsys.readouterr().err
    assert "error after 3 s" in (tmp_path / "own.md").read_text()
    evaluate_prediction(scenarios, as_json=True, model=tmp_path / "own.onnx")
    assert json.loads(capsys.readouterr().out)["fde_ratio"] < 0.7


def test_an_argoverse_log_is_read_as_a_spreadsheet_saves_it(tmp_path):
    segment = {"id": 1, "successors": [], "predecessors": [], "lane_type": "VEHICLE", "is_intersection": False}
    for side, y in (("left", 2), ("right", -2)):
        segment[f"{side}_lane_boundary"] = [{"x": x, "y": y} for x in (0, 50)]
        segment |= {f"{side}_lane_mark_type": "NONE", f"{side}_neighbor_id": None}
    (tmp_path / "map.json").write_text(json.dumps({"lane_segments": {"1": segment}}))
    rows = [
        "Track_id;Category;t;x;y;length",
        "4;BUS;0;1;0;9",
        "4;BUS;0.1;2;0;9",
        " ",
        "4;BUS;0.5;6;0;9",
        "5;DOG;0;3;3;1",
    ]
    (tmp_path / "tracks.csv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))
    (log,) = read_recordings(tmp_path)
    assert (log.ids, log.is_vehicle.tolist()) == (["4", "5"], [True, False])
    assert np.nan_to_num(log.places[0]) == pytest.approx([1, 2, 0, 0, 0, 6])
    (tmp_path / "tracks.csv").write_text("\n".join([*rows, "Total;;0.6;12;3;28"]))
    with pytest.raises(GridfuseError, match="line 7: '' is not a category"):
        list(read_recordings(tmp_path))
