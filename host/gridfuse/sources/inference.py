"""The rig that a recording suggests, from what it says and from its first readings."""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.mount import mount_keys
from gridfuse_codegen.rig import Rig

from ..readings import Scan
from .binding import listing
from .cameras.recorded import with_found_cameras
from .cloud_shape import cloud_shape, points_of
from .mounting import put_on_ground
from .recording import Recording, Stream, Sweep

SAMPLES = 12
HEADROOM = 1.1
SPATIAL_SIDE = 512
SPATIAL_RESOLUTIONS = (0.05, 0.1, 0.2)
PLANAR_RESOLUTION = 0.05
MAX_PLANAR_SIDE = 1024
STEEP = math.sin(math.radians(50))
INDOOR_REACH = 12.5
_REQUIRED = {"position", "layers", "beams", "range", "rate_hz"}


def infer_rig(recording: Recording) -> Rig:
    samples = first_sweeps(recording, [s.name for s in recording.streams if not s.settings.keys() >= _REQUIRED])
    streams = [s for s in recording.streams if samples[s.name] or s.settings.keys() >= _REQUIRED]
    if not streams:
        raise GridfuseError("\n".join([f"{recording.path}: holds no usable scan", *recording.notes]))
    if len(streams) > 1:
        _refuse_ambiguity(recording, streams)
    sensors = [_sensor(recording, stream, samples[stream.name], len(streams) > 1) for stream in streams]
    put_on_ground(recording, sensors, [samples[stream.name] for stream in streams])
    grid = _grid(sensors, [sweep for sweeps in samples.values() for sweep in sweeps])
    rig = Rig.from_dict({"grid": grid, "sensor": sensors}, origin=f"the rig inferred from {recording.path}")
    return with_found_cameras(rig, recording, streams[0])


def first_sweeps(recording: Recording, names: list[str]) -> dict[str, list[Sweep]]:
    samples: dict[str, list[Sweep]] = defaultdict(list)
    for name in names:
        sweeps = islice(recording.sweeps([name], with_poses=False), 100 * SAMPLES)
        filled = (s for s in sweeps if np.size(s.reading.ranges if isinstance(s.reading, Scan) else s.reading))
        samples[name] = list(islice(filled, SAMPLES))
    return samples


def _refuse_ambiguity(recording: Recording, streams: list[Stream]) -> None:
    frames = [stream.frame_id for stream in streams if stream.frame_id]
    if any(stream.mount is None for stream in streams):
        cause = "it does not say where each is mounted"
    elif len(set(frames)) < len(frames):
        cause = "some share a frame, and may be one sensor's data twice"
    else:
        return
    raise GridfuseError(
        f"{recording.path}: has {len(streams)} LIDAR topics and {cause}. Choose one with --topic NAME, or give a rig "
        f'with topic = "..." in a [[sensor]] table for each one to use:{listing(streams)}'
    )


def _sensor(recording: Recording, stream: Stream, sweeps: list[Sweep], several: bool) -> dict[str, Any]:
    sensor: dict[str, Any] = {"name": (stream.frame_id or stream.name.strip("/"))[-128:], "position": [0.0, 0.0, 0.0]}
    if stream.mount is not None:
        sensor |= mount_keys(stream.mount)
    if scans := [sweep.reading for sweep in sweeps if isinstance(sweep.reading, Scan)]:
        sensor |= _planar(scans)
        sensor |= dropout_settings(recording, stream, sweeps)
    elif sweeps:
        sensor |= _spatial(recording, sweeps)
    steps = np.diff([sweep.time for sweep in sweeps if sweep.time is not None])
    # The mean of the ordinary steps, as some loggers stamp their scans in bursts.
    if len(steps := steps[(steps > 0) & (steps < 2)]):
        sensor["rate_hz"] = min(float(f"{1 / steps.mean():.2g}"), 1000.0)
    if several:
        sensor["topic"] = stream.name
    return sensor | dict(stream.settings)


def _planar(scans: list[Scan]) -> dict[str, Any]:
    beams = max(np.size(scan.ranges) for scan in scans)
    ends = [math.degrees(s.angle_min + s.angle_increment * beam) for s in scans for beam in (0, np.size(s.ranges) - 1)]
    low, high = math.floor(min(ends) - 0.01), math.ceil(max(ends) + 0.01)
    nearest, farthest = min(scan.range_min for scan in scans), max(scan.range_max for scan in scans)
    sensor = {
        "layers": 1,
        "beams": min(math.ceil(beams * HEADROOM), max(beams, 32_000)),
        "range": [round(max(nearest, 0.02), 3), round(min(farthest, 200.0), 3)],
    }
    return sensor | ({"fov_deg": [low, high]} if high - low < 350 and low >= -360 and high <= 360 else {})


def dropout_settings(recording: Recording, stream: Stream, sweeps: list[Sweep]) -> dict[str, Any]:
    """The keys that keep a scanner's missed returns from erasing walls, if its scans call for any."""
    if not _drops_out_as_inf([sweep.reading for sweep in sweeps if isinstance(sweep.reading, Scan)]):
        return {}
    recording.note(
        f"{recording.path}: {stream.name} sends +inf for surfaces that it misses, so +inf frees no space; "
        "a rig's no_return_frees changes that"
    )
    return {"no_return_frees": []}


def _drops_out_as_inf(scans: list[Scan]) -> bool:
    """Short runs of +inf in the middle of near surfaces are missed returns, not open space."""
    holes = 0
    for scan in scans:
        ranges = np.asarray(scan.ranges).ravel()
        others = np.flatnonzero(ranges != np.inf)
        before, after, missing = ranges[others[:-1]], ranges[others[1:]], np.diff(others) - 1
        near = (before > scan.range_min) & (before < scan.range_max / 2)
        holes += int(((missing > 0) & (missing <= 8) & near & np.isclose(before, after, rtol=0.05)).sum())
    return holes >= max(5, len(scans) / 2)


def _spatial(recording: Recording, sweeps: list[Sweep]) -> dict[str, Any]:
    fullest = max(sweeps, key=lambda sweep: np.shape(np.asarray(sweep.reading))[0])
    cloud = np.asarray(fullest.reading)
    points = points_of(cloud)
    if len(points) < 2:
        raise GridfuseError(f"{recording.path}: the first clouds of {fullest.stream} hold no points; give a rig")
    distance = np.linalg.norm(points, axis=1)
    if np.median(np.abs(points[:, 2]) / distance) > STEEP or np.quantile(distance, 0.9) < 0.5:
        raise GridfuseError(
            f"{recording.path}: {fullest.stream} does not look like a LIDAR's scan, which is in metres about the "
            "sensor, with x forward and z up; if it is one, give a rig with its position and rpy_deg"
        )
    layers, beams = cloud_shape(points, len(cloud), fullest.layers)
    farthest = float(np.quantile(distance, 0.999))
    beams = min(math.ceil(beams * HEADROOM), 32_000, (1 << 22) // layers)
    return {"layers": layers, "beams": beams, "range": [0.1 if layers == 1 else 0.5, max(80, math.ceil(farthest))]}


def _grid(sensors: list[dict[str, Any]], sweeps: list[Sweep]) -> dict[str, Any]:
    seen = np.concatenate([np.zeros(1), *(np.hypot(*points_of(sweep.reading)[:, :2].T) for sweep in sweeps)])
    if any(sensor["layers"] > 1 for sensor in sensors):
        # Finer cells where walls keep nearly every return well inside the smaller grid.
        reach = float(np.quantile(seen[::5], 0.99)) if sweeps else math.inf
        reach += max(math.hypot(*sensor["position"][:2]) for sensor in sensors)
        fitting = (cell for cell in SPATIAL_RESOLUTIONS if reach < 0.4 * SPATIAL_SIDE * cell)
        return {"resolution": next(fitting, SPATIAL_RESOLUTIONS[-1]), "size": [SPATIAL_SIDE, SPATIAL_SIDE]}
    reach = max(sensor["range"][1] + math.hypot(*sensor["position"][:2]) for sensor in sensors)
    # A scanner that could reach 80 m needs no such grid between walls.
    reach = min(reach, max(INDOOR_REACH, float(np.quantile(seen, 0.9))))
    side = min(64 * math.ceil(2 * reach / PLANAR_RESOLUTION / 64), MAX_PLANAR_SIDE)
    return {"resolution": PLANAR_RESOLUTION, "size": [side, side]}
