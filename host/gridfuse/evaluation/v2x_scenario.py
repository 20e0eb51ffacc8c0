"""A pedestrian steps out from behind a parked lorry, seen by a smartbox and hidden from the vehicle.

Each station has a world of its own, turned and shifted, and knows its place only from a survey or from NMEA.
"""

from __future__ import annotations

import cmath
import datetime
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pynmea2

from gridfuse_codegen.errors import missing_extra
from gridfuse_codegen.rig import Rig

from ..presets import load_preset
from ..readings import Frame, Pose
from ..sim import Body, Drive, Simulation, Still, Trajectory, World, line, models
from ..sources.motion.nmea import KNOT
from ..sources.transforms import from_rpy

START = 1_750_000_000.0
"""Unix time."""
COLLISION_S = 4.5
FOOTPRINT = (-2.15, 2.15, -0.9, 0.9)
_CROSSING = 45.2180312, 5.8071045
_LORRY_LENGTH, _LORRY_WIDTH = 12.0, 2.5
_ANTENNA = (-0.8, 0.3)
_WORLDS = {"vehicle": (120.0, -45.0, 0.25), "pole": (-8.0, 15.0, -2.1), "van": (900.0, 300.0, 2.9)}


@dataclass(frozen=True)
class Street:
    """It runs along x, and the vehicle would meet the pedestrian at the origin."""

    seed: int
    vehicle_speed: float
    pedestrian_speed: float
    lorry_gap: float
    """From the vehicle's side."""
    street_bearing_deg: float
    van_speed: float = 5.0

    @classmethod
    def drawn(cls, seed: int) -> Street:
        values = np.random.default_rng(seed).uniform((8, 1.3, 0.5, 0), (12, 1.8, 0.9, 360))
        return cls(seed, *values.round(2).tolist())

    @property
    def pedestrian(self) -> Trajectory:
        return line(0, -0.3, math.pi / 2, self.pedestrian_speed, COLLISION_S)

    def trajectory(self, station: str) -> Trajectory:
        if station == "vehicle":
            return line(-FOOTPRINT[1] - 0.2, 0, 0, self.vehicle_speed, COLLISION_S)
        return Still(9, -6.5, 2.0) if station == "pole" else line(6, 3.6, math.pi, self.van_speed, COLLISION_S)

    def world_of(self, station: str) -> Pose:
        """From the street to the station's world."""
        x, y, yaw = _WORLDS[station]
        return from_rpy((x, y, 0), yaw=yaw)

    def frames(self, station: str, rig: Rig) -> Iterator[Frame]:
        lorry_y = FOOTPRINT[2] - self.lorry_gap - _LORRY_WIDTH / 2
        bodies = [
            Body(models.lorry(_LORRY_LENGTH, _LORRY_WIDTH), Still(-_LORRY_LENGTH / 2 - 0.8, lorry_y)),
            Body(models.pedestrian(), self.pedestrian),
            *(Body(models.building(30, 8, 7), Still(x, y)) for x in (-34, 0, 34) for y in (-14, 12)),
        ]
        traffic = {"vehicle": models.car(), "van": models.van(4.3, 1.8)}
        bodies += [Body(model, self.trajectory(name)) for name, model in traffic.items() if name != station]
        drive = Drive(World(bodies), self.trajectory(station), COLLISION_S)
        for frame in Simulation(rig, drive, seed=self.seed).frames():
            assert frame.pose is not None
            yield replace(frame, time=START + frame.time, pose=self.world_of(station) @ frame.pose)

    def rig(self, station: str, folder: Path, gps_error: float = 0.0, **v2x: Any) -> Rig:
        """A station that moves gets an NMEA log in `folder`, with each fix `gps_error` metres to the street's left."""
        table = load_preset("vlp16" if station == "vehicle" else "smartbox").to_dict()
        if station == "pole":
            state = self.trajectory(station).at(0)
            degrees, bearing = self._on_earth(complex(state.x, state.y), state.yaw)
            return Rig.from_dict(table | {"v2x": {"position": degrees, "heading_deg": bearing, **v2x}})
        log = folder / f"{station}.nmea"
        log.write_text("".join(self._fix(station, float(second), gps_error) for second in range(6)))
        v2x |= {"gps": str(log), "antenna": _ANTENNA}
        return Rig.from_dict(table | {"vehicle": {"footprint": FOOTPRINT}, "v2x": v2x})

    def _fix(self, station: str, second: float, error: float) -> str:
        second += 0.2  # out of step with the start, as a receiver would be
        state = self.trajectory(station).at(second)
        antenna = complex(state.x, state.y + error) + complex(*_ANTENNA) * cmath.rect(1, state.yaw)
        (latitude, longitude), course = self._on_earth(antenna, state.yaw)
        at = datetime.datetime.fromtimestamp(START + second, datetime.timezone.utc)
        place = f"{latitude // 1:02.0f}{latitude % 1 * 60:09.6f},N,{longitude // 1:03.0f}{longitude % 1 * 60:09.6f},E"
        knots = math.hypot(state.vx, state.vy) / KNOT
        fields = f"{at:%H%M%S}.{at.microsecond / 1e4:02.0f},A,{place},{knots:.3f},{course:.2f},{at:%d%m%y},,"
        return f"{pynmea2.RMC('GN', 'RMC', fields.split(','))}\r\n"

    def _on_earth(self, point: complex, yaw: float) -> tuple[tuple[float, float], float]:
        """The place and the bearing, by PROJ's geodesics and not by the code that is being scored."""
        try:
            from pyproj import Geod
        except ImportError as error:
            raise missing_extra(f"eval v2x needs pyproj ({error})", "v2x") from None
        outward = self.street_bearing_deg - math.degrees(cmath.phase(point))
        longitude, latitude, back = Geod(ellps="WGS84").fwd(*_CROSSING[::-1], outward, abs(point))
        return (latitude, longitude), (back + 180 + math.degrees(cmath.phase(point) - yaw)) % 360
