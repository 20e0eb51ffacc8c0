"""RALPH's scores: on a video against the paint that the marking detector finds, or on the simulator against truth."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from gridfuse_codegen.errors import GridfuseError

from ..lanes.localisation.detector import MarkingDetector, Sighting
from ..sources.cameras.video import Video
from ..steering.driving import RATE_HZ
from ..steering.ralph import LanePosition, Ralph, guess_camera, overlay
from . import ralph_drives as drives
from .evidence import Scores, append_records

FRAMES, OVERLAYS = FILES = ("frames.jsonl", "overlays.png")
MAX_KM, MAX_TRIALS = 1000.0, 1000
_AHEAD, _PICTURES, _PICTURE_WIDTH = 10.0, 6, 640


@dataclass
class _Evidence:
    frames: list[dict[str, object]] = field(default_factory=list)
    pictures: list[Image.Image] = field(default_factory=list)

    def add(self, run: str, pilot: drives.RalphPilot, pictured: bool) -> None:
        for time, station, true_offset, lane in pilot.moments:
            self.frames.append({"run": run, "t": time, "station": station, "true_offset": true_offset} | lane.record())
        if pictured and pilot.picture is not None:
            self.pictures.append(overlay(pilot.picture, pilot.ralph, pilot.moments[-1].lane))

    def write(self, folder: Path) -> None:
        append_records(folder / FRAMES, self.frames)
        height = _PICTURE_WIDTH * self.pictures[0].height // self.pictures[0].width
        sheet = Image.new("RGB", (2 * _PICTURE_WIDTH, math.ceil(len(self.pictures) / 2) * height))
        for n, picture in enumerate(self.pictures):
            sheet.paste(picture.resize((_PICTURE_WIDTH, height)), (n % 2 * _PICTURE_WIDTH, n // 2 * height))
        sheet.save(folder / OVERLAYS)


def evaluate_ralph(
    video: Path | None = None, seed: int = 0, km: float = 5.0, trials: int = 12, folder: Path | None = None
) -> Scores:
    """Without a video: `km` of driving, and `trials` each of changes that approach, sudden changes, and drifts."""
    if not (0.5 <= km <= MAX_KM and 1 <= trials <= MAX_TRIALS and seed >= 0):
        raise GridfuseError(f"give 0.5 to {MAX_KM:.0f} km, 1 to {MAX_TRIALS} trials, and a seed of 0 or more")
    evidence = _Evidence()
    scores = _simulated(seed, km, trials, evidence) if video is None else _on_video(video, evidence)
    if folder:
        evidence.write(folder)
    return scores


def own_line(sighting: Sighting, side: int, ahead: float = _AHEAD) -> float:
    """How far to the left the nearest line on one side lies, so many metres ahead. NaN if there is none."""
    points = sighting.points[np.abs(side * sighting.points.imag - 1.8) < 1]
    if len(points) < 5:
        return math.nan
    return float(np.polyval(np.polyfit(points.real, points.imag, int(np.ptp(points.real) > 6)), ahead))


def _on_video(path: Path, evidence: _Evidence) -> Scores:
    images = list(Video(path).images(0.0))
    try:
        camera = guess_camera(images)
    except GridfuseError as error:
        raise GridfuseError(f"{path}: {error}") from None
    ralph, detector, lanes, pairs = Ralph(camera), MarkingDetector(camera), [], []
    view = ralph.view
    along = float(np.interp(_AHEAD, [view.ahead(-1), view.ahead(1)], [-1, 1]))
    for n, image in enumerate(images):
        lanes.append(lane := ralph.step(pixels := image.pixels(), image.time))
        sighting = detector.detect(pixels)
        here, ahead = ((own_line(sighting, 1, x) + own_line(sighting, -1, x)) / 2 for x in (0.0, view.ahead(along)))
        middle = view.place(lane.shape, along).imag if lane.shape else math.nan
        pairs.append((math.nan if lane.offset is None else lane.offset, -here, middle, ahead))
        evidence.frames.append({"t": image.time, "paint_offset": None if math.isnan(here) else -here, **lane.record()})
        if (n + 1) * _PICTURES // len(images) > n * _PICTURES // len(images):
            evidence.pictures.append(overlay(pixels, ralph, lane))
    offset, paint_offset, middles, paint_middles = np.array(pairs).T
    first = next((n for n, lane in enumerate(lanes) if lane.confident), None)
    judged = np.isfinite(paint_offset) & (np.arange(len(lanes)) >= (first or 0))
    return {
        "data": "real",
        "video": path.name,
        "frames": len(lanes),
        "camera_height": camera.position[2],
        "camera_pitch_deg": camera.rpy_deg[1],
        "lock_s": None if first is None else images[first].time - images[0].time,
        "confident": _mean([lane.confident for lane in lanes[first:]]),
        "judged_frames": int(judged.sum()),
        "tolerance": drives.TOLERANCE,
        "held": _mean(abs(offset - paint_offset)[judged] <= drives.TOLERANCE),
        **_errors("offset_error", offset - paint_offset),
        **_errors("ahead_error", middles - paint_middles),
        **_errors("paint_offset", paint_offset),
        "warnings": _warnings(lanes),
    }


def _simulated(seed: int, km: float, trials: int, evidence: _Evidence) -> Scores:
    seeds = iter(np.random.default_rng(seed).integers(2**31, size=len(drives.ROADS) + 3 * trials).tolist())
    scores: Scores = {"data": "simulated", "seed": seed, "trials": trials, "speed": drives.SPEED}
    scores |= {"rate_hz": RATE_HZ, "tolerance": drives.TOLERANCE, "weave": drives.WEAVE}
    scores |= {"roads": " ".join(drives.ROADS), "changes": " ".join(map(">".join, drives.CHANGES))}

    runs = {kind: drives.long_drive(kind, next(seeds), 1000 * km / len(drives.ROADS)) for kind in drives.ROADS}
    scores |= _driving(list(runs.values()))
    for kind, run in runs.items():
        scores |= {f"{kind}.{name}": figure for name, figure in _driving([run]).items()}
        evidence.add(kind, run[0], pictured=False)

    for name, sudden in (("adapt", False), ("sudden_adapt", True)):
        seconds: list[float] = []
        departures = 0
        for n, (old, new) in zip(range(trials), cycle(drives.CHANGES)):
            pilot, taken, left = drives.change_of_surface(old, new, next(seeds), sudden)
            seconds.append(taken)
            departures += left
            evidence.add(f"{name} {n}: {old}>{new}", pilot, pictured=not sudden and n < _PICTURES)
        scores |= {f"{name}_s_median": float(np.median(seconds)), f"{name}_s_max": max(seconds)}
        scores |= {f"{name}_within_1s": _mean(np.less_equal(seconds, 1)), f"{name}_departures": departures}

    leads = []
    for n, kind in zip(range(trials), cycle(drives.ROADS)):
        pilot, lead = drives.drift(kind, next(seeds))
        leads += [] if lead is None else [lead]
        evidence.add(f"drift {n}: {kind}", pilot, pictured=n < _PICTURES)
    median = float(np.median(leads)) if leads else None
    return scores | {"warned": len(leads) / trials, "lead_s_median": median, "lead_s_least": min(leads, default=None)}


def _driving(runs: Sequence[tuple[drives.RalphPilot, float, int]]) -> Scores:
    moments = [moment for pilot, _, _ in runs for moment in pilot.moments]
    misses = [moment.lane.offset - moment.true_offset for moment in moments if moment.lane.offset is not None]
    return {
        "km": sum(km for _, km, _ in runs),
        "departures": sum(departures for _, _, departures in runs),
        "confident": _mean([moment.lane.confident for moment in moments]),
        **_errors("offset_error", misses),
        **_errors("true_offset", [moment.true_offset for moment in moments]),
        "warnings": _warnings([moment.lane for moment in moments]),
    }


def _warnings(lanes: Sequence[LanePosition]) -> int:
    """How often one began."""
    return sum(bool(now) and now != before for before, now in pairwise([None, *(lane.warning for lane in lanes)]))


def _mean(values: ArrayLike) -> float | None:
    return float(np.mean(array)) if (array := np.asarray(values)).size else None


def _errors(name: str, values: ArrayLike) -> Scores:
    sizes = np.abs(values)[np.isfinite(values)]
    figures = (math.sqrt(np.mean(sizes**2)), float(sizes.max())) if sizes.size else (None, None)
    return dict(zip((f"{name}_rms", f"{name}_max"), figures, strict=True))
