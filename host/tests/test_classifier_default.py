"""The model that ships."""

import hashlib
import os
from pathlib import Path

import numpy as np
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


def test_many_objects_get_the_evidence_that_each_gets_alone():
    network, random = Network(), np.random.default_rng(0)
    crops, patches = random.random((19, 3, network.side, network.side)), random.random((35, 2, 40, 40))
    by_crop, by_patch = network.evidence(crops, patches, np.ones((35, 3)))
    assert (len(by_crop), len(by_patch)) == (19, 35)
    alone = network.evidence(crops[-1:], patches[-1:], np.ones((1, 3)))
    np.testing.assert_allclose([by_crop[-1:], by_patch[-1:]], alone, atol=1e-4)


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
