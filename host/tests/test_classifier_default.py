"""The model that ships."""

import hashlib
import os
from pathlib import Path

import pytest

from gridfuse.classification import DEFAULT_MODEL
from gridfuse.classification.network import Network
from gridfuse.evaluation.classification import answers_of, scores_of
from gridfuse.training.classifier.data import scored_samples
from tools import classifier_samples


def test_it_is_small_and_its_card_is_about_this_file():
    model, card = DEFAULT_MODEL.read_bytes(), DEFAULT_MODEL.with_suffix(".md").read_text(encoding="utf-8")
    assert len(model) <= 10_000_000
    assert hashlib.sha256(model).hexdigest() in card
    assert "CC BY-NC-SA 3.0" in card


def test_the_grid_alone_classifies_simulated_drives_that_it_never_saw(monkeypatch):
    monkeypatch.setattr(classifier_samples, "RIGS", [("kitti", 0.2, 512, {})])
    scores = scores_of(answers_of(Network(), list(classifier_samples.simulated_samples([200, 201]))))
    assert scores["data"] == "simulated.patches"
    assert scores["accuracy"] > 0.7
    assert all(scores[f"simulated.patches.recall.{name}"] > 0.5 for name in ("pedestrian", "car", "two_wheeler"))


@pytest.mark.skipif("GRIDFUSE_DATA" not in os.environ, reason="needs real recordings")
def test_it_classifies_real_crops_of_other_drives():
    samples = scored_samples([Path(os.environ["GRIDFUSE_DATA"], "vision/kitti-objects")], [])
    scores = scores_of(answers_of(Network(), samples))
    assert (scores["data"], scores["samples"]) == ("real.crops", 930)
    assert scores["accuracy"] > 0.9
    assert scores["calibration_error"] < 0.05
