"""Goes through a drive, and writes the votes of each leg of it. A finished leg is never done again."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ...api import Tracker
from ...frame_encoding import checked_pose
from ...readings import Frame, Pose
from ...sinks import tiles
from ...sinks.static_map import StaticMap
from ...sinks.whole_file import write_whole
from ...sources.recording import Tally
from .drives import Drive, OpenDrive
from .kernels import Bytes
from .labellers import Labeller
from .manifest import TILE, name_of
from .projection import Projector
from .relief import ReliefFinder
from .settings import Settings
from .votes import ENDING, Ballot

LEG_FRAMES, LEG_TILES = 1000, 32
_VIEW_METRES, _VIEW_RADIANS, _VIEW_SECONDS = 0.4, math.radians(5), 2.0


class Leg(BaseModel):
    frames: int = 0
    views: int = 0
    metres: float = 0.0
    tiles: list[str] = []
    last: bool = False
    notes: list[str] = []


def leg_file(folder: Path, number: int, tile: str) -> Path:
    return folder / f"{number}.{tile}{ENDING}"


def survey(drive: Drive, labeller: Labeller, settings: Settings, folder: Path, first_frame: int = 0) -> list[Leg]:
    legs: list[Leg] = []
    while (record := folder / f"{len(legs)}.json").exists():
        legs.append(Leg.model_validate_json(record.read_bytes()))
    if legs and legs[-1].last:
        return legs
    folder.mkdir(exist_ok=True)
    opened = drive.open()
    surveyor = _Surveyor(opened, labeller, settings)
    frames = islice(opened.frames_in(settings.georeference), first_frame + sum(leg.frames for leg in legs), None)
    ahead = next(frames, None)
    for number in count(len(legs)):
        path = _Path()
        leg, ballot = surveyor.leg(chain([ahead] if ahead else [], frames), path)
        for key in sorted(ballot):
            if (votes := ballot.pop(key)).any():
                votes.save(leg_file(folder, number, name_of(key)))
                leg.tiles.append(name_of(key))
        if ahead := next(frames, None):
            path.extend(checked_pose(ahead.pose))
        leg.metres, leg.last, leg.notes = path.metres, ahead is None, [*opened.source.notes, *surveyor.notes]
        write_whole(folder / f"{number}.json", leg.model_dump_json().encode())
        legs.append(leg)
        if leg.last:
            break
    return legs


class _Surveyor:
    def __init__(self, drive: OpenDrive, labeller: Labeller, settings: Settings) -> None:
        self._labeller, self._settings = labeller, settings
        self.notes: list[str] = []
        self._unusable = Tally(self.notes)
        self._projectors = {camera.name: Projector(camera, settings) for camera in drive.source.rig.cameras}
        self._rig = _fusing_at(drive.source.rig, settings.resolution) if drive.has_lidar else None
        self._relief = self._rig and ReliefFinder(self._rig, settings.reach)

    def leg(self, frames: Iterator[Frame], path: _Path) -> tuple[Leg, Ballot]:
        """Nothing is carried over from the leg before, so a resumed job gives the same bytes."""
        settings, leg, ballot = self._settings, Leg(), Ballot(len(self._settings.classes))
        tracker, static = self._rig and Tracker(self._rig), StaticMap(settings.resolution)
        viewed: dict[str, tuple[float, Pose]] = {}
        moments = most_tiles = 0
        for frame in frames:
            path.extend(pose := checked_pose(frame.pose))
            if scene := tracker and tracker.step_frame(frame):
                static.add(scene)
            if due := [name for name in frame.images if _has_moved_on(viewed.get(name), frame.time, pose)]:
                viewed |= dict.fromkeys(due, (frame.time, pose))
                relief = self._relief.of(frame, scene.grid) if scene and self._relief else None
                moments += 1
                held_out = settings.hold_out and moments % settings.hold_out == 0
                for projector, labels, taken_at in self._labelled(frame, due):
                    count_in = projector.hold_out if held_out else projector.vote
                    count_in(ballot, labels, pose, pose if taken_at is None else taken_at, relief)
                    leg.views += not held_out
            leg.frames += 1
            if ballot and not most_tiles:  # with small cells, one frame alone touches many tiles
                most_tiles = max(LEG_TILES, 3 * len(ballot))
            if leg.frames >= LEG_FRAMES or 0 < most_tiles <= len(ballot):
                break
        static.flush()
        for key in {(column * tiles.TILE // TILE, row * tiles.TILE // TILE) for column, row in static.score.tiles}:
            ballot[key].occupancy[:] = static.score.read((key[0] * TILE, key[1] * TILE), (TILE, TILE))
        return leg, ballot

    def _labelled(self, frame: Frame, cameras: list[str]) -> Iterator[tuple[Projector, Bytes, Pose | None]]:
        for name in cameras:
            try:
                labels = self._labeller.labels(frame.images[name])
            except GridfuseError as error:
                self._unusable.add(f"camera {name!r}: a picture is left out: {error}")
            else:
                yield self._projectors[name], labels, frame.images[name].pose


class _Path:
    """With no scans to check them against, poses of a camera's optical frame would pass for the vehicle's."""

    def __init__(self) -> None:
        self.metres, self._upward = 0.0, 0.0
        self._last: Pose | None = None

    def extend(self, pose: Pose) -> None:
        if self._last is not None:
            step = pose[:3, 3] - self._last[:3, 3]
            self.metres, self._upward = self.metres + math.hypot(*step[:2]), self._upward + float(step @ pose[:3, 2])
        self._last = pose
        if pose[2, 2] < 0.5 or abs(self._upward) > max(self.metres, 2):
            raise GridfuseError(
                "by its poses the vehicle lies on its side or moves toward its roof; if they are a camera's, "
                "add --poses-frame camera"
            )


def _has_moved_on(last_view: tuple[float, Pose] | None, now: float, here: Pose) -> bool:
    """A wait at the lights must not outvote the rest of the drive, nor cost as much."""
    if last_view is None:
        return True
    then, there = last_view
    turned = there[:3, 0] @ here[:3, 0] < math.cos(_VIEW_RADIANS)
    return bool(turned or math.dist(there[:3, 3], here[:3, 3]) >= _VIEW_METRES or abs(now - then) >= _VIEW_SECONDS)


def _fusing_at(rig: Rig, resolution: float) -> Rig:
    """With the map's cells, over as much of the same area as 1024 of them cover, and with the tracker on."""
    table = rig.to_dict()
    if rig.grid.resolution != resolution:
        sides = np.multiply(rig.grid.size, rig.grid.resolution / resolution / 16).round().clip(2, 64) * 16
        table["grid"] |= {"resolution": resolution, "size": sides.astype(int).tolist()}
    if rig.tracker.enabled is False:
        del table["tracker"]["enabled"]
    return Rig.from_dict(table | {"camera": []})
