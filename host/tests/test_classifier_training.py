"""`gridfuse train classifier` and `gridfuse eval classification`, on tiny made-up data and without downloads."""

import json
import shutil
import sys

import numpy as np
import onnx
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

import torch
from PIL import Image
from safetensors.torch import save_file
from typer.testing import CliRunner

from gridfuse import GridfuseError
from gridfuse.classification import CLASSES
from gridfuse.classification.network import Network
from gridfuse.cli import evaluate, train
from gridfuse.evaluation.classification import calibration_error
from gridfuse.training.classifier import lessons, recipe
from gridfuse.training.classifier.samples import Sample, read_folder, split
from gridfuse.training.convnext import ConvNext
from gridfuse.training.fitting import best_temperature

SIZES = {"car": (20, 48), "pedestrian": (48, 16)}


def command(app, *arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def scores(*arguments):
    return json.loads(command(evaluate.app, "classification", *arguments, "--json"))


def write_samples(folder, pictures=True, patches=True, seed=0, **extra):
    random = np.random.default_rng(seed)
    for kind, (name, (height, width)) in enumerate(SIZES.items()):
        (folder / name).mkdir(parents=True)
        for track, frame in np.ndindex(5, 3):
            stem = folder / name / f"run{seed}-{10 * kind + track}-{frame}"
            if pictures:
                grey = random.integers(40, 80) + 150 * (np.indices((height, width))[kind] // 4 % 2)
                Image.fromarray(grey.astype(np.uint8)).save(f"{stem}.jpg")
            if patches:
                patch = random.random((2, 40, 40)) < 0.02
                patch[0, 18:22, 20 - width // 5 : 20 + width // 5] = 1
                np.savez(stem, patch=patch, motion=[width / 8, width / 10, 1], **extra)
    return folder


@pytest.fixture
def trained(tmp_path, monkeypatch):
    for name, small in (("CROP_SIDE", 32), ("CROP_BATCH", 8), ("PATCH_BATCH", 8), ("LEAST_PATCH_STEPS", 10)):
        monkeypatch.setattr(lessons, name, small)
    monkeypatch.setattr(recipe, "CROP_SIDE", 32)
    torch.manual_seed(0)
    backbone = tmp_path / "backbone.safetensors"
    save_file(ConvNext((16, 16, 16, 64), (1, 1, 1, 1)).state_dict(), backbone)

    def run(data, name="model", epochs=8):
        out = tmp_path / f"{name}.onnx"
        options = "--backbone", backbone, "--epochs", epochs, "--runs", 2, "--threads", 1
        command(train.app, "classifier", data, "--out", out, *options)
        return out

    return run


def test_a_trained_model_knows_new_samples_and_has_a_card(tmp_path, trained):
    model = trained(write_samples(tmp_path / "data"))
    real, simulated = write_samples(tmp_path / "real", seed=1), write_samples(tmp_path / "sim", False, simulated=True)
    found = scores(real, simulated, "--model", model, "--out", tmp_path / "scores")
    groups = "real.crops", "real.patches", "real.both", "simulated.patches"
    assert [(found[f"{group}.samples"], found[f"{group}.accuracy"]) for group in groups] == [(30, 1)] * 4
    assert (found["data"], found["real.crops.confusion.car.car"]) == ("real.crops", 15)
    assert len((tmp_path / "scores/predictions.jsonl").read_text().splitlines()) == 120

    graph = onnx.load(model)
    assert (graph.ir_version, graph.opset_import[0].version) == (7, 13)
    assert any(tensor.data_type == onnx.TensorProto.INT8 for tensor in graph.graph.initializer)
    card = model.with_suffix(".md").read_text()
    assert "| validation: real crops | 3 | 0 | 3 |" in card
    assert "1.0000 as trained, 1.0000 as exported" in card
    with pytest.raises(GridfuseError, match="--overwrite"):
        trained(tmp_path / "data")


@pytest.mark.parametrize("pictures", [True, False])
def test_training_repeats_and_a_branch_without_samples_says_nothing(tmp_path, trained, pictures):
    data = write_samples(tmp_path / "data", pictures, not pictures)
    model = trained(data, epochs=1)
    assert model.read_bytes() == trained(data, "again", epochs=1).read_bytes()
    network = Network(model)
    evidence = network.evidence(np.ones((2, 3, network.side, network.side)), np.ones((1, 2, 40, 40)), np.ones((1, 3)))
    assert [(rows.shape, rows.any()) for rows in evidence] == [((2, 6), pictures), ((1, 6), not pictures)]


def test_a_moved_picture_takes_its_patch_along(tmp_path):
    write_samples(tmp_path)
    for folder, name in (("Two-Wheeler", "run0-0-0.jpg"), ("unlabelled", "run0-0-1.jpg"), ("cars", "run0-0-2.jpg")):
        (tmp_path / folder).mkdir()
        shutil.move(tmp_path / "car" / name, tmp_path / folder)
    (tmp_path / "car/._run0-1-0.jpg").write_text("a Mac's resource fork")
    notes = []
    samples = read_folder(tmp_path, notes)
    (moved,) = [sample for sample in samples if sample.group == "run0-0"]
    assert (len(samples), CLASSES[moved.label], moved.patch.shape) == (28, "two_wheeler", (2, 40, 40))
    assert [note.split(":")[0] for note in notes] == [str(tmp_path / "cars"), str(tmp_path / "unlabelled")]


@pytest.mark.parametrize("seed", range(5))
def test_the_split_keeps_tracks_whole_and_every_class_in_training(seed):
    samples = [Sample("", track % 2, f"run-{track}") for track in range(40) for _ in range(1 + track % 5)]
    training, validation = split([*samples, Sample("", 3, "only")], 0.2, seed)
    assert not {sample.group for sample in training} & {sample.group for sample in validation}
    assert {sample.label for sample in training} == {0, 1, 3}
    assert 0.2 <= len(validation) / len(samples) < 0.3


@pytest.mark.parametrize("seed", range(5))
def test_the_only_track_of_a_class_that_a_camera_saw_is_trained_on(seed):
    unseen = [Sample("", 0, f"run-{track}") for track in range(3)]
    training, validation = split([*unseen, Sample("", 0, "seen", picture=list)], 0.2, seed)
    assert (len(validation), training[-1].group) == (1, "seen")


@pytest.mark.parametrize("name", ["run0-0-0.jpg", "run0-0-0.npz"])
def test_a_broken_file_is_named_and_nothing_is_written(tmp_path, trained, name):
    (write_samples(tmp_path / "data") / "car" / name).write_bytes(b"broken")
    with pytest.raises(GridfuseError, match=name):
        trained(tmp_path / "data")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backbone.safetensors", "data"]


def test_too_little_data_is_refused(tmp_path, trained):
    data = write_samples(tmp_path / "data")
    with pytest.raises(GridfuseError, match="no pictures or patches in folders named pedestrian"):
        trained(data / "car")
    for file in data.glob("*/run0-*[1-4]-?.*"):
        file.unlink()
    with pytest.raises(GridfuseError, match="two tracks"):
        trained(data)
    shutil.rmtree(data / "car")
    with pytest.raises(GridfuseError, match="two classes"):
        trained(data)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "gridfuse.training.classifier.recipe")
    with pytest.raises(GridfuseError, match=r"gridfuse\[train\]"):
        command(train.app, "classifier", tmp_path, "--out", tmp_path / "model.onnx")


def test_calibration_recovers_a_known_temperature():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 6)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert best_temperature(3 * logits, labels) == pytest.approx(3, rel=0.06)
    assert calibration_error(np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1], bool)) == pytest.approx(0.45)
