"""A frame's point clouds as the range or reflectance image of a scanning laser."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..camera_model import pinhole, pixel_rays, project
from ..readings import Frame, Scan

_REACH = 6
"""Pixels over which a return fills the gaps between a LIDAR's rings."""


def laser_camera(rig: Rig) -> Camera:
    """In the first LIDAR's place: 70° wide, from the horizon down to 15°, where many LIDARs end."""
    return pinhole("laser", rig.sensors[0].position, (0, 7.5, 0), (96, 30), (68, 114))


def laser_image(frame: Frame, rig: Rig, camera: Camera, source: str) -> NDArray[Any] | None:
    """Ranges in metres, or reflectances from 0 to 1. None if the frame has no point in the camera's view."""
    from scipy.ndimage import distance_transform_edt

    points, strengths = _cloud(frame, rig, source)
    pixels = np.rint(project(camera, points))
    inside = np.flatnonzero(((pixels >= 0) & (pixels < camera.size)).all(axis=1))
    if not len(inside):
        return None
    inside = inside[np.argsort(-np.linalg.norm(points[inside] - camera.position, axis=1))]  # the nearest are kept
    values = np.full(camera.size[::-1], np.nan)
    columns, rows = pixels[inside].astype(int).T
    values[rows, columns] = points[inside, 2] if source == "range" else strengths[inside]
    gaps, nearest = distance_transform_edt(np.isnan(values), return_indices=True)
    values = np.where(gaps <= _REACH, values[tuple(nearest)], np.nan)
    if source == "range":  # Heights were filled in, since flat ground has one height and many ranges.
        return np.asarray((values - camera.position[2]) / pixel_rays(camera)[..., 2])
    # Drivers count to 1, 100, 255 or more, and a retina does not mind the scale.
    return np.asarray(values / max(np.nanpercentile(values, 99), 1e-6))


def _cloud(frame: Frame, rig: Rig, source: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The points in the vehicle's frame, and their intensities."""
    clouds = [np.empty((0, 4))]
    for sensor in rig.sensors:
        if (reading := frame.readings.get(sensor.name)) is None:
            continue
        if isinstance(reading, Scan) or sensor.layers == 1 or (source == "reflectance" and reading.shape[1] < 4):
            needed = "point clouds of several layers" + " with intensities" * (source == "reflectance")
            raise GridfuseError(f"a {source} image needs {needed}, which {sensor.name} lacks; use --retina grid")
        mount = np.array(sensor.mount)
        clouds.append(np.column_stack([reading[:, :3] @ mount[:3, :3].T + mount[:3, 3], reading[:, -1]]))
    cloud = np.vstack(clouds)
    cloud = cloud[np.isfinite(cloud).all(axis=1)]
    return cloud[:, :3], cloud[:, 3]
