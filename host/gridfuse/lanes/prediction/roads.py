"""The lanes cut into cells of about a metre, so that a lane sequence is an array of cell numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...planar import Places
from ..graph import LaneMap
from ..polylines import as_places, points_at, stations
from .traffic import Flags, Indices, as_pairs, unit

SEQUENCE_CELLS = 160
"""3 s at 190 km/h."""
MAX_BRANCHES = 6
"""Of one lane's sequences, the straightest are kept."""
_CROSSING_WITHIN, _CROSSING_COSINE = 1.5, 0.8


@dataclass(frozen=True)
class Route:
    """Lanes that follow one another, from the start of the first."""

    lanes: tuple[str, ...]
    cells: Indices


class Roads:
    """Where a lane leads nowhere, cells that belong to no lane go straight on."""

    def __init__(self, lane_map: LaneMap) -> None:
        lanes = [lane for lane in lane_map.lanes.values() if lane.kind != "bicycle"]
        numbers = {lane.id: number for number, lane in enumerate(lanes)}
        self.names = list(numbers)
        self._successors = [[numbers[name] for name in lane.successors if name in numbers] for lane in lanes]
        steps, middles = [], []
        for lane in lanes:
            length = stations(lane.centre)[-1]
            ends = as_places(points_at(lane.centre, np.linspace(0, length, max(1, round(length)) + 1)))
            steps.append(np.diff(ends))
            middles.append((ends[1:] + ends[:-1]) / 2)
        counts = np.array([len(cells) for cells in steps], np.intp)
        self.first_cell: Indices = np.concatenate([[0], counts.cumsum()])
        self.lane_of: Indices = np.repeat(np.arange(len(lanes)), counts)
        self._run_out: dict[int, int] = {}
        for number in (number for number, following in enumerate(self._successors) if not following):
            self._run_out[number] = len(self.lane_of) + SEQUENCE_CELLS * len(self._run_out)
            onward = unit(steps[number][-3:].sum(keepdims=True))
            steps.append(onward.repeat(SEQUENCE_CELLS))
            middles.append(middles[number][-1] + steps[number][-1] / 2 + onward * (np.arange(SEQUENCE_CELLS) + 0.5))
        self.place: Places = np.concatenate(middles or [np.zeros(0, complex)])
        step = np.concatenate(steps or [self.place])
        self.direction, self.length = unit(step), np.abs(step)
        self.tree = KDTree(as_pairs(self.place[: len(self.lane_of)]))
        self.crossed = self._crossed()
        self.beside: Indices = np.full((len(self.lane_of), 2), -1)
        """The cell to change to on the left and on the right, or -1."""
        for number, lane in enumerate(lanes):
            sides = (lane.left_neighbour, lane.may_change_left), (lane.right_neighbour, lane.may_change_right)
            for side, (name, allowed) in enumerate(sides):
                if allowed and name in numbers:
                    nearest = KDTree(as_pairs(middles[numbers[name]])).query(as_pairs(middles[number]))[1]
                    self.beside[self._cells(number), side] = self.first_cell[numbers[name]] + nearest
        self._routes: dict[tuple[int, int], list[Route]] = {}

    def routes(self, lane: int, reach: int) -> list[Route]:
        """One for each way through the forks within `reach` cells past the lane's end, the straightest first."""
        if (lane, reach) not in self._routes:
            self._routes[lane, reach] = [self._route(way) for way in self._ways([lane], reach)]
        return self._routes[lane, reach]

    def _ways(self, way: list[int], reach: int) -> list[list[int]]:
        found: list[list[int]] = []
        pending = [way]
        while pending and len(found) < MAX_BRANCHES:
            way = pending.pop()
            if reach > sum(len(self._cells(lane)) for lane in way[1:]) and self._successors[way[-1]]:
                pending += [[*way, lane] for lane in reversed(self._straightest_first(way[-1]))]
            else:
                found.append(way)
        return found

    def _route(self, way: list[int]) -> Route:
        parts, last = [self._cells(lane) for lane in way], way[-1]
        wanted = len(parts[0]) + SEQUENCE_CELLS
        while sum(map(len, parts)) < wanted and self._successors[last]:
            last = self._straightest_first(last)[0]
            parts.append(self._cells(last))
        if last in self._run_out:
            parts.append(self._run_out[last] + np.arange(SEQUENCE_CELLS))
        return Route(tuple(self.names[lane] for lane in way), np.concatenate(parts)[:wanted])

    def _straightest_first(self, lane: int) -> list[int]:
        heading = self.direction[self.first_cell[lane + 1] - 1].conjugate()
        return sorted(self._successors[lane], key=lambda to: -(self.direction[self._cells(to)[-1]] * heading).real)

    def _cells(self, lane: int) -> Indices:
        return np.arange(self.first_cell[lane], self.first_cell[lane + 1])

    def _crossed(self) -> Flags:
        """Not every format tells where junctions are, but lanes that cross do."""
        one, other = self.tree.query_pairs(_CROSSING_WITHIN, output_type="ndarray").T
        across = np.abs((self.direction[one] * self.direction[other].conj()).real) < _CROSSING_COSINE
        crossed = np.zeros(len(self.place), bool)
        crossed[one[across]] = crossed[other[across]] = True
        return crossed
