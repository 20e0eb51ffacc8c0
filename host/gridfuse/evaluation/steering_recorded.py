"""Scores ALVINN against a recorded driver, beside a ridge regression. Both learn only from the first 80%."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.steering_network import INPUTS, RetinaLayout

from ..steering.agreement import Series, correlation
from ..steering.follower import SMOOTHING_S, Smoother
from ..steering.learner import Teaching
from ..steering.network import steer_all
from ..steering.offline import Frames, train
from ..steering.retina import Retina

TAUGHT_SHARE, LEAST_FRAMES = 0.8, 25
_STEADIED_FRAMES = 9
_PENALTIES = 0.1, 1.0, 10.0, 100.0, 1000.0


def evaluate_recorded(
    frames: Frames,
    times: Sequence[float],
    layout: RetinaLayout | None,
    full_lock: float,
    teaching: Teaching | None = None,
) -> dict[str, float | str | None]:
    """`frames` gives one for each of the `times`. The ridge gets the penalty that suits the held-out part best.

    The `steadied` figures are against the driver's commands averaged over nine frames.
    """
    if (count := len(times)) < LEAST_FRAMES:
        raise GridfuseError(f"{count} frames are too few to score; it takes {LEAST_FRAMES}")
    taught = round(count * TAUGHT_SHARE)
    network = train(lambda: islice(frames(), taught), layout, full_lock, teaching)
    retina = Retina(network.retina)
    looks, driven = zip(*((retina.look(image), curvature) for image, curvature in frames()), strict=True)
    curvatures, confidences = steer_all(network, np.array(looks[taught:]))
    truth, answers = np.array(driven[taught:]), _smoothed(curvatures, times[taught:])
    ridges = ridge_answers(np.reshape(looks, (-1, INPUTS)), np.array(driven[:taught]))
    ridge = max(ridges, key=lambda each: correlation(each, truth) or 0)
    from scipy.ndimage import uniform_filter1d  # the steer commands import this module, and need no SciPy

    steadied = uniform_filter1d(truth, _STEADIED_FRAMES)
    return {
        "data": "real",
        "taught_frames": taught,
        "held_out_frames": len(truth),
        "hidden": network.hidden,
        "smoothing_s": SMOOTHING_S,
        "correlation": correlation(answers, truth),
        "ridge_correlation": correlation(ridge, truth),
        "unsmoothed_correlation": correlation(curvatures, truth),
        "smoothed_ridge_correlation": correlation(_smoothed(ridge, times[taught:]), truth),
        "steadied_correlation": correlation(answers, steadied),
        "steadied_ridge_correlation": correlation(ridge, steadied),
        "rms_error_locks": round(float(np.sqrt(np.mean((answers - truth) ** 2)) / full_lock), 4),
        "confidence": round(float(confidences.mean()), 4),
        "usual_confidence": round(network.usual_confidence, 4),
    }


def ridge_answers(retinas: NDArray[np.uint8], known: Series) -> list[Series]:
    """For the retinas after those whose steering is `known`, under each penalty."""
    taught = len(known)
    levels = (retinas - retinas[:taught].mean(axis=0)) / 255
    spreads, axes = np.linalg.eigh(levels[:taught].T @ levels[:taught])
    pulls = known @ levels[:taught] @ axes
    return [levels[taught:] @ (axes @ (pulls / (spreads + penalty))) + known.mean() for penalty in _PENALTIES]


def _smoothed(series: Series, times: Sequence[float]) -> Series:
    smoother = Smoother()
    return np.array([smoother(value, time) for value, time in zip(series.tolist(), times, strict=True)])
