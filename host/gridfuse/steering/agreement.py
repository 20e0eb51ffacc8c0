"""How well a network's steering agrees with a driver's."""

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.floating]


def correlation(answers: Series, truth: Series) -> float | None:
    """None if either never changes."""
    return round(float(np.corrcoef(answers, truth)[0, 1]), 4) if np.ptp(answers) and np.ptp(truth) else None
