"""A straight two-way road along x, and what lines it. Side −1 is on the right, where traffic heads along +x."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from . import models
from .motion import Route, Speed, Still, line
from .paint import ASPHALT, LAWN, MARKING, PAVING, Crossed, Strips
from .stage import Stage
from .world import Model

SIDES = (-1, 1)
_BEYOND = 60.0
_JUNCTION_HALF_WIDTH = 6.0


def along(x: float, y: float, speed: Speed, at_time: float = 0.0) -> Route:
    """With the traffic on that side of the road."""
    return line(x, y, math.pi if y > 0 else 0.0, speed, at_time)


class Street:
    """`lane`, `cycle_lane`, `parking`, `kerb` and `frontage` are distances from the centre line."""

    def __init__(self, stage: Stage, speed: Speed, junction: float | None = None) -> None:
        self.stage, self.junction = stage, junction
        lane_width = stage.draw("lane_width", 3.0, 3.8)
        self.lane, self.cycle_lane = lane_width / 2, lane_width + 0.6
        self.parking, self.kerb = lane_width + 2.4, lane_width + 3.6
        self.frontage = self.kerb + stage.draw("pavement_width", 2.2, 4.5)
        stage.drive_along(along(0, -self.lane, speed))
        self.start, self.end = -_BEYOND, stage.vehicle.at(stage.duration).x + _BEYOND

    def plots(self, least: float, most: float) -> Iterator[tuple[float, float]]:
        """The middle and the length of adjoining stretches that leave the junction clear."""
        blocks = [(self.start, self.end)]
        if self.junction is not None:
            blocks = [
                (self.start, self.junction - _JUNCTION_HALF_WIDTH),
                (self.junction + _JUNCTION_HALF_WIDTH, self.end),
            ]
        for x, end in blocks:
            while end - x > 2:
                length = min(self.stage.between(least, most), end - x)
                yield x + length / 2, length
                x += length

    def run_of(self, make: Callable[[float], Model], y: float) -> None:
        """An unbroken strip beside the road, in lengths that are short enough to follow the ground."""
        for x, length in self.plots(4, 7):
            self.stage.add(make(length), Still(x, y))

    def stream(self, make: Callable[[], Model], y: float, speed: float, gaps: tuple[float, float]) -> None:
        """A line of road users at about one speed, timed to fill the street halfway through the drive."""
        stage = self.stage
        lead = abs(speed) * stage.duration / 2
        for x in stage.spaced(self.start - lead + 30, self.end + lead - 30, *gaps):
            stage.add(
                make(), along(x, y + stage.between(-0.2, 0.2), speed * stage.between(0.9, 1.1), stage.duration / 2)
            )

    def walkers(self, gaps: tuple[float, float]) -> None:
        stage = self.stage
        for side in SIDES:
            for x in stage.spaced(self.start + 30, self.end - 30, *gaps):
                y = side * stage.between(self.kerb + 1.0, self.frontage - 0.5)
                stage.add(stage.pedestrian(), line(x, y, math.pi * (stage.side() > 0), stage.between(1.1, 1.9)))

    def parked_cars(self, share: float) -> None:
        stage = self.stage
        for side in SIDES:
            for x, length in self.plots(5.5, 7.5):
                if length > 5 and stage.random.random() < share:
                    y, yaw = side * self.parking + stage.between(-0.15, 0.15), stage.between(-0.05, 0.05)
                    stage.add(stage.car_or_van(), Still(x, y, yaw + math.pi * (side > 0)))

    def town(self) -> None:
        """Pavements, poles and trees, and behind them buildings or gardens with a wall or a hedge."""
        stage, width = self.stage, self.frontage - self.kerb
        edges = -self.frontage, -self.kerb, -0.06, 0.06, self.kerb, self.frontage
        stage.paint = Strips((LAWN, PAVING, ASPHALT, MARKING, ASPHALT, PAVING, LAWN), edges)
        if self.junction is not None:
            ends = self.junction - _JUNCTION_HALF_WIDTH, self.junction + _JUNCTION_HALF_WIDTH
            stage.paint = Crossed(stage.paint, ASPHALT, *ends)
        for side in SIDES:
            self.run_of(lambda length: models.pavement(length, width), side * (self.kerb + width / 2))
            for x, _ in self.plots(9, 22):
                stage.add(stage.tree() if stage.side() > 0 else models.pole(), Still(x, side * (self.kerb + 0.35)))
            for x, length in self.plots(8, 18):
                garden = stage.between(3, 8) if stage.side() > 0 else stage.between(0, 0.6)
                house = models.building(length - stage.between(0, 0.25 * length), 10, stage.between(5, 14))
                stage.add(house, Still(x, side * (self.frontage + garden + 5)))
                if garden >= 3:
                    height = stage.between(0.8, 1.9)
                    edge = models.hedge(length, 0.9, height) if stage.side() > 0 else models.wall(length, height)
                    stage.add(edge, Still(x, side * (self.frontage + 0.5)))

    def woods(self, nearest: float, gaps: tuple[float, float]) -> None:
        """Trees and bushes on both sides, from `nearest` outward."""
        stage = self.stage
        for side in SIDES:
            for x in stage.spaced(self.start, self.end, *gaps):
                plant = stage.tree() if stage.side() > 0 else models.bush(stage.between(1, 4), stage.between(0.8, 2.8))
                stage.add(plant, Still(x, side * (nearest + 2 + stage.between(0, 18))))

    def long_grass(self, near: float, far: float, height: float, density: float) -> None:
        """Patches of uneven height between two lines beside the road."""
        stage, rows = self.stage, math.ceil(abs(far - near) / 6)
        width = (far - near) / rows
        for row in range(rows):
            for x, length in self.plots(3, 8):
                patch = models.grass(length, abs(width), height * stage.between(0.5, 1.2), density)
                stage.add(patch, Still(x, near + (row + 0.5) * width))
