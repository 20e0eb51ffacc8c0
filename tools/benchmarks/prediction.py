"""Predicting 100 vehicles against one tracker step, taking turns in one run.

GRIDFUSE_DATA names the folder of real recordings.
"""

import os
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from speed import DRIVE, compare, rig, tracking

import gridfuse
from gridfuse.lanes.prediction.foresight import Foresight
from gridfuse.lanes.prediction.placement import Lanes
from gridfuse.lanes.prediction.predictor import Predictor
from gridfuse.lanes.prediction.recordings import read_recordings
from gridfuse.lanes.prediction.roads import Roads
from gridfuse.lanes.prediction.traffic import Traffic
from gridfuse.sources import open_source

VEHICLES, FRAMES, ROUNDS = 100, 30, 7
SPREAD = ((0.04, 0.0), (0.0, 0.04))


def crowded(recordings):
    """The map of Lankershim Boulevard, with the vehicles of several of its recordings at once."""
    street = [recording for recording in recordings if "Lanker-2" in recording.name]
    places = np.vstack([recording.places[:, : FRAMES + 11] for recording in street])
    places = places[np.isfinite(places).all(axis=1)][:VEHICLES]
    assert len(places) == VEHICLES
    return street[0].lane_map, places


def as_objects(traffic):
    return tuple(
        gridfuse.TrackedObject(n, at.real, at.imag, v.real, v.imag, 4.5, 1.8, np.angle(v), 2, 1, SPREAD, SPREAD)
        for n, (at, v) in enumerate(zip(traffic.place.tolist(), traffic.velocity.tolist(), strict=True))
    )


def main():
    data = Path(os.environ.get("GRIDFUSE_DATA") or sys.exit(__doc__))
    lane_map, places = crowded(read_recordings(data / "vision/commonroad-ngsim/scenarios.tar.xz", "val"))
    frames = list(islice(open_source(data / DRIVE, rig(16), data / DRIVE / "poses_estimated.txt").frames(), FRAMES))
    tracker, roads, predictor = gridfuse.Tracker(rig(16)), Roads(lane_map), Predictor()
    scene, step = tracker.step(frames[0].readings, -0.1, frames[0].pose), tracking(tracker, frames)

    def traffic(number):
        return Traffic.of(places[:, number : number + 11], np.full(VEHICLES, 4.5), np.ones(VEHICLES, bool))

    compare("Predictor.predict / Tracker.step", lambda n: predictor.predict(roads, traffic(n)), step, FRAMES, ROUNDS)
    scenes = [replace(scene, time=n / 10, objects=as_objects(traffic(n))) for n in range(FRAMES)]
    foresight = Foresight(rig(16), Lanes(lane_map))
    compare(
        "with histories, objects and risk / Tracker.step", lambda n: foresight.add_to(scenes[n]), step, FRAMES, ROUNDS
    )


if __name__ == "__main__":
    main()
