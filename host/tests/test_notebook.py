"""The API as it is used from a notebook's cells."""

import io
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gridfuse
from gridfuse.evaluation.tracking import evaluate_scenarios
from gridfuse.presets import load_preset
from gridfuse.rig_text import rig_text
from gridfuse.sim import demo_source
from gridfuse.sinks import colours
from host.tests.tutorials import follow

RIG = load_preset("indoor")
CAMERA = {"name": "front", "position": [0, 0, 1], "size": [32, 16], "focal": [20, 20]}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    gridfuse.run(demo_source(RIG), folder, frames=15, classes=False)
    return folder


@pytest.fixture(scope="module")
def scenes(room):
    return list(gridfuse.Tracker(RIG).track(gridfuse.read(room / "run.mcap")))


def shown(value):
    return np.asarray(Image.open(io.BytesIO(value._repr_png_())).convert("RGB"))


def test_reading_and_tracking_give_the_rows_of_a_run(room, scenes):
    lines = [json.loads(line) for line in (room / "objects.jsonl").read_text().splitlines()]
    written = [(line["t"], thing["id"], thing["x"]) for line in lines for thing in line["objects"]]
    rows = [(row["time"], row["id"], row["x"]) for scene in scenes for row in scene.rows()]
    assert len(rows) > 10 and np.array(rows) == pytest.approx(np.array(written), abs=1e-3)


def test_a_cell_that_is_run_again_gives_the_same_scenes(room, scenes):
    recording = gridfuse.read(str(room / "run.mcap"), "indoor")
    tracker = gridfuse.Tracker(recording.rig)
    for _ in range(2):
        assert [scene.objects for scene in tracker.track(recording)] == [scene.objects for scene in scenes]


def test_a_path_in_place_of_frames_is_explained():
    with pytest.raises(gridfuse.GridfuseError, match=r"gridfuse.read\('my.bag'\)"):
        gridfuse.Tracker(RIG).track("my.bag")


def test_what_is_easily_given_in_the_wrong_place_is_explained(room, scenes):
    recording = gridfuse.read(room)
    with pytest.raises(gridfuse.GridfuseError, match="a recording's `rig`"):
        gridfuse.Tracker(recording)
    with pytest.raises(gridfuse.GridfuseError, match="own matrices"):
        gridfuse.read(room, poses=np.eye(4)[None])
    with pytest.raises(gridfuse.GridfuseError, match="one Scene"):
        gridfuse.Classifier(RIG).label(scenes)
    with pytest.raises(gridfuse.GridfuseError, match="are lists"):
        evaluate_scenarios(RIG, "motorway")


def test_a_scene_is_pickled_with_its_pictures(scenes):
    pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    images = {"front": gridfuse.Image(1.5, lambda: pixels, packed=lambda: b"file")}
    copy = pickle.loads(pickle.dumps(replace(scenes[-1], images=images)))
    assert copy.objects == scenes[-1].objects and np.array_equal(copy.grid.index, scenes[-1].grid.index)
    image = copy.images["front"]
    assert np.array_equal(image.pixels(), pixels) and (image.time, image.packed()) == (1.5, b"file")


def test_read_opens_no_live_sensor():
    with pytest.raises(gridfuse.GridfuseError, match="is a live sensor"):
        gridfuse.read("ld06:/no/such/port")


def test_no_repr_dumps_an_array(scenes):
    source = demo_source(RIG.changed(camera=[CAMERA]), pictures=True)
    moment, scene = next(source.moments()), scenes[-1]
    for value in (source, moment.frame, *moment.objects, scene, scene.grid, scene.filtered, scene.risk, *scene.objects):
        assert len(repr(value)) < 250 and "array" not in repr(value) and " at 0x" not in repr(value)
    assert "array" not in repr(moment)
    assert np.array_equal(shown(moment.frame.images["front"]), moment.views["front"].pixels)


def test_a_grid_shows_every_cell_with_y_up(scenes):
    grid = scenes[-1].grid
    for colour, cells in ((colours.STATIC, grid.index > 0), (colours.FREE, grid.index < 0)):
        assert np.array_equal((shown(grid) == colour).all(axis=2), cells[::-1])


def test_a_scene_shows_all_of_a_robots_small_grid():
    index = np.zeros((96, 96), np.int8)
    index[[0, -1], 48] = 1
    picture = shown(gridfuse.Scene(0.0, np.eye(4), gridfuse.Grid(index, (-4.8, -4.8), 0.1, 0.04)))
    rows = np.flatnonzero((picture[:480] == colours.STATIC).all(axis=2).any(axis=1))
    assert rows.tolist() == [0, 1, 2, 3, 4, 475, 476, 477, 478, 479]


def test_a_changed_rig_is_checked_and_keeps_the_rest():
    address = "rtsp://me:secret@127.0.0.1/live"
    rig = RIG.changed(camera=[CAMERA | {"source": address}]).changed(tracker={"seed": 3}, sensor={"beams": 360})
    assert (rig.tracker.seed, rig.tracker.max_speed, rig.sensors[0].beams, RIG.tracker.seed) == (3, 5, 360, 0)
    assert rig.cameras[0].source == address
    with pytest.raises(gridfuse.GridfuseError, match="did you mean `particles`"):
        RIG.changed(tracker={"particle": 1024})


def test_a_robot_keeps_its_footprint_on_a_grid_that_fits_a_microcontroller():
    small = RIG.changed(grid={"resolution": 0.1, "size": [96, 96]})
    assert small.footprint == RIG.footprint == (-0.25, 0.25, -0.25, 0.25)
    assert "# footprint = [-0.25, 0.25, -0.25, 0.25]" in rig_text(small)
    assert small.changed(grid={"size": [512, 512]}).footprint == (-2.25, 2.25, -0.9, 0.9)


def test_the_notebook_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures = [shown(value).shape for value in follow("tutorial-notebook.md") if hasattr(value, "_repr_png_")]
    assert pictures == [(512, 512, 3), (536, 880, 3)]
