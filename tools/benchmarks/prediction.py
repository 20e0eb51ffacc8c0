"""A frame's predictions for recorded vehicles at a junction of Lankershim Boulevard: histories, networks and risk."""

from dataclasses import replace
from functools import cache

import numpy as np

import gridfuse
from gridfuse.lanes.prediction.foresight import Foresight
from gridfuse.lanes.prediction.placement import Lanes
from gridfuse.lanes.prediction.recordings import read_recordings
from gridfuse.lanes.prediction.traffic import Traffic

from . import inputs
from .core import tracking
from .timing import Case, each

FRAMES = 30
SPREAD = ((0.04, 0.0), (0.0, 0.04))


@cache
def crowded():
    """The map, with the vehicles of several of its recordings at once."""
    recordings = read_recordings(inputs.DATA / "vision/commonroad-ngsim/scenarios.tar.xz", "val")
    street = [recording for recording in recordings if "Lanker-2" in recording.name]
    places = np.vstack([recording.places[:, : FRAMES + 11] for recording in street])
    return street[0].lane_map, places[np.isfinite(places).all(axis=1)]


def as_objects(places):
    traffic = Traffic.of(places, np.full(len(places), 4.5), np.ones(len(places), bool))
    return tuple(
        gridfuse.TrackedObject(n, at.real, at.imag, v.real, v.imag, 4.5, 1.8, np.angle(v), 2, 1, SPREAD, SPREAD)
        for n, (at, v) in enumerate(zip(traffic.place.tolist(), traffic.velocity.tolist(), strict=True))
    )


def predict(vehicles):
    lane_map, places = crowded()
    places = np.array(inputs.to_and_fro(places, vehicles))
    scene = gridfuse.Tracker(inputs.rig()).step_frame(inputs.frames()[0])
    scenes = [replace(scene, time=n / inputs.RATE_HZ, objects=as_objects(places[:, n : n + 11])) for n in range(FRAMES)]
    foresight = Foresight(inputs.rig(), Lanes(lane_map))
    yield Case(each(foresight.add_to, scenes), lambda: tracking(inputs.rig(), inputs.frames()[:FRAMES]), FRAMES)
