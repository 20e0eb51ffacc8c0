"""`gridfuse localise` in a lane map."""

from __future__ import annotations

import cmath
import math
import os
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ...earth import moved_by
from ...localisation.fixes import Fix
from ...localisation.job import LaneChoices
from ...readings import Frame, Image, Pixels
from ...sources.motion.gps import open_gps
from ...sources.motion.nmea import STEERING_SPEED
from ...sources.motion.outline import Placement, flat
from ...sources.recording import Tally
from ...sources.transforms import from_rpy
from ..opening import open_lane_map
from . import pictures
from .detector import MarkingDetector, Sighting
from .hypothesis import Accuracy
from .localiser import Estimate, LaneLocaliser
from .recordings import Drive, in_map

TRAIL, OVERLAY = FILES = ("trajectory.png", "markings.png")
_OLDEST_FIX_S, _TOO_UNSURE, _MAX_TRAIL, _BAUD = 1.0, 4.0, 20_000, 9600


class ByLanes:
    def __init__(self, map: str | os.PathLike[str], drive: Drive, choices: LaneChoices) -> None:
        overrides = None if choices.overrides is None else Path(choices.overrides)
        self._map, self._to_degrees = open_lane_map(os.fspath(map), overrides), drive.to_degrees
        self._earth = self._map.georeference
        if self._earth and not (choices.gps or drive.to_degrees):
            raise GridfuseError("a lane map needs GPS, and the poses are not from one; name an NMEA log with --gps")
        if not self._earth and (choices.gps or drive.to_degrees):
            raise GridfuseError(f"{map}: is not tied to the Earth, so give --poses in its own frame, and no GPS")
        cameras = drive.source.rig.cameras
        if not cameras:
            raise GridfuseError("a lane map needs a camera; give a --rig with a [[camera]] table")
        camera = max(cameras, key=lambda each: each.mount[0][0])  # the one that looks most nearly ahead
        if choices.cuda:
            from .cuda import CudaRidges

        self._detector = MarkingDetector(camera, CudaRidges()) if choices.cuda else MarkingDetector(camera)
        stated = None if choices.gps else drive.gps_error
        errors = {"gps": stated if choices.gps_error is None else choices.gps_error, "map": choices.map_error}
        self._accuracy = accuracy = Accuracy(**{name: error for name, error in errors.items() if error is not None})
        self._gps = open_gps(os.fspath(choices.gps), _BAUD) if choices.gps else None
        self.settings = {"camera": camera.name, "gps_error": accuracy.gps, "map_error": accuracy.map}
        self.settings |= {"gps": os.fspath(choices.gps or "poses"), "ridges": "cuda" if choices.cuda else "cpu"}
        self.settings["origin"] = self._earth and [self._earth.latitude, self._earth.longitude]
        self._notes: list[str] = []
        self._broken = Tally(self._notes)
        self._localiser: LaneLocaliser | None = None
        self._odometry, self._time, self._fix_time, self._image_time = Placement(0j, 0.0), 0.0, -math.inf, -math.inf
        self._path: list[complex] = []
        self._fixes: list[complex] = []
        self._shown: tuple[Pixels, Sighting, Estimate] | None = None
        self._frames = self._matched = self._on_road = 0

    @property
    def notes(self) -> list[str]:
        if not self._frames:
            cause = self._gps.diagnosis() if self._gps else "no frame had a pose"
            return [*self._notes, f"there was no GPS fix with a heading at the frames' times: {cause}"]
        notes = [
            f"markings were matched in {self._matched} of {self._frames} frames; the others rest on GPS and odometry"
        ]
        return self._notes + notes + ["the drive is on none of the map's lanes"] * (not self._on_road)

    def step_frame(self, frame: Frame) -> Fix:
        pose, image = (
            flat(np.eye(4) if frame.pose is None else frame.pose),
            frame.images.get(self._detector.camera.name),
        )
        place, heading = self._gps_at(frame.time, pose)
        if self._localiser is None:
            if place is None or heading is None:
                return Fix(frame.time, "searching")
            self._localiser = LaneLocaliser(self._map, place, heading, self._accuracy)
            self._odometry, self._time = pose, frame.time
        else:
            self._move(self._localiser, pose, frame.time)
            if place is not None:
                self._localiser.take_gps(place, heading)
        seen = None if image is None else self._look(self._localiser, image, pose)
        estimate = self._localiser.estimate()
        if seen and (self._shown is None or estimate.paint >= self._shown[2].paint):
            self._shown = *seen, estimate
        self._frames += 1
        self._matched += estimate.paint > 0
        self._on_road += estimate.lane is not None
        self._path.append(complex(estimate.x, estimate.y))
        self._fixes += [] if place is None else [place]
        if len(self._path) > _MAX_TRAIL:
            self._path, self._fixes = self._path[::2], self._fixes[::2]
        return self._fix(frame.time, estimate)

    def finish(self, folder: Path) -> None:
        from ...localisation.pictures import blank

        pictures.trail(self._map, self._path, self._fixes).save(folder / TRAIL, compress_level=3)
        shown = pictures.overlay(*self._shown, self._map) if self._shown else blank("No picture was used.")
        shown.save(folder / OVERLAY, compress_level=3)

    def close(self) -> None:
        if self._gps:
            self._gps.close()

    def _gps_at(self, time: float, pose: Placement) -> tuple[complex | None, float | None]:
        if self._earth is None:
            return pose
        if self._gps is None:
            assert self._to_degrees
            return in_map(pose, self._to_degrees, self._earth)
        fix = self._gps.latest(time)
        if fix is None or fix.time <= self._fix_time or time - fix.time > _OLDEST_FIX_S:
            return None, None
        self._fix_time, course = fix.time, fix.course if (fix.speed or 0) > STEERING_SPEED else None
        since = 0j if course is None else cmath.rect((fix.speed or 0) * (time - fix.time), course)
        heading = course if fix.heading is None else fix.heading
        found = in_map(Placement(since, heading or 0.0), lambda x, y: moved_by(fix.degrees, complex(x, y)), self._earth)
        return found.shift, None if heading is None else found.yaw

    def _move(self, localiser: LaneLocaliser, pose: Placement, time: float) -> None:
        localiser.move(*self._odometry.to(pose), max(time - self._time, 0), by_gps=self._gps is None)
        self._odometry, self._time = pose, time

    def _look(self, localiser: LaneLocaliser, image: Image, pose: Placement) -> tuple[Pixels, Sighting] | None:
        if image.time == self._image_time:
            return None
        self._image_time = image.time
        try:
            sighting = self._detector.detect(pixels := image.pixels())
        except GridfuseError as error:
            self._broken.add(f"{error}; the picture is left out")
            return None
        localiser.take_sighting(sighting, None if image.pose is None else pose.to(flat(image.pose)))
        return pixels, sighting

    def _fix(self, time: float, estimate: Estimate) -> Fix:
        figures = {"lateral_sigma": estimate.lateral_sigma, "lane_probability": estimate.lane_probability}
        figures["paint"] = estimate.paint
        if estimate.lateral_sigma > _TOO_UNSURE * max(self._accuracy.gps, 1):
            return Fix(time, "uncertain", None, figures)
        details: dict[str, object] = {"lane": estimate.lane, "offset": estimate.offset and round(estimate.offset, 3)}
        if self._earth:
            details["latitude"], details["longitude"] = self._earth.to_wgs84(estimate.x, estimate.y).round(8).tolist()
        details["covariance"] = estimate.covariance.round(9).tolist()
        return Fix(time, "tracking", from_rpy((estimate.x, estimate.y, 0.0), yaw=estimate.yaw), figures, details)
