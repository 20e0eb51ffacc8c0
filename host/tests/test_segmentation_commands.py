import hashlib
import json
import shutil

import numpy as np
import onnx
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

import torch
import typer
from PIL import Image
from safetensors.torch import save_file

from gridfuse.cli.segment import evaluate_segmentation, segment, train_segmenter
from gridfuse.evaluation.segmentation import confusion, evaluate, figures_of
from gridfuse.semantics import BOOSTED_MODEL, DEFAULT_MODEL
from gridfuse.semantics.classes import CAMVID, ClassSet
from gridfuse.semantics.labelled import labelled_pictures
from gridfuse.semantics.segmenter import Segmenter
from gridfuse.training import fitting
from gridfuse.training.convnext import ConvNext
from gridfuse.training.segmenter import boosting, lessons
from gridfuse_codegen.errors import GridfuseError

COLOURS = np.uint8([[220, 30, 30], [30, 220, 30], [30, 30, 220]])


def stripes(shift=0, shape=(60, 90)):
    ids = ((np.indices(shape)[1] * 3 // shape[1] + shift) % 3).astype(np.uint8)
    return COLOURS[ids], ids


@pytest.fixture
def data(tmp_path):
    for place, folder in enumerate(("images", "labels")):
        (tmp_path / "data" / folder).mkdir(parents=True)
        for number in range(5):
            Image.fromarray(stripes(number)[place]).save(tmp_path / "data" / folder / f"{number}.png")
    (tmp_path / "data" / "classes.csv").write_text("id,name\n0,red\n1,green\n2,floor\n")
    return tmp_path / "data"


def own_network(folder, shape=(1, 3, "h", "w"), operator="Identity", **attributes):
    """Its classes are the three colour channels."""
    ends = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node(operator, "x", "y", **attributes)], "g", ends[:1], ends[1:])
    model = onnx.helper.make_model(graph, ir_version=7, opset_imports=[onnx.helper.make_opsetid("", 13)])
    onnx.save(model, folder / "own.onnx")
    return folder / "own.onnx"


@pytest.mark.parametrize("model", [DEFAULT_MODEL, BOOSTED_MODEL])
def test_built_in_models_are_small_and_match_their_cards(model):
    assert model.stat().st_size < 10e6
    assert hashlib.sha256(model.read_bytes()).hexdigest() in model.with_suffix(".md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "model, solver, pixels, miou", [(None, "mean-field", 0.92, 0.68), ("boosted", "expansion", 0.8, 0.4)]
)
def test_built_in_models_label_camvid(lidar_data, model, solver, pixels, miou):
    pictures = labelled_pictures(lidar_data.parent / "vision/camvid/val.zip")[::25]
    scores = evaluate(Segmenter(model, solver=solver), pictures)
    assert scores["pixel_accuracy"] > pixels and scores["miou"] > miou


def test_figures_of_a_worked_example():
    matrix = confusion(np.uint8([0, 0, 0, 1, 255]), np.uint8([0, 0, 1, 1, 0]), 3)
    figures = figures_of(matrix, ClassSet.named("abc"))
    assert list(figures.values()) == pytest.approx([3 / 4, 7 / 12, 5 / 6, 2 / 3, 1 / 2, None])


def test_segment_writes_ids_and_overlays_and_goes_on_past_a_broken_picture(data, tmp_path, capsys):
    (data / "broken.jpg").write_bytes(b"not a picture")
    with pytest.raises(typer.Exit):
        segment([str(data / "broken.jpg"), str(data / "images/1.png")], tmp_path / "out")
    assert "broken.jpg: not a picture" in capsys.readouterr().err
    assert np.array_equal(Image.open(tmp_path / "out/1.png"), Segmenter().labels(stripes(1)[0]))
    assert Image.open(tmp_path / "out/overlays/1.jpg").size == (90, 60)
    assert ClassSet.load(tmp_path / "out/classes.csv") == CAMVID


def test_a_class_name_stays_text_in_a_spreadsheet():
    assert "\n0, =1+1," in ClassSet.named(["=1+1", "road"]).to_csv()


def test_segment_replaces_nothing_unasked_and_never_an_input(data, tmp_path):
    model, pictures = own_network(tmp_path), [str(data / "images")]
    with pytest.raises(GridfuseError, match="already exists"):
        segment(pictures, data / "labels", model)
    with pytest.raises(GridfuseError, match="one of the inputs"):
        segment(pictures, data / "images", model, overwrite=True)
    with pytest.raises(GridfuseError, match=r"would both give 0\.png"):
        segment([str(data)], tmp_path / "out", model)
    with pytest.raises(GridfuseError, match="one of the inputs"):
        evaluate_segmentation(data, model=model, out=data / "labels", overwrite=True)


@pytest.mark.parametrize("shape, axis", [((1, 3, "h", "w"), None), ((1, 3, 64, 96), 1), ((1, 64, 96, 3), 3)])
@pytest.mark.parametrize("size", [(60, 90), (600, 900), (1, 3)])
def test_a_users_network_of_any_layout_labels_pictures_of_any_size(tmp_path, shape, axis, size):
    model = own_network(tmp_path, shape, "Softmax", axis=axis) if axis else own_network(tmp_path, shape)
    segmenter, (rgb, ids) = Segmenter(model, input_scale="imagenet"), stripes(shape=size)
    assert (segmenter.labels(rgb) == ids).mean() > 0.99
    assert np.allclose(segmenter.probabilities(rgb).sum(2), np.ones(size), atol=1e-4)


def test_wrong_models_and_labels_are_named(data, tmp_path):
    with pytest.raises(GridfuseError, match="scores 3 classes, but 11"):
        Segmenter(own_network(tmp_path), classes=CAMVID)
    (tmp_path / "cut.npz").write_bytes(BOOSTED_MODEL.read_bytes()[:9000])
    with pytest.raises(GridfuseError, match=r"cut\.npz: is not a model"):
        Segmenter(tmp_path / "cut.npz")
    with pytest.raises(GridfuseError, match="its classes are red, green, floor"):
        evaluate_segmentation(data, model=BOOSTED_MODEL)
    Image.fromarray(stripes()[1] + 5).save(data / "labels/0.png")
    with pytest.raises(GridfuseError, match=r"0\.png: the pixel at x=0, y=0 is 5"):
        evaluate_segmentation(data, model=own_network(tmp_path))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffID;Name\r\n0;road\r\n;\r\n1;car\r\n",
        "My classes,\nname,id\ncar,1\nroad,0\nvoid,255",
        'name\n"road"\n\ncar\n',
    ],
)
def test_class_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "classes.csv").write_bytes(text.encode())
    classes = ClassSet.load(tmp_path / "classes.csv")
    assert (classes.names, classes.ground, classes.movable) == (("road", "car"), (0,), (1,))


def test_boosted_trees_learn_a_users_classes(data, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(boosting, "SAMPLES", 4000)
    train_segmenter(data, tmp_path / "trees.npz", steps=8)
    capsys.readouterr()
    archive = shutil.make_archive(tmp_path / "test", "zip", tmp_path, "data")
    evaluate_segmentation(tmp_path, as_json=True, model=tmp_path / "trees.npz", solver="expansion")
    scores = json.loads(capsys.readouterr().out)
    assert scores["data"] == str(archive) and scores["iou.floor"] > 0.9
    assert scores["crf_gain.miou"] == scores["miou"] - scores["without_crf.miou"]


def test_an_interrupted_network_training_ends_with_the_same_model(data, tmp_path, monkeypatch):
    torch.manual_seed(0)
    save_file(ConvNext([8] * 4, [1] * 4).state_dict(), tmp_path / "small.safetensors")
    settings = {"steps": 4, "backbone": tmp_path / "small.safetensors", "threads": 1}
    monkeypatch.setattr(lessons, "BATCH", 2)
    monkeypatch.setattr(fitting, "STEPS_PER_CHECKPOINT", 2)
    train_segmenter(data, tmp_path / "whole.onnx", **settings)
    save = fitting.Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting.Checkpoint, "save", save_and_stop)
        train_segmenter(data, tmp_path / "parts.onnx", **settings)
    assert [file.name for file in tmp_path.glob("parts*")] == ["parts.onnx.checkpoint"]
    train_segmenter(data, tmp_path / "parts.onnx", **settings)
    assert (tmp_path / "parts.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()
    assert Segmenter(tmp_path / "parts.onnx").classes.names == ("red", "green", "floor")
