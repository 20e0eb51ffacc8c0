"""`gridfuse eval lane-localisation`: simulated drives along a real map, and a real drive with its GPS spoilt."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ...evaluation.evidence import Scores, append_records
from ...sources.motion import Poses
from ...sources.motion.outline import Placement, flat
from ..graph import LaneMap
from . import pictures
from .detector import MarkingDetector, Sighting
from .drives import CAMERA, Conditions, LaneDrive, gps_drift
from .hypothesis import Accuracy
from .lines import is_marked
from .localiser import Estimate, LaneLocaliser
from .recordings import in_map, open_drive
from .routes import heading_at

RUNS, TRAIL, OVERLAY = FILES = ("runs.jsonl", "trajectory.png", "markings.png")
_SETTLING_S = 2.0


class Outcome(NamedTuple):
    """Of one frame. Errors are across and along the lane, in metres."""

    seed: int
    time: float
    marked: bool
    half_lane: float
    lateral: float
    along: float
    gps_lateral: float
    lateral_sigma: float
    lane_probability: float


def _outcome(seed: int, time: float, half: float | None, truth: Placement, gps: complex, found: Estimate) -> Outcome:
    back = cmath.rect(1, -truth.yaw)
    error, of_gps = (complex(found.x, found.y) - truth.shift) * back, (gps - truth.shift) * back
    errors = error.imag, error.real, of_gps.imag
    return Outcome(seed, time, half is not None, half or 0.0, *errors, found.lateral_sigma, found.lane_probability)


def simulate(lanes: LaneMap, seed: int, conditions: Conditions, folder: Path | None = None) -> list[Outcome]:
    detector, localiser, outcomes = MarkingDetector(CAMERA), None, []
    path, fixes = [], []
    for number, now in enumerate(LaneDrive(lanes, seed, conditions).moments()):
        if localiser is None:
            localiser = LaneLocaliser(lanes, now.gps, now.course, Accuracy(conditions.gps_error, conditions.map_error))
        else:
            localiser.move(now.step, now.turned, 1 / conditions.rate_hz)
            localiser.take_gps(now.gps, now.course)
        localiser.take_sighting(sighting := detector.detect(now.pixels))
        found, half = localiser.estimate(), now.lane.width / 2 if is_marked(now.lane) else None
        road = Placement(now.place, heading_at(now.lane, now.place))
        outcomes.append(_outcome(seed, now.time, half, road, now.gps, found))
        path.append(complex(found.x, found.y))
        fixes.append(now.gps)
        if folder and number in (0, 10):
            pictures.overlay(now.pixels, sighting, found, lanes).save(folder / OVERLAY)
    if folder:
        pictures.trail(lanes, path, fixes).save(folder / TRAIL)
    return outcomes


def evaluate(lanes: LaneMap, seeds: Sequence[int], conditions: Conditions, folder: Path | None = None) -> Scores:
    """The pictures are of the first seed."""
    outcomes = [
        each for seed in seeds for each in simulate(lanes, seed, conditions, folder if seed == seeds[0] else None)
    ]
    marked = [each for each in outcomes if each.marked]
    scores: Scores = {"data": "simulated", "seed": seeds[0], "seeds": len(seeds), "frames": len(outcomes)}
    scores |= {"marked_frames": len(marked), "lateral_rmse": _rms(marked, "lateral")}
    scores["right_lane"] = round(float(np.mean([abs(each.lateral) < each.half_lane for each in marked])), 4)
    scores["settled_lateral_rmse"] = _rms([each for each in marked if each.time >= _SETTLING_S], "lateral")
    scores |= {"along_rmse": _rms(marked, "along"), "gps_lateral_rmse": _rms(marked, "gps_lateral")}
    scores["unmarked_lateral_rmse"] = _rms([each for each in outcomes if not each.marked], "lateral")
    scores["within_3_sigma"] = _covered(outcomes)
    scores |= {f"scenario.{name}": value for name, value in asdict(conditions).items()}
    scores |= {"camera.width": CAMERA.size[0], "camera.height": CAMERA.size[1], "camera.focal": CAMERA.focal[0]}
    if folder:
        append_records(folder / RUNS, (each._asdict() for each in outcomes))
    return scores


def evaluate_real(lanes: LaneMap, path: Path, seeds: Sequence[int], conditions: Conditions) -> Scores:
    """The recorded poses are the truth and the odometry. The GPS is they themselves, and then they with drift added."""
    drive = open_drive(path, None, Poses())
    if not (drive.to_degrees and lanes.georeference):
        raise GridfuseError(f"{path}: --drive needs a KITTI drive with oxts, and a map that is tied to the Earth")
    camera = drive.source.rig.cameras[0]
    detector, frames = MarkingDetector(camera), list[tuple[float, Placement, Sighting]]()
    for frame in drive.source.frames():
        if frame.pose is not None and (image := frame.images.get(camera.name)):
            truth = in_map(flat(frame.pose if image.pose is None else image.pose), drive.to_degrees, lanes.georeference)
            frames.append((image.time, truth, detector.detect(image.pixels())))
    if len(frames) < 2:
        raise GridfuseError(f"{path}: has no pictures with poses")
    seconds = (frames[-1][0] - frames[0][0]) / (len(frames) - 1)

    def follow(seed: int | None) -> list[Outcome]:
        drift = gps_drift(np.random.default_rng(seed or 0), conditions, seconds)
        fixes = [truth.shift + (0 if seed is None else next(drift)) for _, truth, _ in frames]
        accuracy = Accuracy((seed is None and drive.gps_error) or conditions.gps_error)
        before, outcomes = frames[0][1], []
        localiser = LaneLocaliser(lanes, fixes[0], before.yaw, accuracy)
        for (time, truth, sighting), gps in zip(frames, fixes, strict=True):
            localiser.move(*before.to(truth), seconds)
            localiser.take_gps(gps, truth.yaw)
            localiser.take_sighting(sighting)
            outcomes.append(_outcome(seed or 0, time, None, before := truth, gps, localiser.estimate()))
        return outcomes

    drifting = [each for seed in seeds for each in follow(seed)]
    scores: Scores = {"data": "real", "seed": seeds[0], "seeds": len(seeds), "frames": len(frames)}
    scores |= {"lateral_rmse": _rms(drifting, "lateral"), "gps_lateral_rmse": _rms(drifting, "gps_lateral")}
    scores |= {"along_rmse": _rms(drifting, "along"), "within_3_sigma": _covered(drifting)}
    scores |= {"recorded_gps_error": drive.gps_error, "moved_from_recorded": _rms(follow(None), "lateral")}
    return scores | {f"added.{name}": value for name, value in asdict(conditions).items() if name.startswith("gps")}


def _covered(outcomes: Sequence[Outcome]) -> float:
    return round(float(np.mean([abs(each.lateral) < 3 * each.lateral_sigma for each in outcomes])), 4)


def _rms(outcomes: Sequence[Outcome], field: str) -> float | None:
    return round(float(np.sqrt(np.mean([getattr(each, field) ** 2 for each in outcomes]))), 4) if outcomes else None
