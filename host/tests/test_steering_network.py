"""ALVINN's arithmetic against a plain float64 reference, and its file."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from gridfuse import GridfuseError
from gridfuse.steering.driving import CAMERA
from gridfuse.steering.kernels import adam_step
from gridfuse.steering.network import activity, bumps, gradients, steer
from gridfuse_codegen.steering_network import (
    CONTRAST_FLOOR,
    ECHO_FLOOR,
    OUTPUT_LOCKS,
    RetinaLayout,
    SteeringNetwork,
    load_network,
    weight_shapes,
)

RETINAS = np.random.default_rng(1).integers(0, 256, (5, 30, 32), np.uint8)


def random_weights(hidden: int = 3) -> dict[str, Any]:
    random = np.random.default_rng(hidden)
    return {
        name: random.normal(0, 0.03 if name == "hidden_weights" else 0.7, shape).astype(np.float32)
        for name, shape in weight_shapes(hidden).items()
    }


def reference(weights: dict[str, Any], retina: Any) -> tuple[Any, Any, Any]:
    """The bump, the reconstruction and what it reconstructs."""
    rows = retina - retina.mean(axis=1, keepdims=True)
    inputs = rows / np.hypot(rows.std(), CONTRAST_FLOOR)
    hidden = np.tanh(weights["hidden_weights"] @ inputs.ravel() + weights["hidden_bias"])
    raised = np.exp(weights["steering_weights"] @ hidden + weights["steering_bias"])
    echo = weights["echo_weights"] @ hidden + weights["echo_bias"]
    return raised / raised.sum(), echo, inputs.reshape(15, 2, 16, 2).mean(axis=(1, 3)).ravel()


@pytest.mark.parametrize("hidden", [1, 4, 9])
def test_the_forward_pass_is_the_documented_one(hidden: int) -> None:
    weights = random_weights(hidden)
    for retina in RETINAS:
        bump, echo, small = reference(weights, retina)
        confidence = max(0, echo @ small) / np.sqrt((echo @ echo + ECHO_FLOOR) * (small @ small + ECHO_FLOOR))
        answer = steer(SteeringNetwork(RetinaLayout(), 0.5, **weights), retina)
        assert answer == pytest.approx((0.5 * np.clip(bump @ OUTPUT_LOCKS, -1, 1), confidence), abs=1e-5)


def test_gradients_match_finite_differences() -> None:
    weights, locks = random_weights(), np.array([-1, -0.3, 0, 0.2, 0.9], np.float32)

    def loss(changed: dict[str, Any]) -> float:
        total = 0.0
        for retina, lock in zip(RETINAS, locks, strict=True):
            bump, echo, small = reference(weights | changed, retina)
            wanted = np.exp(-0.5 * ((OUTPUT_LOCKS - lock) / 0.15) ** 2)
            total += -wanted @ np.log(bump) / wanted.sum() + 1.5 * np.mean((echo - small) ** 2)
        return total / len(locks)

    network = SteeringNetwork(RetinaLayout(), 1.0, **weights)
    found, start = gradients(network, activity(network, RETINAS), bumps(locks, 0.15), echo_share=3.0), 0
    for name, values in weights.items():
        for at in np.random.default_rng(0).integers(values.size, size=8):
            nudge = 1e-5 * (np.arange(values.size) == at).reshape(values.shape)
            slope = (loss({name: values + nudge}) - loss({name: values - nudge})) / 2e-5
            assert found[start + at] == pytest.approx(slope, rel=1e-3, abs=1e-6), name
        start += values.size
    assert start == len(found)


def test_the_optimiser_is_adam() -> None:
    weights, moments, rates = np.zeros(6, np.float32), np.zeros((2, 6), np.float32), np.full(6, 0.01, np.float32)
    expected, mean, square = np.zeros((3, 6))
    for step, gradient in enumerate(np.random.default_rng(0).normal(size=(20, 6)).astype(np.float32), 1):
        adam_step(weights, gradient, moments, rates, 1.0, step)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        expected -= 0.01 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
    assert weights == pytest.approx(expected, abs=1e-6)


def test_a_bump_reads_back_as_its_steering_even_at_full_lock() -> None:
    locks = np.linspace(-1, 1, 41, dtype=np.float32)
    assert bumps(locks, 0.1) @ OUTPUT_LOCKS == pytest.approx(locks, abs=2e-3)


@pytest.mark.parametrize("level", [0, 131, 255])
def test_a_blank_retina_has_no_confidence(level: int) -> None:
    answer = steer(SteeringNetwork(RetinaLayout(), 1.0, **random_weights()), np.full((30, 32), level, np.uint8))
    assert answer.confidence == 0
    assert abs(answer.curvature) <= 1


def test_the_file_keeps_everything_but_the_cameras_address(tmp_path: Path) -> None:
    camera = CAMERA.model_copy(update={"source": "rtsp://ann:secret@camera.invalid/front"})
    layout = RetinaLayout(source="range", camera=camera, window=(0.1, 0.2, 0.9, 1.0))
    network = replace(SteeringNetwork(layout, 0.04, **random_weights()), usual_confidence=0.8, lookahead=7.0)
    (path := tmp_path / "lane.json").write_bytes(network.to_bytes())
    loaded = load_network(path)
    assert (loaded.retina, loaded.full_lock, loaded.usual_confidence, loaded.lookahead) == (layout, 0.04, 0.8, 7.0)
    assert steer(loaded, RETINAS[0]) == steer(network, RETINAS[0])
    assert "camera.invalid" not in path.read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "not a steering network"),
        ({"version": 2}, "version is 2"),
        ({"hidden": 4}, "weights.hidden_weights has 2880 numbers, and should have 3840"),
        ({"full_lock": 0}, "full_lock"),
        ({"weights": {"hidden_bias": [float("nan")]}}, "weights.hidden_bias.0"),
        ({"retina": {"source": "range"}}, "needs a camera"),
        ({"retina": {"source": "grid"}}, "needs an area"),
        ({"retina": {"window": [0.5, 0, 0.5, 1]}}, "window is empty"),
    ],
)
def test_a_spoilt_file_is_refused_with_its_cause(tmp_path: Path, change: dict[str, Any], cause: str) -> None:
    document = json.loads(SteeringNetwork(RetinaLayout(), 1.0, **random_weights()).to_bytes())
    (path := tmp_path / "lane.json").write_text(json.dumps(document | change))
    with pytest.raises(GridfuseError, match=f"lane.json: .*{cause}"):
        load_network(path)


@pytest.mark.parametrize("content", [b"", b'{"format": "gridfuse steer', b"\xff\xfe\x00\x80", b"[" * 100_000], ids=len)
def test_a_foreign_file_is_refused(tmp_path: Path, content: bytes) -> None:
    (path := tmp_path / "lane.json").write_bytes(content)
    with pytest.raises(GridfuseError, match="not a steering network"):
        load_network(path)
