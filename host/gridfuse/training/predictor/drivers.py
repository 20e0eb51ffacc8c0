"""Simulated light traffic on a recording's map.

Recorded traffic is dense, and there everyone speeds up on an open road. These drivers have paces of their own.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...lanes.prediction.recordings import Recording
from ...lanes.prediction.roads import SEQUENCE_CELLS, Roads
from ...lanes.prediction.traffic import STEP, Floats, Indices
from ...planar import Places

_STEPS, _SETTLING, _ENDING, _TRIES, _LENGTH = 51, 12, 5, 16, 4.5
_SIDEWAYS_M_S2, _BRAKING_M_S2 = 2.5, 1.5


def light_traffic(recording: Recording, roads: Roads, random: np.random.Generator) -> Recording:
    """Small platoons on routes that share no lane."""
    taken = np.zeros(len(roads.place), bool)
    tracks = [np.zeros((0, _STEPS), complex)]
    for start in random.integers(len(roads.lane_of), size=_TRIES if len(roads.lane_of) else 0):
        lane = roads.lane_of[start]
        routes = roads.routes(lane, 40)
        route = routes[random.integers(len(routes)) if random.random() < 0.6 else 0]
        cells = route.cells[start - roads.first_cell[lane] :][:SEQUENCE_CELLS]
        if not taken[cells].any():
            taken[cells] = True
            tracks.append(_platoon(roads, cells, random))
    places = np.concatenate(tracks)
    ids, lengths = [str(number) for number in range(len(places))], np.full(len(places), _LENGTH)
    return replace(recording, ids=ids, places=places, length=lengths, is_vehicle=lengths > 0)


def _platoon(roads: Roads, cells: Indices, random: np.random.Generator) -> Places:
    """Each follows its whims, brakes for bends, and keeps its distance by the intelligent driver model."""
    count, steps = random.choice([1, 1, 2, 3]), _SETTLING + _STEPS + _ENDING
    station = roads.length[cells].cumsum()
    bend = gaussian_filter1d(np.abs(np.gradient(np.unwrap(np.angle(roads.direction[cells])))), 4)
    room = _SIDEWAYS_M_S2 / (bend + 1e-4) + 2 * _BRAKING_M_S2 * station
    fastest = np.sqrt(np.minimum.accumulate(room[::-1])[::-1] - 2 * _BRAKING_M_S2 * station)
    pace = random.choice([0.0, random.uniform(0, 15), random.uniform(12, 26)], p=[0.15, 0.65, 0.2])
    at = (_LENGTH + 2 + (pace + 1) * random.uniform(1, 3, count)).cumsum()
    at -= at[0]
    speed = np.minimum(pace * random.uniform(0.9, 1.1, count), np.interp(at, station, fastest))
    whims = _smooth_noise(count, steps, 14, random) * random.uniform(0.2, 1.0) * (pace > 0 or random.random() < 0.3)
    acceleration, along = whims[:, 0], []
    for whim in whims.T:
        gap = np.diff(at, append=np.inf).clip(_LENGTH + 0.1) - _LENGTH
        wanted_gap = 2 + (speed - speed * np.diff(speed, append=0) / 3).clip(0)
        wanted = np.minimum(whim, 1.5 * (1 - (wanted_gap / gap) ** 2))
        wanted = np.minimum(wanted, np.interp(at + speed, station, fastest) - speed)
        acceleration = acceleration + 0.25 * (wanted.clip(-5) - acceleration)
        speed = (speed + STEP * acceleration).clip(0)
        at = at + STEP * speed
        along.append(at)
    driven = np.array(along).T
    centre = gaussian_filter1d(roads.place[cells], 2, mode="nearest")
    lines = centre + 0.4j * roads.direction[cells] * _smooth_noise(count, len(cells), 20, random)
    places = np.array(
        [np.interp(row + 5, station, line, right=np.nan) for row, line in zip(driven, lines, strict=True)]
    )
    jitter = random.normal(size=(count, _STEPS, 2)) @ np.array([1, 1j]) * random.uniform(0, 0.004)
    return np.asarray(gaussian_filter1d(places, 1.5, axis=1)[:, _SETTLING:-_ENDING] + jitter)


def _smooth_noise(rows: int, length: int, width: int, random: np.random.Generator) -> Floats:
    """Of unit variance."""
    noise = gaussian_filter1d(random.normal(size=(rows, length + 6 * width)), width, axis=1)
    return np.asarray(noise[:, 3 * width : -3 * width] * np.sqrt(2 * np.sqrt(np.pi) * width))
