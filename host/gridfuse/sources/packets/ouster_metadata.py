"""The JSON that an Ouster sensor gives about itself: its packets' layout and its beams' directions."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.documents import parse_json, read_text
from gridfuse_codegen.errors import GridfuseError

MAX_BYTES = 1 << 20


class Profile(NamedTuple):
    pixel_bytes: int
    range_bits: int
    reflectivity_at: int
    dual: bool
    """A second return's range follows four bytes after the first's."""


PROFILES = {
    "LEGACY": Profile(12, 20, 4, False),
    "RNG19_RFL8_SIG16_NIR16": Profile(12, 19, 4, False),
    "RNG19_RFL8_SIG16_NIR16_ZONE16": Profile(12, 19, 4, False),
    "RNG19_RFL8_SIG16_NIR16_RGB16": Profile(16, 19, 3, False),
    "RNG19_RFL8_SIG16_NIR16_DUAL": Profile(16, 19, 3, True),
    "RNG19_RFL8_SIG16_ZONE16_DUAL": Profile(16, 19, 3, True),
    "RNG19_RFL8_SIG16_NIR16_RGB16_DUAL": Profile(20, 19, 3, True),
    "FIVE_WORD_PIXEL": Profile(20, 19, 3, True),
    "RNG15_RFL8_NIR8": Profile(4, 15, 2, False),
    "RNG15_RFL8_WIN8": Profile(4, 15, 2, False),
    "RNG15_RFL8_NIR8_ZONE16": Profile(8, 15, 2, False),
    "RNG15_RFL8_NIR8_DUAL": Profile(8, 15, 2, True),
    "FUSA_RNG15_RFL8_NIR8_DUAL": Profile(8, 15, 2, True),
}
_LIDAR_TO_SENSOR = [-1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 36.18, 0, 0, 0, 1]
_PACKET_SIZES = {
    columns * (layers * profile.pixel_bytes + (20 if name == "LEGACY" else 12)) + (0 if name == "LEGACY" else 64)
    for name, profile in PROFILES.items()
    for layers in (16, 32, 64, 128, 256)
    for columns in (8, 16)
}


def could_be_ouster(packet: bytes) -> bool:
    return len(packet) > 1000 and len(packet) in _PACKET_SIZES


class OusterMetadata:
    def __init__(self, text: str, origin: str) -> None:
        """`text` is in the flat layout of older tools, or the nested one of the sensor's HTTP API."""
        try:
            self._read(_flattened(parse_json(text)))
        except KeyError as error:
            raise GridfuseError(f"{origin}: not an Ouster sensor's metadata: it has no {error}") from None
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
            raise GridfuseError(f"{origin}: not usable as an Ouster sensor's metadata: {error}") from None

    @classmethod
    def load(cls, path: Path) -> OusterMetadata:
        return cls(read_text(path, MAX_BYTES, "an Ouster sensor's metadata"), str(path))

    def _read(self, keys: dict[str, Any]) -> None:
        self._altitude = np.radians(np.array(keys["beam_altitude_angles"], np.float64))
        self.layers = len(self._altitude)
        self._azimuth = np.radians(np.array(keys["beam_azimuth_angles"], np.float64)).reshape(self.layers)
        columns, _, rate = str(keys.get("lidar_mode") or "").partition("x")
        self.columns = int(keys.get("columns_per_frame") or columns or keys["lidar_mode"])
        self.rate_hz = float(rate or keys["fps"])
        self.columns_per_packet = int(keys.get("columns_per_packet", 16))
        if not (0 < self.columns_per_packet <= self.columns <= 4096 and 0 < self.layers <= 512 and self.rate_hz >= 1):
            raise ValueError(f"{self.layers} beams and {self.columns} columns at {self.rate_hz:g} Hz are no sensor's")
        name = keys.get("udp_profile_lidar", "LEGACY")
        if name not in PROFILES:
            raise ValueError(f"its udp_profile_lidar is {name!r}; gridfuse decodes {', '.join(PROFILES)}")
        self.profile, self.legacy = PROFILES[name], name == "LEGACY"
        self.model = f"Ouster {keys.get('prod_line') or 'OS'}"
        self.serial = str(keys.get("prod_sn", ""))
        self.port = int(keys.get("udp_port_lidar") or 0) or None
        beam = keys.get("beam_to_lidar_transform")
        out, up = (beam[3], beam[11]) if beam else (keys.get("lidar_origin_to_beam_origin_mm", 12.163), 0.0)
        self._beam_origin = float(out) / 1000, float(up) / 1000
        self._to_sensor = np.array(keys.get("lidar_to_sensor_transform", _LIDAR_TO_SENSOR), np.float64).reshape(4, 4)
        if not np.isfinite([*self._altitude, *self._azimuth, *self._beam_origin, *self._to_sensor.flat]).all():
            raise ValueError("a beam angle or a transform has an entry that is not a number")

    @property
    def column_bytes(self) -> int:
        return self.layers * self.profile.pixel_bytes + (20 if self.legacy else 12)

    @property
    def packet_bytes(self) -> int:
        return self.columns_per_packet * self.column_bytes + (0 if self.legacy else 64)

    def may_have_sent(self, packet: bytes) -> bool:
        """False if the packet's header has another sensor's serial number. Legacy packets have none."""
        return (
            self.legacy
            or not self.serial.isdecimal()
            or (int(self.serial) % 2**40).to_bytes(5, "little") in packet[:32]
        )

    def beams(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """By column, then layer: a point in the sensor's frame is direction × range + offset. Both are padded to 4."""
        encoder = -math.tau * np.arange(self.columns)[:, None] / self.columns
        azimuth, (out, up) = encoder - self._azimuth, self._beam_origin
        level, rise = np.cos(self._altitude), np.sin(self._altitude)
        direction = np.stack(np.broadcast_arrays(np.cos(azimuth) * level, np.sin(azimuth) * level, rise), axis=-1)
        origin = np.stack([out * np.cos(encoder), out * np.sin(encoder), np.full_like(encoder, up)], axis=-1)
        offset = origin - math.hypot(out, up) * direction
        tables = np.zeros((2, self.columns * self.layers, 4), np.float32)
        tables[0, :, :3] = direction.reshape(-1, 3) @ self._to_sensor[:3, :3].T
        tables[1, :, :3] = offset.reshape(-1, 3) @ self._to_sensor[:3, :3].T + self._to_sensor[:3, 3] / 1000
        return tables[0], tables[1]


def _flattened(table: dict[str, Any]) -> dict[str, Any]:
    keys = dict(table)
    for name in sorted(table):  # so that lidar_data_format overrides config_params
        if isinstance(table[name], dict):
            keys |= table[name]
    return keys
