"""ALVINN's forward pass and its gradients. `gridfuse_codegen.steering_network` gives the formulae."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.steering_network import (
    COLUMNS,
    CONTRAST_FLOOR,
    ECHO_FLOOR,
    OUTPUT_LOCKS,
    ROWS,
    SteeringNetwork,
    Weights,
)

from . import Steering
from .kernels import normalised

Retinas = NDArray[np.uint8]
"""[30, 32], or a stack of them."""
_LOCKS = OUTPUT_LOCKS.astype(np.float32)


class Activity(NamedTuple):
    """Every layer, with a row for each retina."""

    inputs: Weights
    small: Weights
    """The inputs at 15×16, which `echo` reconstructs."""
    hidden: Weights
    bump: Weights
    echo: Weights

    @property
    def locks(self) -> Weights:
        """The steering in full locks: the bump's centre of mass."""
        return np.asarray(np.clip(self.bump @ _LOCKS, -1, 1))

    @property
    def confidence(self) -> Weights:
        """IRRE: how well the reconstruction correlates with the input."""
        shared, echo, small = (
            np.einsum("ij,ij->i", *pair) for pair in ((self.echo, self.small), (self.echo,) * 2, (self.small,) * 2)
        )
        return np.asarray(np.maximum(shared, 0) / np.sqrt((echo + ECHO_FLOOR) * (small + ECHO_FLOOR)))


def steer(network: SteeringNetwork, retina: Retinas) -> Steering:
    layers = activity(network, retina)
    return Steering(network.full_lock * layers.locks.item(), layers.confidence.item())


def steer_all(network: SteeringNetwork, retinas: Retinas) -> tuple[Weights, Weights]:
    """The curvatures and the confidences of a stack of retinas."""
    layers = activity(network, retinas)
    return network.full_lock * layers.locks, layers.confidence


def activity(network: SteeringNetwork, retinas: Retinas) -> Activity:
    if retinas.dtype != np.uint8 or retinas.shape[-2:] != (ROWS, COLUMNS):
        raise GridfuseError(f"a retina is uint8 [{ROWS}, {COLUMNS}], not {retinas.dtype} {list(retinas.shape)}")
    inputs, small = normalised(np.ascontiguousarray(retinas).reshape(-1, ROWS, COLUMNS), CONTRAST_FLOOR)
    hidden = np.tanh(inputs @ network.hidden_weights.T + network.hidden_bias)
    bump = _softmax(hidden @ network.steering_weights.T + network.steering_bias)
    return Activity(inputs, small, hidden, bump, hidden @ network.echo_weights.T + network.echo_bias)


def bumps(locks: Weights, width: float) -> Weights:
    """What the outputs are taught for each steering. It and the standard deviation are in full locks."""
    return _softmax((_LOCKS - locks[:, None]) ** 2 * np.float32(-0.5 / width**2))


def gradients(network: SteeringNetwork, layers: Activity, wanted: Weights, echo_share: float) -> Weights:
    """Of the mean of the bump's cross-entropy plus `echo_share` times half the echo's mean squared error.

    They are flat, in the order of `weight_shapes`.
    """
    bump_error = (layers.bump - wanted) / len(wanted)
    echo_error = (layers.echo - layers.small) * (echo_share / layers.echo.size)
    hidden_error = (bump_error @ network.steering_weights + echo_error @ network.echo_weights) * (1 - layers.hidden**2)
    pairs = (hidden_error, layers.inputs), (bump_error, layers.hidden), (echo_error, layers.hidden)
    return np.concatenate([part for error, fed in pairs for part in ((error.T @ fed).ravel(), error.sum(axis=0))])


def _softmax(scores: Weights) -> Weights:
    raised = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))  # denormal floats are slow
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))
