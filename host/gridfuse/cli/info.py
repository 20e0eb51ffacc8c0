"""gridfuse info"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer


def info(
    recording: Annotated[Path, typer.Argument(metavar="INPUT", help="A recording, or a folder that holds one.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say what a recording holds, and which rig it suggests."""
    import json

    from ..sources.overview import overview

    found = overview(recording)
    typer.echo(json.dumps(found, indent=2) if as_json else "\n".join(_lines(found)))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield f"{found['path']}: {found['format']}"
    for lidar in found["lidars"]:
        count = f"over {lidar['scans_read']}" if lidar["scans"] is None else lidar["scans"]
        span = f" in {lidar['duration_s']:.1f} s" if lidar["duration_s"] else ""
        scans = f"{count} scan{'s' * (count != 1)} of about {lidar['points_per_scan']} points{span}"
        yield f"LIDAR {lidar['name']}{_about(lidar)}: {scans}"
    for camera in found["cameras"]:
        yield f"Camera {camera['name']}{_about(camera)}: {camera['images']} image{'s' * (camera['images'] != 1)}"
    names = [stream["name"] for stream in found["lidars"] + found["cameras"]]
    yield from (f"Holds {name}: {text}" for name, text in found["contents"].items() if name not in names)
    if names:
        yield f"Poses: {found['poses'] or 'none; they are found by LIDAR odometry, or given with --poses'}"
    for sensor in found["rig"]["sensor"] if found["rig"] else ():
        shape = f"{sensor['layers']} layer{'s' * (sensor['layers'] != 1)} of up to {sensor['beams']} beams"
        rate = f" at {sensor['rate_hz']:g} Hz" if "rate_hz" in sensor else ""
        turn = f", rpy_deg {sensor['rpy_deg']}" if any(sensor.get("rpy_deg", ())) else ""
        yield f"Rig: {sensor['name']}: {shape}{rate}, position {sensor['position']}{turn}"
    for camera in found["rig"].get("camera", ()) if found["rig"] else ():
        lens = "{}×{}, focal length {:.0f}".format(*camera["size"], camera["focal"][0])
        yield f"Rig: {camera['name']}: {lens}, position {camera['position']}, rpy_deg {camera.get('rpy_deg', [0] * 3)}"
    yield from (f"note: {note}" for note in found["notes"])
    if found["problem"]:
        yield f"`gridfuse run` cannot take it as it is: {found['problem']}"


def _about(stream: dict[str, Any]) -> str:
    about = ", ".join(filter(None, (stream["kind"], stream["frame"] and f"frame {stream['frame']}")))
    return about and f" ({about})"
