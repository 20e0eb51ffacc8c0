"""A stage of a run: adds predictions to each scene's objects, and to its risk."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridfuse_codegen.rig import Rig

from ...ego_motion import Odometer
from ...object_risk import raised, swept_footprint
from ...results import Prediction, Scene, TrackedObject
from ..graph import LaneMap
from ..opening import open_lane_map
from .histories import Histories
from .placement import Degrees, Lanes, Placement, check, placed
from .predictor import Forecast, Predictor
from .roads import Roads
from .sequences import MANOEUVRES
from .traffic import STEP, Places, Traffic, as_pairs

_AREA_RADIUS, _AREA_HOLDS = 400.0, 120.0
"""Metres around the vehicle that are cut into cells, and how far it may go before they are cut anew."""
_RUNNING_M_S, _SHORTEST_CAR = 4.0, 2.5
_FAINTEST = 0.01
_OUTPUT_STEPS = np.rint(np.divide(Prediction.times, STEP)).astype(int) - 1


class Foresight:
    """`recorded` is the origin of a world that a GPS gave."""

    def __init__(self, rig: Rig, lanes: Lanes, recorded: Degrees | None = None) -> None:
        self._map = lanes.map if isinstance(lanes.map, LaneMap) else open_lane_map(str(lanes.map))
        check(lanes, self._map)
        self._predictor = Predictor(Path(lanes.model) if lanes.model else None)
        self._lanes, self._recorded, self._footprint = lanes, recorded, swept_footprint(rig)
        self._histories = Histories()
        self._placement: Placement | None = None
        self._area: tuple[complex, Roads] | None = None
        self._odometer: Odometer | None = None
        self._time = 0.0
        self._vehicles = self._on_lanes = 0

    def add_to(self, scene: Scene) -> Scene:
        """Scenes must come in order."""
        tie = self._placement = self._placement or placed(self._lanes, self._map, self._recorded, scene.pose)
        elapsed, self._time = scene.time - self._time, scene.time
        odometer = self._odometer if elapsed >= 0 else None
        odometer = self._odometer = odometer.moved_to(scene.pose, elapsed) if odometer else Odometer.at(scene.pose)
        if "objects" in scene.absent:
            return scene
        traffic = self._traffic(scene, tie, odometer)
        if not scene.objects:
            return scene
        forecast = self._predictor.predict(self._roads(traffic.place[-1]), traffic)
        futures = _predictions(forecast, (forecast.paths[:, _OUTPUT_STEPS] - tie.shift) / tie.turn)
        objects = tuple(replace(thing, predictions=tuple(futures[n])) for n, thing in enumerate(scene.objects))
        on_lanes = [thing for thing in objects if thing.predictions[0].lanes]
        self._vehicles += int(traffic.is_vehicle[:-1].sum())
        self._on_lanes += len(on_lanes)
        risk = scene.risk and raised(scene.risk, on_lanes, scene.pose, odometer.motion, self._footprint)
        return replace(scene, objects=objects, risk=risk)

    @property
    def notes(self) -> list[str]:
        if not self._placement:
            return []
        share = (
            f"; {self._on_lanes / self._vehicles:.0%} of the vehicles seen were on its lanes" if self._vehicles else ""
        )
        return [f"the lane map {self._placement.reason}{share}"]

    def _traffic(self, scene: Scene, tie: Placement, odometer: Odometer) -> Traffic:
        """In the map's frame. The last is the vehicle itself, which those behind it follow."""
        (back, front, right, left), things = self._footprint, scene.objects
        facing = complex(*scene.pose[:2, 0])
        places: dict[Hashable, complex] = {number: complex(o.x, o.y) for number, o in _keyed(things)}
        places["own"] = complex(*scene.pose[:2, 3]) + facing * complex(back + front, right + left) / 2
        velocity = np.array([*(complex(o.vx, o.vy) for o in things), facing * complex(*odometer.motion[:2])])
        history = tie.shift + tie.turn * self._histories.add(scene.time, places)
        lengths = np.array([*(thing.length for thing in things), front - back])
        return Traffic.of(history, lengths, np.array([*map(_is_vehicle, things), True]), velocity * tie.turn)

    def _roads(self, here: complex) -> Roads:
        if not self._area or abs(here - self._area[0]) > _AREA_HOLDS:
            self._area = here, Roads(self._map.near(here.real, here.imag, _AREA_RADIUS))
        return self._area[1]


def _keyed(things: tuple[TrackedObject, ...]) -> list[tuple[Hashable, TrackedObject]]:
    """An id that is there twice tells nothing of the past."""
    last = {thing.id: thing for thing in things}
    return [(thing.id if last[thing.id] is thing else object(), thing) for thing in things]


def _is_vehicle(thing: TrackedObject) -> bool:
    if thing.class_name in ("car", "truck"):
        return True
    if thing.class_name in ("pedestrian", "crowd"):
        return False
    return math.hypot(thing.vx, thing.vy) > _RUNNING_M_S or thing.length > _SHORTEST_CAR


def _predictions(forecast: Forecast, paths: Places) -> list[list[Prediction]]:
    """Each road user's, likeliest first, without the faint ones."""
    (rows, starts), sequences = forecast.ranked(), forecast.sequences
    kept = forecast.probability >= _FAINTEST
    kept[rows[starts]] = True
    probability = forecast.probability / np.bincount(forecast.owner, forecast.probability * kept)[forecast.owner]
    rows = rows[kept[rows]]
    found: list[list[Prediction]] = [[] for _ in starts]
    for row, path in zip(rows.tolist(), as_pairs(paths[rows]).round(2).tolist(), strict=True):
        manoeuvre, lanes = "free", tuple[str, ...]()
        if sequences and row < len(sequences.owner):
            manoeuvre, lanes = MANOEUVRES[sequences.manoeuvre[row]], sequences.lanes[row]
        found[forecast.owner[row]].append(
            Prediction(float(probability[row]), manoeuvre, lanes, tuple(map(tuple, path)))
        )
    return found
