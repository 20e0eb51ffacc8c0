"""The rig: a user's grid, sensors, vehicle and tracker settings."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from .camera import MAX_CAMERAS, Camera
from .camera_tables import completed
from .errors import GridfuseError
from .mount import Degrees, Metres, mount_of
from .settings import ANY_CASE, Settings, read_table, validate
from .steering_settings import SteeringSettings
from .v2x_settings import V2xSettings
from .wiring import Wiring

MAX_SENSORS = 64
MAX_GRID_SIDE = 4096
MAX_OCCUPIED = 60_000
ROBOT_GRID_M = 16.0


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError(f"the first number must be less than the second, not {list(pair)}")
    return pair


def _box(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if box[0] >= box[1] or box[2] >= box[3]:
        raise ValueError(f"a box is [x_min, x_max, y_min, y_max] with each min below its max, not {list(box)}")
    return box


Distance = Annotated[float, Field(ge=0, le=10_000)]
Side = Annotated[int, Field(ge=16, le=MAX_GRID_SIDE)]
Box = Annotated[tuple[Metres, Metres, Metres, Metres], AfterValidator(_box)]
NoReturn = Annotated[Literal["inf", "max", "nan", "zero"], ANY_CASE]


class GridSettings(Settings):
    resolution: float = Field(ge=0.005, le=5, examples=["resolution = 0.1 (metres per cell)"])
    size: tuple[Side, Side] = Field(examples=["size = [512, 512] (cells in x and y)"])
    epsilon: float = Field(0.01, ge=0.0001, le=0.1, examples=["epsilon = 0.01"])
    height_band: Annotated[tuple[Metres, Metres], AfterValidator(_ascending)] = Field(
        (0.25, 2.0), examples=["height_band = [0.25, 2.0] (metres above the ground)"]
    )
    max_slope: float = Field(0.18, ge=0, le=1, examples=["max_slope = 0.18 (rise over run)"])


class Sensor(Settings):
    name: str = Field(min_length=1, max_length=128, examples=['name = "roof"'])
    position: tuple[Metres, Metres, Metres] = Field(examples=["position = [0.0, 0.0, 1.73] (metres)"])
    rpy_deg: tuple[Degrees, Degrees, Degrees] = Field((0.0, 0.0, 0.0), examples=["rpy_deg = [0.0, 0.0, 90.0]"])
    layers: int = Field(ge=1, le=1024, examples=["layers = 16 (1 for a planar scanner)"])
    beams: int = Field(ge=1, le=32_000, examples=["beams = 2200 (the most per layer)"])
    range: Annotated[tuple[Distance, Distance], AfterValidator(_ascending)] = Field(
        examples=["range = [0.5, 80.0] (metres)"]
    )
    fov_deg: Annotated[tuple[Degrees, Degrees], AfterValidator(_ascending)] = Field(
        (-180.0, 180.0), examples=["fov_deg = [-55.0, 55.0] (from the sensor's x axis, left positive)"]
    )
    elevation_deg: tuple[Annotated[float, Field(gt=-90, lt=90)], ...] | None = Field(
        None, examples=["elevation_deg = [-1.2, -0.4, 0.4, 1.2] (each layer's, or the first and the last)"]
    )
    rate_hz: float = Field(10.0, ge=0.1, le=1000, examples=["rate_hz = 10"])
    spin: Annotated[Literal["cw", "ccw"], ANY_CASE] | None = Field(None, examples=['spin = "cw" (seen from its top)'])
    stamp: Annotated[Literal["start", "middle", "end"], ANY_CASE] = Field("middle", examples=['stamp = "start"'])
    time_offset: float = Field(0.0, ge=-1e10, le=1e10, examples=["time_offset = -0.05 (seconds)"])
    confidence: float = Field(0.9, gt=0.5, le=0.999, examples=["confidence = 0.9"])
    free_confidence: float | None = Field(None, gt=0.5, le=0.999, examples=["free_confidence = 0.6"])
    mask: tuple[Box, ...] = Field((), max_length=16, examples=["mask = [[-1.0, 3.5, -0.9, 0.9]]"])
    no_return_frees: tuple[NoReturn, ...] = Field(("inf",), examples=['no_return_frees = ["inf", "max"]'])
    no_return_range: Distance | None = Field(None, examples=["no_return_range = 10.0 (metres)"])
    topic: str | None = Field(None, max_length=256, examples=['topic = "/scan"'])
    source: str | None = Field(None, max_length=1024, examples=['source = "ld06:/dev/ttyUSB0"'])

    @model_validator(mode="after")
    def _consistent(self) -> Sensor:
        if self.fov_deg[1] - self.fov_deg[0] > 360:
            raise ValueError("fov_deg spans more than a full turn; use [-180, 180]")
        if self.elevation_deg is not None and len(self.elevation_deg) not in (2, self.layers):
            raise ValueError(
                f"elevation_deg has {len(self.elevation_deg)} angles for {self.layers} layers; "
                "give one per layer, or the first and the last"
            )
        if self.layers * self.beams > 1 << 22:
            raise ValueError(f"layers × beams is {self.layers * self.beams}; the limit is {1 << 22}")
        return self

    @property
    def planar(self) -> bool:
        return self.layers == 1

    @property
    def seconds_per_turn(self) -> float:
        """Below 0 for clockwise; 0 where the readings are to be taken as instants."""
        return {"ccw": 1, "cw": -1, None: 0}[self.spin] / self.rate_hz

    def middle_delay(self, turns: float) -> float:
        """Seconds from a reading's time to the middle of a sweep of so many turns."""
        return {"start": 0.5, "middle": 0.0, "end": -0.5}[self.stamp] * abs(turns * self.seconds_per_turn)

    @property
    def elevations(self) -> tuple[float, ...] | None:
        """Each layer's elevation in radians, or None where the rig does not say."""
        if self.elevation_deg is None:
            return (0.0,) if self.planar else None
        angles = [math.radians(angle) for angle in self.elevation_deg]
        if len(angles) == self.layers:
            return tuple(angles)
        step = (angles[1] - angles[0]) / max(self.layers - 1, 1)
        return tuple(angles[0] + layer * step for layer in range(self.layers))

    @property
    def mount(self) -> list[list[float]]:
        """The 4×4 sensor-to-vehicle transform."""
        return mount_of(self.position, self.rpy_deg)


class TrackerSettings(Settings):
    enabled: bool | None = Field(None, examples=["enabled = false (left out, it follows the board)"])
    particles: int | None = Field(None, ge=256, le=1 << 22, examples=["particles = 65536"])
    max_occupied: int | None = Field(None, ge=64, le=MAX_OCCUPIED, examples=["max_occupied = 16384"])
    max_objects: int = Field(128, ge=1, le=1024, examples=["max_objects = 128"])
    max_speed: float = Field(40.0, ge=1, le=100, examples=["max_speed = 40.0 (metres per second)"])
    seed: int = Field(0, ge=0, lt=1 << 32, examples=["seed = 0"])


class VehicleSettings(Settings):
    footprint: Box | None = Field(None, examples=["footprint = [-1.0, 3.5, -0.9, 0.9] (x_min, x_max, y_min, y_max)"])


class CanSettings(Settings):
    base_id: int = Field(0x500, ge=0, le=0x7F0, examples=["base_id = 0x500 (the first of 16 CAN ids)"])


class Rig(Settings):
    """Everything that the generated code is specialised for. See docs/rig.md for the keys."""

    grid: GridSettings = Field(examples=["a [grid] table with resolution = 0.1 and size = [512, 512]"])
    sensors: tuple[Sensor, ...] = Field(
        alias="sensor",
        min_length=1,
        max_length=MAX_SENSORS,
        examples=["a [[sensor]] table, in double brackets, with name, position, layers, beams and range"],
    )
    cameras: tuple[Camera, ...] = Field(
        (), alias="camera", max_length=MAX_CAMERAS, examples=["a [[camera]] table, in double brackets"]
    )
    vehicle: VehicleSettings = Field(default_factory=lambda: VehicleSettings.model_validate({}))
    tracker: TrackerSettings = Field(default_factory=lambda: TrackerSettings.model_validate({}))
    wiring: Wiring = Field(default_factory=lambda: Wiring.model_validate({}))
    can: CanSettings = Field(default_factory=lambda: CanSettings.model_validate({}))
    v2x: V2xSettings | None = Field(None, examples=["a [v2x] table"])
    steering: SteeringSettings | None = Field(None, examples=['a [steering] table with network = "road.steer"'])

    @model_validator(mode="after")
    def _consistent(self) -> Rig:
        half_side = min(self.grid.size) * self.grid.resolution / 2
        names = [sensor.name for sensor in self.sensors]
        for number, sensor in enumerate(self.sensors):
            if sensor.name in names[:number]:
                raise ValueError(f"sensor[{number}].name: {sensor.name!r} is used twice; give each sensor its own")
            if math.hypot(*sensor.position[:2]) > half_side - 2 * self.grid.resolution:
                raise ValueError(
                    f"sensor[{number}].position: lies outside the grid, which reaches {half_side:g} m from the "
                    "vehicle; give the position in metres, or enlarge grid.size"
                )
        for number, camera in enumerate(self.cameras):
            if any(camera.name == other.name for other in self.cameras[:number]):
                raise ValueError(f"camera[{number}].name: {camera.name!r} is used twice; give each camera its own")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Rig:
        """Read a rig file. A mistake raises GridfuseError with the key and a fix."""
        return cls.from_dict(read_table(Path(path)), origin=str(path), folder=Path(path).parent)

    @classmethod
    def from_dict(cls, table: Mapping[str, Any], origin: str = "rig", folder: Path = Path()) -> Rig:
        """Build a rig from the tables of a rig file, as nested dicts and lists. Paths in it start from `folder`."""
        key = next((key for key in table if str(key).lower() == "camera"), "") if isinstance(table, Mapping) else ""
        if key and isinstance(cameras := table[key], list | tuple):
            lidar = validate(cls, {**table, key: []}, origin).sensors[0].mount
            if len(cameras) > MAX_CAMERAS:
                raise GridfuseError(f"{origin}: has {len(cameras)} cameras; the limit is {MAX_CAMERAS}")
            whole = [completed(camera, f"{origin}: camera[{n}]", folder, lidar) for n, camera in enumerate(cameras)]
            table = {**table, key: whole}
        rig = validate(cls, table, origin)
        if rig.steering:
            rig = rig.model_copy(update={"steering": rig.steering.located(folder, origin)})
        if rig.v2x and rig.v2x.gps and (log := folder / rig.v2x.gps).is_file():
            return rig.model_copy(update={"v2x": rig.v2x.model_copy(update={"gps": str(log)})})
        return rig

    def to_dict(self) -> dict[str, Any]:
        """The keys that were given, in the form that `from_dict` takes. A camera's password is left out."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)

    def changed(self, **tables: Any) -> Rig:
        """A checked copy with other keys, as in `rig.changed(tracker={"particles": 4096})`.

        A dict for `sensor` or `camera` changes each of them, and a list replaces them.
        """
        given = self.to_dict()
        for camera, table in zip(self.cameras, given.get("camera", ()), strict=True):
            table |= {"source": camera.source} if camera.source else {}  # with its password
        for name, keys in tables.items():
            old = given.get(name, [] if name == "camera" else {})
            if not isinstance(keys, Mapping):
                given[name] = keys
            else:
                given[name] = [{**each, **keys} for each in old] if isinstance(old, list) else {**old, **keys}
        return Rig.from_dict(given)

    @property
    def digest(self) -> int:
        """A 64-bit hash of every setting but cameras, V2X and where live sensors are plugged in, for the handshake."""
        left_out: dict[str, Any] = {"sensors": {"__all__": {"source"}}, "cameras": True, "v2x": True}
        left_out["steering"] = {"network"} if self.steering else True  # its content counts, and its path does not
        settings = self.model_dump_json(exclude=left_out)
        return int.from_bytes(hashlib.sha256(settings.encode()).digest()[:8], "big")

    @property
    def is_robot(self) -> bool:
        """Whether it looks like an indoor robot's: planar scanners, and a grid too fine or too small for a car."""
        small = self.grid.resolution < 0.1 or max(self.grid.size) * self.grid.resolution <= ROBOT_GRID_M
        return small and all(sensor.planar for sensor in self.sensors)

    @property
    def footprint(self) -> tuple[float, float, float, float]:
        """As given, or else a car's or an indoor robot's about the origin, stretched to reach every sensor."""
        if self.vehicle.footprint:
            return self.vehicle.footprint
        length, width = (0.5, 0.5) if self.is_robot else (4.5, 1.8)
        xs, ys = ([sensor.position[axis] for sensor in self.sensors] for axis in (0, 1))
        return min(-length / 2, *xs), max(length / 2, *xs), min(-width / 2, *ys), max(width / 2, *ys)

    def require_steering(self) -> SteeringSettings:
        if not self.steering:
            raise GridfuseError('the rig names no steering network; add a [steering] table with network = "FILE"')
        return self.steering

    def sensor_number(self, name: str) -> int:
        for number, sensor in enumerate(self.sensors):
            if sensor.name == name:
                return number
        known = ", ".join(repr(sensor.name) for sensor in self.sensors)
        raise GridfuseError(f"the rig has no sensor named {name!r}; it has {known}")
