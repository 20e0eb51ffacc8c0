"""Lists the lane sequences that each vehicle can take."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...planar import Places
from .roads import SEQUENCE_CELLS, Roads
from .traffic import TIMES, Flags, Floats, Indices, Traffic, as_pairs, unit

MANOEUVRES = ("keep", "left", "right")
LEADERS = 3
_ON_LANE, _IN_THE_WAY, _PARKED_FROM = 2.6, 1.8, 1.2
"""Metres off a lane's centre."""
_NEARBY_CELLS = 12
_HAS_HEADING, _LEAST_COSINE, _METRES_PER_RADIAN = 0.7, 0.64, 4.0
_REACH_STEP, _SPARE_REACH = 5, 10.0


@dataclass(frozen=True)
class Sequences:
    """A row for each. A vehicle's rows are together, and start with the straightest along its own lane."""

    roads: Roads
    owner: Indices
    manoeuvre: Indices
    lanes: list[tuple[str, ...]]
    cells: Indices
    offset: Places
    """The vehicle from the middle of its first cell: along the lane, and to its left."""
    leader: Indices
    """The first LEADERS vehicles ahead, or -1."""
    leader_distance: Floats
    """Between the middles."""
    heading: Places
    """Of every road user: its lane's direction, or its own off the lanes."""
    in_traffic: Flags
    """Of every road user: it is a vehicle in a lane, not parked at its side."""

    @cached_property
    def starts(self) -> Indices:
        """Each vehicle's first row."""
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    @cached_property
    def along(self) -> Floats:
        """From the vehicle to the middle of each cell."""
        lengths = self.roads.length[self.cells]
        along: Floats = lengths.cumsum(axis=1) - lengths / 2 - (lengths[:, :1] / 2 + self.offset.real[:, None])
        return along

    def to_map(self, along: Floats, across: Floats) -> Places:
        rows = np.arange(len(along))[:, None]
        index = along.clip(0, SEQUENCE_CELLS - 1).astype(np.intp)
        for _ in range(2):  # cells are only about a metre long
            index = np.rint(index + along - self.along[rows, index]).clip(0, SEQUENCE_CELLS - 1).astype(np.intp)
        cell = self.cells[rows, index]
        return self.roads.place[cell] + self.roads.direction[cell] * (along - self.along[rows, index] + 1j * across)

    def to_lane(self, places: Places) -> Places:
        """A row of places for each sequence, as along + i across."""
        rows = np.arange(len(places))[:, None]
        index = np.abs(self.roads.place[self.cells][:, None] - places[..., None]).argmin(axis=2)
        cell = self.cells[rows, index]
        return np.asarray(_offsets(self.roads, places, cell) + self.along[rows, index])


def list_sequences(roads: Roads, traffic: Traffic) -> Sequences | None:
    """None if no vehicle is on a lane."""
    if not (len(roads.lane_of) and traffic.is_vehicle.any()):
        return None
    who, cell, is_best = _cells_under(roads, traffic)
    if not len(who):
        return None
    heading = unit(traffic.mean_velocity(10))
    heading[who[is_best]] = roads.direction[cell[is_best]]
    occupant = np.full(len(roads.place), -1)
    allowed = np.where(np.abs(traffic.velocity[who]) > _HAS_HEADING, _IN_THE_WAY, _PARKED_FROM)
    in_the_way = np.abs(_offsets(roads, traffic.place[who], cell).imag) < allowed
    in_traffic = np.isin(np.arange(len(heading)), who[in_the_way])
    occupant[cell[in_the_way]] = who[in_the_way]

    # A neighbouring lane that the vehicle already touches is a lane change too, so changes take precedence.
    beside = roads.beside[cell[is_best]]
    who = np.concatenate([who[is_best].repeat(3), who])
    cell = np.concatenate([np.column_stack([cell[is_best], beside]).ravel(), cell])
    manoeuvre = np.concatenate([np.tile([0, 1, 2], len(beside)), np.zeros(len(is_best), np.intp)])
    kept = np.flatnonzero(cell >= 0)
    kept = kept[np.unique(who[kept] * len(roads.names) + roads.lane_of[cell[kept]], return_index=True)[1]]
    kept = kept[np.lexsort((kept, who[kept]))]
    who, cell, manoeuvre = who[kept], cell[kept], manoeuvre[kept]

    lane = roads.lane_of[cell]
    past_end = np.abs(traffic.velocity[who]) * TIMES[-1] + _SPARE_REACH - (roads.first_cell[lane + 1] - cell)
    reach = np.ceil(past_end.clip(0, SEQUENCE_CELLS) / _REACH_STEP).astype(int) * _REACH_STEP
    rows, lanes, windows = [], [], []
    for row, (number, far, skip) in enumerate(np.column_stack([lane, reach, cell - roads.first_cell[lane]]).tolist()):
        for route in roads.routes(number, far):
            rows.append(row)
            lanes.append(route.lanes)
            windows.append(route.cells[skip : skip + SEQUENCE_CELLS])
    owner, cells = who[rows], np.array(windows)
    leader, distance = _leaders(traffic, owner, cells, occupant)
    offset = _offsets(roads, traffic.place[owner], cells[:, 0])
    return Sequences(roads, owner, manoeuvre[rows], lanes, cells, offset, leader, distance, heading, in_traffic)


def _offsets(roads: Roads, places: Places, cells: Indices) -> Places:
    return (places - roads.place[cells]) * roads.direction[cells].conj()


def _cells_under(roads: Roads, traffic: Traffic) -> tuple[Indices, Indices, Flags]:
    """Vehicles, the cells that they are on and drive along, and which one fits each vehicle best."""
    distance, cells = roads.tree.query(as_pairs(traffic.place), _NEARBY_CELLS, distance_upper_bound=_ON_LANE)
    who, column = np.nonzero(np.isfinite(distance) & traffic.is_vehicle[:, None])
    cell, velocity = cells[who, column], traffic.mean_velocity(8)[who]
    angle = np.abs(np.angle(velocity * roads.direction[cell].conj())) * (np.abs(velocity) > _HAS_HEADING)
    order = np.lexsort((distance[who, column] + _METRES_PER_RADIAN * angle, who))
    order = order[np.cos(angle[order]) > _LEAST_COSINE]
    who, cell = who[order], cell[order]
    is_best = np.diff(who, prepend=-1) > 0
    kept = is_best | (np.abs(_offsets(roads, traffic.place[who], cell).real) <= roads.length[cell] / 2)
    return who[kept], cell[kept], is_best[kept]


def _leaders(traffic: Traffic, owner: Indices, cells: Indices, occupant: Indices) -> tuple[Indices, Floats]:
    row, column = np.divmod(np.flatnonzero((occupant >= 0)[cells]), SEQUENCE_CELLS)
    other = occupant[cells[row, column]]
    kept = (other != owner[row]) & (np.diff(row * len(traffic.place) + other, prepend=-1) != 0)
    row, column, other = row[kept], column[kept], other[kept]
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    row, column, other, rank = (values[rank < LEADERS] for values in (row, column, other, rank))
    leader, distance = np.full((len(owner), LEADERS), -1), np.full((len(owner), LEADERS), float(SEQUENCE_CELLS))
    leader[row, rank] = other
    distance[row, rank] = np.abs(traffic.place[other] - traffic.place[owner[row]])
    return leader, distance
