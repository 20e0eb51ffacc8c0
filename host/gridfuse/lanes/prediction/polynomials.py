"""A quartic along the lane and a quintic across it, between the present state and the predicted one."""

from __future__ import annotations

import math

import numpy as np

from .traffic import TIMES, Floats


def _basis(conditions: list[tuple[float, int]]) -> Floats:
    """A condition is a time and the order of a derivative. Their values times this matrix are the curve at TIMES."""
    powers = range(len(conditions))
    system = [
        [math.perm(power, order) * time ** max(power - order, 0) for power in powers] for time, order in conditions
    ]
    return np.linalg.solve(np.transpose(system), np.vander(TIMES, len(conditions), increasing=True).T)


_END = float(TIMES[-1])
ALONG = _basis([(0, 0), (0, 1), (0, 2), (_END, 0), (_END, 1)])[1:]
"""For what the present speed and acceleration, and the last place and speed, add to going on at constant speed."""
ACROSS = _basis([(0, 0), (0, 1), (_END, 0), (_END, 1), (0, 2), (_END, 2)])[:4]
"""For the present offset and its rate, then the last ones."""
