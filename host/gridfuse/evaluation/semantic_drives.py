"""Simulated drives whose pictures are class ids, as a segmenter that makes mistakes would give them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gridfuse_codegen.rig import Rig

from ..readings import Frame, Image, Pixels, Pose
from ..semantics.classes import CAMVID
from ..semantics.mapping.drives import OpenDrive
from ..sim import Body, Drive, Moment, Simulation, Still, View, World, line, models
from ..sim.stage import Stage
from ..sim.streets import Street
from ..sources.transforms import from_rpy

POSITION_ERROR, HEADING_ERROR = 0.03, math.radians(0.15)
_BLOTCHES_ACROSS = 24
_SLIP = 1  # pixels by which a whole picture's labels may be off


def survey_rig(resolution: float, side: int, width: int, bearings: tuple[float, ...], rate_hz: float = 10) -> Rig:
    """A 16-layer LIDAR, and a camera of 90° for each bearing, with pictures so many pixels wide."""
    lidar: dict[str, Any] = {"name": "roof", "position": [0, 0, 1.8], "layers": 16, "beams": 3 * width}
    lidar |= {"range": [0.5, 40], "rate_hz": rate_hz, "elevation_deg": np.linspace(2, -22, 16).round(1).tolist()}
    lens = {"size": [width, width // 2], "focal": [width / 2] * 2, "centre": [width / 2 - 0.5, width / 4 - 0.5]}
    cameras = [{"name": f"{yaw:g}", "position": [0, 0, 1.7], "rpy_deg": [0, 10, yaw], **lens} for yaw in bearings]
    grid = {"resolution": resolution, "size": [side, side]}
    return Rig.from_dict({"grid": grid, "sensor": [lidar], "camera": cameras})


def recognised(view: View, recognition: float, seed: tuple[int, ...]) -> Pixels:
    """Blotches of a random class cover all but `recognition` of the picture."""
    random, (height, width) = np.random.default_rng(seed), view.labels.shape
    side = max(width // _BLOTCHES_ACROSS, 1)
    rows, columns = (np.arange(size) + random.integers(-_SLIP, _SLIP + 1) for size in (height, width))
    labels = view.labels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    guesses = random.integers(len(CAMVID), size=(height // side + 1, width // side + 1), dtype=np.uint8)
    guesses[random.random(guesses.shape) < recognition] = 255
    guesses = guesses.repeat(side, 0).repeat(side, 1)[:height, :width]
    return np.broadcast_to(np.where(guesses == 255, labels, guesses)[..., None], (height, width, 3))


def reported(moment: Moment, time: float, pose: Pose, recognition: float, seed: tuple[int, int]) -> Frame:
    """The frame with its pose a little off."""
    x, y, yaw = np.random.default_rng(seed).normal(0, (POSITION_ERROR, POSITION_ERROR, HEADING_ERROR)).tolist()
    views = enumerate(moment.views.items())
    images = {name: Image(time, partial(recognised, view, recognition, (*seed, n + 1))) for n, (name, view) in views}
    return replace(moment.frame, time=time, pose=pose @ from_rpy((x, y, 0), yaw=yaw), images=images)


@dataclass
class Recognised:
    """A `Source` over a simulation's moments."""

    rig: Rig
    moments: list[Moment]
    recognition: float
    seed: int
    notes: list[str] = field(default_factory=list)

    @property
    def frame_count(self) -> int:
        return len(self.moments)

    def frames(self) -> Iterator[Frame]:
        for number, moment in enumerate(self.moments):
            assert moment.frame.pose is not None
            yield reported(moment, moment.frame.time, moment.frame.pose, self.recognition, (self.seed, number))


BLOCK = 120.0
BLOCK_OFFSET = (96.0, 72.0)
"""From one block to the next, on the map: a whole number of cells."""
_SPEED, _RATE = 25.0, 5
_FRAMES_A_BLOCK = round(BLOCK / _SPEED * _RATE)


def repeating_street() -> Drive:
    """One block of a street that is the same every `BLOCK` metres, with oncoming cars."""
    stage = Stage(np.random.default_rng(0), BLOCK / _SPEED)
    street = Street(stage, _SPEED)
    street.start, street.end = 0, BLOCK
    street.parked_cars(0.5)
    street.town()
    places = [(body.model, body.trajectory.at(0)) for body in stage.bodies]
    bodies = [Body(model, Still(at.x + n * BLOCK, at.y, at.yaw)) for n in (-1, 0, 1) for model, at in places]
    bodies += [Body(models.car(), line(n * BLOCK / 2, street.lane, math.pi, _SPEED / 2)) for n in range(-1, 6)]
    heading = math.atan2(BLOCK_OFFSET[1], BLOCK_OFFSET[0])
    return Drive(World(bodies, paint=stage.paint), stage.vehicle, stage.duration, heading=heading)


@dataclass(frozen=True)
class LongDrive:
    """Along some blocks of the repeating street. Only one block's rays are cast; the mistakes differ in each."""

    first_block: int
    blocks: int

    @property
    def name(self) -> str:
        return f"simulated blocks from {self.first_block}"

    @property
    def recipe(self) -> str:
        return repr(self)

    def open(self) -> OpenDrive:
        return OpenDrive(_LongSource(self))


class _LongSource:
    def __init__(self, drive: LongDrive) -> None:
        self.rig = survey_rig(0.2, 256, 128, (0,), _RATE)
        self.notes: list[str] = []
        self.frame_count = drive.blocks * _FRAMES_A_BLOCK
        self._first = drive.first_block * _FRAMES_A_BLOCK
        self._moments: dict[int, Moment] = {}

    @cached_property
    def _simulation(self) -> Simulation:
        return Simulation(self.rig, repeating_street())

    def frames(self) -> Iterator[Frame]:
        for number in range(self._first, self._first + self.frame_count):
            block, place = divmod(number, _FRAMES_A_BLOCK)
            if place not in self._moments:
                self._moments[place] = self._simulation.observe(place / _RATE)
            moment = self._moments[place]
            pose = from_rpy((block * BLOCK_OFFSET[0], block * BLOCK_OFFSET[1], 0)) @ np.asarray(moment.frame.pose)
            yield reported(moment, number / _RATE, pose, 0.8, (0, number))
