"""Where roads part at a narrow angle, they overlap for a while. Lines that would lie on the other road are cut."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from ..polylines import distances_to_segments, points_at, stations
from .roads import Arm, as_points

_NARROW, _REACH = math.radians(35), 200.0


def part_narrowly(arm: Arm, other: Arm) -> bool:
    return arm.road is not other.road and (arm.outward / other.outward).real > math.cos(_NARROW)


def clear_overlaps(arms: Sequence[Arm]) -> None:
    for arm, other in permutations(arms, 2):
        if not part_narrowly(arm, other):
            continue
        lines, offsets = other.road.lines[:, :: other.leaving_way], other.road.section.offsets
        axis = as_points(lines[1] + lines[-2]) / 2
        axis = axis[: np.searchsorted(stations(axis), _REACH) + 1]
        for number, line in enumerate(as_points(arm.road.lines[:, :: arm.leaving_way])):
            along = np.arange(0, min(stations(line)[-1], _REACH), 1.0)
            gaps = distances_to_segments(points_at(line, along)[:, None], axis[:-1], np.diff(axis, axis=0)).min(axis=1)
            covered = gaps < (offsets[0] - offsets[-1]) / 2 - 0.1
            if covered.any():
                first = covered.argmax()
                end = first + np.append(covered[first:], False).argmin()
                arm.hidden[number] = max(arm.hidden.get(number, 0), float(end))
