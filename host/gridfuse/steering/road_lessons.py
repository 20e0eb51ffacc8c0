"""How a network is taught a simulated road."""

from __future__ import annotations

from gridfuse_codegen.steering_network import RetinaLayout, Source

from .driving import CAMERA, Course, course
from .retina import ground_layout

FULL_LOCK, LOOKAHEAD, REACH, TEACHING_S = 0.04, 12.0, 30.0, 180.0
TAUGHT_SEED = 1 << 40  # far from any seed that is driven


def road_layout(kind: str, source: Source | None = None) -> RetinaLayout:
    """Unless told otherwise it is the camera by day, and the laser's reflectance at night."""
    return ground_layout(CAMERA, REACH, source or ("reflectance" if kind == "night" else "camera"))


def teaching_course(kind: str, seed: int, seconds: float = TEACHING_S) -> Course:
    return course(kind, TAUGHT_SEED + seed, Course.speed * seconds + 1)
