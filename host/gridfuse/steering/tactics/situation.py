"""What a manoeuvre is told in each frame, and what it answers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...planar import Places
from ...results import Scene
from ..arbitration import SHARE_OF_USUAL
from .lane import Lane
from .lookout import SURE, Lookout, Sighting
from .paths import Path, Spot, pursue, seen_free
from .style import Vehicle
from .traffic import Mover, movers_on

_PROBES = (0.6, 1.2)  # where a lane's further views stand, in lookaheads along it
_OWN_LANE = 0.4  # a point within so many lane widths of a lane's middle belongs to it


class Plan(NamedTuple):
    guide: Places
    """The line to pursue."""
    ahead: Sighting
    """The view that has to be confident, unless the vehicle goes `by_memory`."""
    state: str
    reason: str = ""
    speed: float = math.inf
    by_memory: bool = False
    look_ahead: float | None = None
    """None is the short one of manoeuvres."""


@dataclass(eq=False)
class Situation:
    scene: Scene
    vehicle: Vehicle
    lookout: Lookout
    lane: Lane
    speed: float
    moved: float
    """Metres since the last frame."""
    elapsed: float
    network: str | None
    """The one that the arbiter chose last."""

    @cached_property
    def here(self) -> Spot:
        return Spot.of(self.scene.pose)

    @cached_property
    def movers(self) -> list[Mover]:
        return movers_on(self.lane, self.scene.objects)

    @cached_property
    def stations(self) -> NDArray[np.float64]:
        """Along a guide, as far as any path needs it."""
        reach = (
            self.vehicle.horizon + max(self.vehicle.look_ahead(self.speed), self.lane.lookahead) + self.vehicle.length
        )
        return np.arange(0, reach, self.vehicle.length / 8)

    @property
    def stands(self) -> bool:
        return self.speed < self.vehicle.crawl / 10

    def look(self, spots: Sequence[Spot]) -> list[Sighting]:
        return self.lookout.look(spots, self.network)

    def survey(
        self, lane: Lane, start: float = 0.0, nearest: Spot | None = None
    ) -> tuple[list[Sighting], list[Sighting]]:
        """Views along a lane, nearest first, and those that are to be learned from.

        The nearest is plain ALVINN, and is believed whenever it is confident. The others stand on a guess.
        """
        views = self.look([nearest or lane.spot(start), *(lane.spot(start + n * lane.lookahead) for n in _PROBES)])
        further = [view for view in views[1:] if self.bears_out(view, lane, 0.0)]
        return views, views[: views[0].trust >= SHARE_OF_USUAL] + further

    def learn(self, sightings: Iterable[Sighting]) -> None:
        """Not while standing, or what passes through the views would crowd out all that is known of the lane."""
        if not self.stands or not self.lane.is_known:
            self.lane.learn(sightings)

    def bears_out(self, sighting: Sighting, lane: Lane, left: float, within: float = _OWN_LANE) -> bool:
        astray = abs(float(lane.locate(sighting.place)[1]) - left)
        return sighting.trust >= SURE and astray < within * self.vehicle.lane_width

    def path(self, guide: Places, look_ahead: float | None = None) -> Path:
        vehicle, step = self.vehicle, self.scene.grid.resolution * 0.7
        look_ahead = look_ahead or vehicle.look_ahead(self.speed)
        return pursue(guide, self.here, look_ahead, 1 / vehicle.turning_radius, vehicle.horizon, step)

    def free(self, path: Path) -> float:
        return seen_free(self.scene, path, self.vehicle.footprint, self.vehicle.margin)

    def roomiest(self, lefts: NDArray[np.float64] | float, look_ahead: float | None = None) -> tuple[Places, float]:
        """A guide at these offsets from the lane, or a little to one side if that gets further; and how far it does."""
        options, nudge = [], (self.vehicle.lane_width - self.vehicle.width) / 3
        for aside in (0.0, nudge, -nudge):
            guide = self.lane.places(self.stations, lefts + aside)
            free = self.free(self.path(guide, look_ahead))
            options.append((free - bool(aside) * self.vehicle.length / 2, guide, free))
            if free >= self.vehicle.horizon:
                return guide, free
        return max(options, key=lambda option: option[0])[1:]

    def free_beside(self, left: float, start: float, end: float) -> bool:
        """Whether a vehicle could stand anywhere between two stations of the lane at `left`."""
        along = np.arange(start, end, step := self.scene.grid.resolution * 0.7)
        facings = self.lane.origin.facing * np.exp(1j * self.lane.curvature * along)
        path = Path(self.lane.places(along, left), facings, step, 0.0)
        return self.free(path) >= path.length
