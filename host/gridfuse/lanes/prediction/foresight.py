"""A stage of a run: adds predictions to each scene's objects, and to its risk."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridfuse_codegen.rig import Rig

from ...earth import Degrees
from ...ego_motion import Odometer
from ...object_risk import raised, swept_footprint
from ...planar import Places
from ...results import Prediction, Scene, TrackedObject
from ..graph import LaneMap
from ..opening import open_lane_map
from .histories import Histories
from .placement import Lanes, Placement, check, placed
from .predictor import Forecast, Predictor
from .roads import Roads
from .sequences import MANOEUVRES
from .traffic import STEP, Traffic

_AREA_RADIUS, _AREA_HOLDS = 400.0, 120.0
"""Metres around the vehicle that are cut into cells, and how far it may go before they are cut anew."""
_RUNNING_M_S, _SHORTEST_CAR = 4.0, 2.5
_FAINTEST, _SAME_END = 0.01, 1.0
_OUTPUT_STEPS = np.rint(np.divide(Prediction.times, STEP)).astype(int) - 1


class Foresight:
    """`recorded` is the origin of a world that a GPS gave."""

    def __init__(self, rig: Rig, lanes: Lanes, recorded: Degrees | None = None) -> None:
        self._map = lanes.map if isinstance(lanes.map, LaneMap) else open_lane_map(str(lanes.map), lanes.overrides)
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
        traffic, velocity = self._traffic(scene, tie, odometer)
        if not scene.objects:
            return scene
        forecast = self._predictor.predict(self._roads(traffic.place[-1]), traffic, velocity)
        futures = _predictions(forecast, ((forecast.paths[:, _OUTPUT_STEPS] - tie.shift) / tie.turn).round(2))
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

    def _traffic(self, scene: Scene, tie: Placement, odometer: Odometer) -> tuple[Traffic, Places]:
        """In the map's frame. The last is the vehicle itself, which those behind it follow."""
        (back, front, right, left), things = self._footprint, scene.objects
        facing = complex(*scene.pose[:2, 0])
        places: dict[Hashable, complex] = {number: complex(o.x, o.y) for number, o in _keyed(things)}
        places["own"] = complex(*scene.pose[:2, 3]) + facing * complex(back + front, right + left) / 2
        velocity = np.array([*(complex(o.vx, o.vy) for o in things), facing * complex(*odometer.motion[:2])])
        history = tie.shift + tie.turn * self._histories.add(scene.time, places)
        lengths = np.array([*(thing.length for thing in things), front - back])
        is_vehicle, velocity = np.array([*map(_is_vehicle, things), True]), velocity * tie.turn
        return Traffic.of(history, lengths, is_vehicle, velocity), velocity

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
    """Each road user's, likeliest first. One that ends where a likelier one does adds to that, and faint ones go."""
    rows, starts = forecast.ranked()
    ends, chances = paths[:, -1].tolist(), forecast.probability.tolist()
    found = []
    for own in np.split(rows, starts[1:]):
        shares: dict[int, float] = {}
        for row in own.tolist():
            same = next((other for other in shares if abs(ends[other] - ends[row]) < _SAME_END), row)
            shares[same] = shares.get(same, 0) + chances[row]
        kept = sorted((item for item in shares.items() if item[1] >= _FAINTEST), key=lambda item: -item[1])
        kept = kept or list(shares.items())
        total = sum(share for _, share in kept)
        found.append([_prediction(forecast, row, share / total, paths[row]) for row, share in kept])
    return found


def _prediction(forecast: Forecast, row: int, probability: float, places: Places) -> Prediction:
    path, sequences = tuple(zip(places.real.tolist(), places.imag.tolist(), strict=True)), forecast.sequences
    if sequences and row < len(sequences.owner):
        return Prediction(probability, MANOEUVRES[sequences.manoeuvre[row]], sequences.lanes[row], path)
    return Prediction(probability, "free", (), path)
