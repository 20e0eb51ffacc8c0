"""Places and directions on the ground, as complex numbers: x + iy in metres."""

import cmath
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .ego_motion import heading_of
from .readings import Pose

Places = NDArray[np.complex128]


def position_of(pose: Pose) -> complex:
    return complex(pose.item(0, 3), pose.item(1, 3))


def facing(pose: Pose) -> complex:
    """A unit vector."""
    return cmath.rect(1, heading_of(pose))


def arc_ends(straight: ArrayLike, turns: ArrayLike) -> Places:
    """Where ways that would lead to `straight` end, if each bends evenly through so many radians to the left."""
    turns = np.asarray(turns)
    return np.asarray(np.multiply(straight, np.sinc(turns / math.tau)) * np.exp(0.5j * turns))
