"""What the LIDARs say about one frame: how high the ground is, and what stands on it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from gridfuse_codegen.rig import Rig

from ... import scan_encoding
from ...edge_data import EdgeCloud
from ...frame_encoding import FrameEncoder, checked_pose
from ...links.local import LocalLink
from ...readings import Frame, Pose, Scan
from ...results import Grid
from ...sources.transforms import inverse
from .kernels import Singles

_CELL = 1.0
_UNSEEN_TOP = 0.3  # an obstacle may end this far above the highest layer that hit it


def moved(pose: Pose, points: NDArray[np.floating]) -> Singles:
    return np.asarray(points[:, :3] @ pose[:3, :3].T.astype(np.float32) + pose[:3, 3].astype(np.float32), np.float32)


@dataclass(frozen=True, eq=False)
class Relief:
    """In the vehicle's frame."""

    ground: NDArray[np.float64]
    """Heights at every `_CELL` in x and y, with the vehicle in the middle."""
    obstacles: Singles
    """The returns in the rig's height band."""
    tops: Singles
    """Points below which a camera sees nothing."""
    beam_step: float
    grid: Grid

    def heights(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        places = points[..., :2].reshape(-1, 2).T / _CELL + len(self.ground) // 2
        return np.asarray(map_coordinates(self.ground, places, order=1, mode="nearest")).reshape(points.shape[:-1])

    def free(self, columns: NDArray[np.int64], rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """[row, column] for these columns and rows of the world's cells."""
        left, bottom = (round(value / self.grid.resolution) for value in self.grid.origin)
        index = np.pad(self.grid.index, 1).take(rows - bottom + 1, 0, mode="clip")
        return np.asarray(index.take(columns - left + 1, 1, mode="clip") < 0)


class ReliefFinder:
    """It takes the ground that fusion finds, which runs on under kerbs and parked cars."""

    def __init__(self, rig: Rig, reach: float) -> None:
        self._rig, self._half = rig, math.ceil(reach / _CELL) + 4
        self._link = LocalLink(rig, tracking=False)
        self._encoder = FrameEncoder(self._link.plan)
        self._beam_step = max(math.radians(s.fov_deg[1] - s.fov_deg[0]) / s.beams for s in rig.sensors)

    def of(self, frame: Frame, grid: Grid) -> Relief:
        low, high = self._rig.grid.height_band
        ground, obstacles, tops = ([np.empty((0, 3), np.float32)] for _ in range(3))
        for name in frame.readings:
            points, heights = self._returns(frame, name)
            if heights is None:  # a planar scanner cannot tell how tall a thing is
                obstacles.append(points)
                tops.append(points * (1, 1, 0) + (0, 0, high))
            else:
                ground.append(points[heights < low] - np.outer(heights[heights < low], (0, 0, 1)))
                obstacles.append(points[(heights >= low) & (heights <= high)])
                tops.append(obstacles[-1] + (0, 0, _UNSEEN_TOP))
        surface, every_top = self._surface(np.vstack(ground)), np.vstack(tops).astype(np.float32)
        return Relief(surface, np.vstack(obstacles), every_top, self._beam_step, grid)

    def _returns(self, frame: Frame, name: str) -> tuple[Singles, Singles | None]:
        """The points that count, and their heights above the ground."""
        sensor, reading = self._rig.sensors[self._rig.sensor_number(name)], frame.readings[name]
        pose = checked_pose(frame.pose)
        taken_at = frame.reading_poses.get(name, pose)
        if isinstance(reading, Scan):
            ranges = scan_encoding.checked_ranges(reading, sensor, self._link.plan)
            reading = scan_encoding.as_points(reading, ranges, sensor)
        cloud = self._encoder.encode(Frame({name: reading}, 0.0), taken_at)[0].readings[0]
        assert isinstance(cloud, EdgeCloud)
        with np.errstate(invalid="ignore", over="ignore"):
            points = moved(inverse(pose) @ taken_at @ np.array(sensor.mount), cloud.points)
            squared = np.einsum("ij,ij->i", cloud.points[:, :3], cloud.points[:, :3])
        valid = (squared >= sensor.range[0] ** 2) & (squared <= sensor.range[1] ** 2)
        back, front, right, left = self._rig.footprint
        valid &= (points[:, 0] < back) | (points[:, 0] > front) | (points[:, 1] < right) | (points[:, 1] > left)
        return points[valid], None if sensor.planar else self._link.heights(cloud)[valid]

    def _surface(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """Gaps between the rings are filled from farther away, and at last with the plane under the vehicle."""
        side = 2 * self._half + 1
        x, y = np.rint(points[:, :2] / _CELL).astype(int).T + self._half
        near = (x >= 0) & (x < side) & (y >= 0) & (y < side)
        cells = x[near] * side + y[near]
        counts = np.bincount(cells, minlength=side * side).reshape(side, side)
        means = np.bincount(cells, points[near, 2], side * side).reshape(side, side) / np.maximum(counts, 1)
        known = np.stack([means, counts > 0])
        total, weight = gaussian_filter(known, (0, 0.7, 0.7)) + 0.02 * gaussian_filter(known, (0, 3, 3))
        return np.asarray(total / (weight + 1e-7))
