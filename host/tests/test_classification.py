"""Classes along tracks, on the host and in the edge program, with a network whose answers are known."""

import dataclasses
import json
import subprocess
import threading
import time
from contextlib import closing

import numpy as np
import PIL.Image
import pytest

import gridfuse
from gridfuse.classification.dataset import export
from gridfuse.finished_run import FinishedRun
from gridfuse.links.process import _onnxruntime_arguments
from gridfuse.rendering import render
from gridfuse.sim import line, models
from gridfuse.sources.cameras.pictures import as_shown
from gridfuse_codegen.build import cached_program
from host.tests.test_cli import COMMAND
from host.tests.toy_classifier import BLUE_CROWD, CAMERA_RIG, RED_TRUCK, picture, scene_of, thing, write_toy
from host.tests.tracker_scenes import NORTH, ticks, watch


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return write_toy(tmp_path_factory.mktemp("model") / "toy.onnx")


@pytest.fixture
def classifier(toy):
    return gridfuse.Classifier(CAMERA_RIG, toy)


def names(scene):
    return [found.class_name for found in scene.objects]


class Street:
    """A car drives away in front of a camera that sees only red, and a pedestrian walks behind."""

    rig, frame_count, notes = CAMERA_RIG, None, ()

    def __init__(self, decode=lambda: picture(RED_TRUCK), pause=0.0):
        bodies = [(models.car(), line(8, 1, 0, 6.0)), (models.pedestrian(), line(-6, -2, NORTH, 1.4))]
        self._moments, self._decode, self._pause = watch(bodies, ticks(2.5)), decode, pause

    def frames(self):
        for moment in self._moments:
            time.sleep(self._pause)
            yield dataclasses.replace(moment.frame, images={"front": gridfuse.Image(moment.frame.time, self._decode)})


def objects_of(folder):
    return [json.loads(text)["objects"] for text in (folder / "objects.jsonl").read_text().splitlines()]


def last_classes(folder):
    return [found["class"] for found in sorted(objects_of(folder)[-1], key=lambda found: found["x"])]


def test_either_branch_works_alone(classifier):
    scene = scene_of(0, thing(1, 15, 0), thing(2, -15, 0), thing(3, -9, 4, speed=1))
    assert names(classifier.label(scene, {"front": picture(RED_TRUCK)})) == ["truck", "car", "pedestrian"]
    gridless = dataclasses.replace(scene_of(0, thing(4, 15, 0), thing(5, -15, 0)), absent=frozenset({"grid"}))
    assert names(classifier.label(gridless, {"front": picture(BLUE_CROWD, (320, 180))})) == ["crowd", None]


def test_evidence_grows_along_a_track_but_not_without_bound(classifier):
    sure = [classifier.label(scene_of(t, thing(1, -15, 0, speed=6))).objects[0].probabilities for t in ticks(30)]
    one_look = np.exp([-1, 0, 1, 0, 0, 0]) / np.exp([-1, 0, 1, 0, 0, 0]).sum()
    np.testing.assert_allclose(sure[0], one_look, atol=1e-4)
    assert sure[0][2] < sure[5][2] < sure[20][2] <= sure[-1][2] < 0.7
    assert sum(sure[-1]) == pytest.approx(1, abs=1e-4)


def test_one_wrong_look_does_not_change_a_class_and_leaving_the_picture_keeps_it(classifier):
    for time_s in ticks(1):
        classifier.label(scene_of(time_s, thing(1, 15, 0)), {"front": picture(RED_TRUCK)})
    assert names(classifier.label(scene_of(2, thing(1, 15, 0)), {"front": picture(BLUE_CROWD)})) == ["truck"]
    assert names(classifier.label(scene_of(3, thing(1, -15, 0)))) == ["truck"]
    assert names(classifier.label(scene_of(60, thing(1, -15, 0)))) == ["car"], "it is forgotten in the end"


def test_a_hidden_object_is_not_named_by_what_hides_it(classifier):
    scene = scene_of(0, thing(1, 10, 0), thing(2, 20, 0, 1, 0.6, 0.6), thing(3, 20, 9), hidden={3})
    assert names(classifier.label(scene, {"front": picture(RED_TRUCK)})) == ["truck", "pedestrian", None]


def test_looks_wait_for_a_slow_camera_but_not_for_a_dead_one(classifier):
    classifier.label(scene_of(0), {"front": picture(RED_TRUCK)})
    assert names(classifier.label(scene_of(0.1, thing(1, 15, 0)))) == [None]
    assert names(classifier.label(scene_of(0.2, thing(1, 15, 0)), {"front": picture(RED_TRUCK)})) == ["truck"]
    assert names(classifier.label(scene_of(1.0, thing(2, 15, 0)))) == ["car"]


def test_in_a_crowded_scene_every_object_gets_its_turn(classifier):
    many = [thing(number + 1, -40 + number % 10 * 3, -40 + number // 10 * 8) for number in range(100)]
    unnamed = [names(classifier.label(scene_of(time_s, *many))).count(None) for time_s in ticks(0.5)]
    assert unnamed == [76, 52, 28, 4, 0]


def test_without_waiting_a_stuck_camera_holds_nothing_up(toy):
    release = threading.Event()
    stuck = gridfuse.Image(0.0, lambda: release.wait() and picture(RED_TRUCK))
    with closing(gridfuse.Classifier(CAMERA_RIG, toy, wait=False)) as classifier:
        for time_s in ticks(5):  # longer than an absent track is remembered
            assert names(classifier.label(scene_of(time_s, thing(1, 15, 0)), {"front": stuck})) == [None]
        release.set()
        deadline = time.monotonic() + 60
        while names(classifier.label(scene_of(5, thing(1, 15, 0)))) != ["truck"]:
            assert time.monotonic() < deadline


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ({"rear": picture(RED_TRUCK)}, "no camera named 'rear'"),
        ({"front": picture(RED_TRUCK, (100, 100))}, "another shape"),
        ({"front": np.zeros((360, 640), np.uint8)}, "H×W×3"),
        ({"front": np.zeros(7)}, "H×W×3"),
    ],
)
def test_wrong_images_are_refused(classifier, images, cause):
    with pytest.raises(gridfuse.GridfuseError, match=cause):
        classifier.label(scene_of(0, thing(1, 15, 0)), images)


def test_classes_reach_every_output_from_host_and_edge(toy, tmp_path):
    host = gridfuse.run(Street(), tmp_path / "host", model=toy)
    edge = gridfuse.run(Street(pause=0.03), tmp_path / "edge", model=toy, link="process")
    assert host.classifier == {"where": "host", "provider": "cpu"}
    assert edge.classifier == {"where": "edge", "provider": "cpu"}
    assert host.grid_sha256 == edge.grid_sha256
    for folder in (tmp_path / "host", tmp_path / "edge"):
        assert last_classes(folder) == ["pedestrian", "truck"]
        *_, scene = FinishedRun(folder).scenes()
        assert sorted(names(scene)) == ["pedestrian", "truck"]


def test_an_edge_whose_network_never_returns_still_answers_every_frame(tmp_path, monkeypatch):
    monkeypatch.setattr("gridfuse.classification.naming.DEFAULT_MODEL", write_toy(tmp_path / "m.onnx", endless=True))
    summary = gridfuse.run(Street(), tmp_path / "out", link="process")
    assert (summary.frames, summary.classifier["where"]) == (25, "edge")
    assert last_classes(tmp_path / "out") == [None, None]


def test_the_host_classifies_for_an_edge_without_a_runtime(toy, tmp_path, monkeypatch):
    monkeypatch.setattr("gridfuse.links.process._onnxruntime_arguments", lambda: ["--onnxruntime", "/no/such.so"])
    assert gridfuse.run(Street(), tmp_path, model=toy, link="process").classifier["where"] == "host"
    assert last_classes(tmp_path) == ["pedestrian", "truck"]


@pytest.mark.parametrize("link", ["local", "process"])
def test_a_broken_picture_costs_only_its_crop(toy, tmp_path, link):
    def broken():
        raise gridfuse.GridfuseError("7.jpg: cannot be decoded")

    summary = gridfuse.run(Street(broken, pause=0.02), tmp_path, model=toy, link=link)
    assert last_classes(tmp_path) == ["pedestrian", "car"]
    assert "7.jpg: cannot be decoded" in " ".join(summary.notes)


def test_classes_can_be_left_out(tmp_path):
    assert gridfuse.run(Street(), tmp_path, classes=False).classifier == {}
    assert last_classes(tmp_path) == [None, None]


def test_a_wrong_model_is_refused_by_host_and_edge(toy, tmp_path):
    (wrong := tmp_path / "wrong.onnx").write_bytes(toy.read_bytes().replace(b"motions", b"notions"))
    (text := tmp_path / "text.onnx").write_text("no model")
    self_test = [cached_program(CAMERA_RIG), "--self-test", *_onnxruntime_arguments(), "--model"]
    assert "classifier: cpu" in subprocess.run([*self_test, toy], capture_output=True, text=True, check=True).stdout
    for model, cause in ((wrong, "not a gridfuse classifier"), (text, "not a model")):
        with pytest.raises(gridfuse.GridfuseError, match=f"{model.name}: is {cause}"):
            gridfuse.run(Street(), tmp_path / "out", model=model)
        refused = subprocess.run([*self_test, model], capture_output=True, text=True)
        assert refused.returncode == 1 and f"{model.name}: cannot use this model" in refused.stderr
    assert not (tmp_path / "out").exists()


def test_classify_prints_a_line_for_each_picture_that_it_can_read(toy, tmp_path):
    PIL.Image.fromarray(picture(RED_TRUCK)).save(tmp_path / "a b.png")
    PIL.Image.fromarray(picture(BLUE_CROWD, (30, 60))).convert("RGBA").save(tmp_path / "c.png")
    (tmp_path / "empty.jpg").touch()
    command = [*COMMAND, "classify", "./a b.png", "empty.jpg", "c.png", "--json", "--model", toy]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    lines = [json.loads(text) for text in done.stdout.splitlines()]
    assert [(found["file"], found["class"]) for found in lines] == [("./a b.png", "truck"), ("c.png", "crowd")]
    assert tuple(lines[0]["probabilities"]) == gridfuse.CLASSES
    assert done.returncode == 1 and "empty.jpg: not a picture" in done.stderr


def test_crops_may_be_pillow_images_and_a_missing_model_is_named(classifier):
    crops = [PIL.Image.fromarray(picture(RED_TRUCK)), picture(BLUE_CROWD)]
    assert [gridfuse.CLASSES[row.argmax()] for row in classifier.classify(crops)] == ["truck", "crowd"]
    with pytest.raises(gridfuse.GridfuseError, match=r"gone\.onnx: No such file"):
        gridfuse.Classifier(model="gone.onnx").classify(crops)


def test_classify_takes_folders_and_patterns(toy, tmp_path):
    for folder in ("set [1]/trucks", "empty"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("set [1]/trucks/a.PNG", "set [1]/b.jpg", "c.png"):
        PIL.Image.fromarray(picture(RED_TRUCK, (1, 1))).save(tmp_path / name)
    (tmp_path / "set [1]" / "b.npz").touch()
    command = [*COMMAND, "classify", "set [1]", "empty", "*.png", "*.bmp", "--json", "--model", toy]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    files = [json.loads(text)["file"] for text in done.stdout.splitlines()]
    assert files == ["set [1]/b.jpg", "set [1]/trucks/a.PNG", "c.png"]
    assert "empty: is a folder with no pictures" in done.stderr and "*.bmp: No such file" in done.stderr


def test_a_photograph_is_taken_as_a_viewer_shows_it(tmp_path):
    upright, exif = np.random.default_rng(0).integers(0, 256, (6, 4, 4), np.uint8), PIL.Image.Exif()
    upright[..., 3], upright[0, :, 3], exif[0x0112] = 255, 0, 6  # to be turned clockwise
    PIL.Image.fromarray(np.rot90(upright)).save(tmp_path / "a.png", exif=exif)
    shown = as_shown(tmp_path / "a.png")
    assert np.array_equal(shown[1:], upright[1:, :, :3]) and (shown[0] == 128).all()


def test_a_dataset_holds_what_the_network_saw_and_is_never_written_twice(toy, tmp_path):
    gridfuse.run(Street(), tmp_path / "monday", simulated=True, classes=False)
    counts, _ = export(tmp_path / "monday", tmp_path / "set", model=toy)
    crops = sorted((tmp_path / "set" / "truck").glob("monday_*.jpg"))
    assert len(crops) >= 3 and counts["truck"] == len(list((tmp_path / "set" / "truck").glob("*.npz")))
    assert np.asarray(PIL.Image.open(crops[0])).mean(axis=(0, 1)) == pytest.approx(RED_TRUCK, abs=4)
    sample = np.load(crops[-1].with_suffix(".npz"))
    assert sample["patch"][0].any() and sample["motion"][0] == pytest.approx(6, abs=1.5) and sample["simulated"]
    before = sorted((tmp_path / "set").rglob("*"))
    with pytest.raises(gridfuse.GridfuseError, match="already holds this run"):
        export(tmp_path / "monday", tmp_path / "set", model=toy)
    assert sorted((tmp_path / "set").rglob("*")) == before


def test_a_picture_of_a_run_has_the_camera_on_top_with_a_box(toy, tmp_path):
    gridfuse.run(Street(lambda: picture((90, 0, 0))), tmp_path, model=toy)
    render(tmp_path, tmp_path / "both.png", start=2.0)
    render(tmp_path, tmp_path / "film.gif", start=2.0)
    render(tmp_path, tmp_path / "grid.png", camera="none")
    both, film, grid = (PIL.Image.open(tmp_path / name) for name in ("both.png", "film.gif", "grid.png"))
    assert both.size == film.size == (880, grid.height + 496)
    for drawn in (both, film):
        plain = (np.abs(np.asarray(drawn.convert("RGB"), int)[:496] - (90, 0, 0)) < 12).all(axis=2)
        rows, columns = np.nonzero(~plain)  # the car is 20 m ahead and 1 m to the left
        assert 360 < columns.min() < 410 and 220 < rows.min() < 248 < rows.max() < 310
    render(tmp_path, tmp_path / "between.png", start=2.1)  # only every other picture was kept
    between = np.asarray(PIL.Image.open(tmp_path / "between.png"))
    assert (
        np.array_equal(between[:470], np.asarray(both)[:470]) and (between[470:496] != np.asarray(both)[470:496]).any()
    )
    with pytest.raises(gridfuse.GridfuseError, match="no pictures of a camera 'rear'; it has front"):
        render(tmp_path, tmp_path / "rear.png", camera="rear")
