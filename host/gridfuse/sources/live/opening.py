"""From an INPUT that names live sensors to their drivers."""

from __future__ import annotations

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig, Sensor

from ..motion import Poses
from .address import BY_RIG, Address, parse, parse_several
from .driver import Driver
from .source import LiveSource


def open_live(name: str, rig: Rig | None, poses: Poses) -> LiveSource:
    return LiveSource(live_drivers(name, rig, poses), rig, poses)


def live_drivers(name: str, rig: Rig | None, poses: Poses) -> list[Driver]:
    """Not yet open."""
    if poses.file:
        raise GridfuseError(f"{name}: live sensors take --poses lidar or standing; a file goes with a recording")
    addresses = _of_rig(rig) if name == BY_RIG else parse_several(name)
    if rig is None and len(addresses) > 1:
        raise GridfuseError(f"{name}: several sensors need a rig that says where each is mounted; give one with --rig")
    if rig and len(rig.sensors) != len(addresses):
        raise GridfuseError(
            f"{name}: names {len(addresses)} of the rig's sensors, and it has {len(rig.sensors)} "
            f"({', '.join(sensor.name for sensor in rig.sensors)}); name each in that order, joined by +"
        )
    sensors = rig.sensors if rig else (None,)
    return [_driver(*pair) for pair in zip(addresses, sensors, strict=True)]


def _of_rig(rig: Rig | None) -> list[Address]:
    lacking = [sensor.name for sensor in rig.sensors if not sensor.source] if rig else []
    if rig is None or lacking:
        cause = f"{', '.join(map(repr, lacking))} has none" if rig else "give that rig with --rig"
        raise GridfuseError(
            f'{BY_RIG}: needs a key such as source = "ld06:/dev/ttyUSB0" in each [[sensor]] table of the rig; {cause}'
        )
    return [parse(sensor.source or "") for sensor in rig.sensors]


def _driver(address: Address, sensor: Sensor | None) -> Driver:
    if address.kind in ("rplidar", "ld06"):
        from .serial_scanner import SerialScanner

        return SerialScanner(address, sensor)
    if address.kind in ("ibeo", "ldmrs"):
        from .ibeo import Ibeo

        return Ibeo(address, sensor)
    from .spinning import Ouster, Velodyne

    return Ouster(address) if address.kind == "ouster" else Velodyne(address)
