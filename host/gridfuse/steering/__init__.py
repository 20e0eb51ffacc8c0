"""Learned steering for model cars and simulation. It answers a curvature and a confidence, and drives nothing."""

from __future__ import annotations

from typing import NamedTuple


class Steering(NamedTuple):
    curvature: float
    """In 1/m, positive to the left."""
    confidence: float
    """From 0 to 1."""
