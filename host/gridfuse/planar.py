"""Places and directions on the ground, as complex numbers: x + iy in metres."""

import cmath

import numpy as np
from numpy.typing import NDArray

from .ego_motion import heading_of
from .readings import Pose

Places = NDArray[np.complex128]


def position_of(pose: Pose) -> complex:
    return complex(pose.item(0, 3), pose.item(1, 3))


def facing(pose: Pose) -> complex:
    """A unit vector."""
    return cmath.rect(1, heading_of(pose))
