"""Virtual views: what the sensor would see from somewhere else on flat ground, and how to steer from there."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.steering_network import COLUMNS, ROWS

from ..camera_model import pixel_rays, project

_FAR = 1000.0  # in camera heights: where the sky is taken to be
_FINE = 128, 120
_SLIDES = np.outer(np.geomspace(0.02, 4, 16), (1, -1)).ravel()  # in distances of the missing place, nearest first


class View(NamedTuple):
    """Where a virtual vehicle stands in the real one's frame: metres, and radians to the left."""

    left: float = 0.0
    yaw: float = 0.0
    ahead: float = 0.0

    def to_vehicle(self, place: complex) -> complex:
        """Places are x + iy."""
        return complex(self.ahead, self.left) + place * cmath.rect(1, self.yaw)

    def from_vehicle(self, place: complex) -> complex:
        return (place - complex(self.ahead, self.left)) * cmath.rect(1, -self.yaw)


STRAIGHT = View()


def aim_point(curvature: float, lookahead: float) -> complex:
    """The place on an arc that is `lookahead` away in a straight line, or else its farthest."""
    sine = curvature * lookahead / 2
    return lookahead * complex((1 - sine**2) ** 0.5, sine) if abs(sine) < 1 else 2j / curvature


def pursue(place: complex) -> float:
    """Pure pursuit: the curvature of the arc to a place."""
    return 2 * place.imag / abs(place) ** 2


def corrected(curvature: float, views: Sequence[View], lookahead: float) -> list[float]:
    """How to steer from each view, so as to rejoin the driver's arc `lookahead` metres on."""
    aim = aim_point(curvature, lookahead)
    return [pursue(view.from_vehicle(aim)) for view in views]


class Projection:
    """Which part of a camera's image each pixel of the retina shows."""

    def __init__(self, camera: Camera, window: tuple[float, float, float, float]) -> None:
        from scipy.ndimage import map_coordinates

        self.camera, self.eye = camera, np.array(camera.position)
        self.cell = np.subtract(window[2:], window[:2]) / (COLUMNS, ROWS)
        self.centres = window[:2] + (np.indices((ROWS, COLUMNS))[::-1].reshape(2, -1).T + 0.5) * self.cell
        fine, at = np.nan_to_num(pixel_rays(camera, _FINE)), (self.centres * _FINE - 0.5).T[::-1]
        rays = np.column_stack([map_coordinates(fine[..., axis], at, order=1, mode="nearest") for axis in range(3)])
        self.distances = self.eye[2] / np.maximum(-rays[:, 2], 1 / _FAR)
        self.points = self.eye + rays * self.distances[:, None]
        """What each pixel shows, in the vehicle's frame."""

    def boxes(self, view: View) -> tuple[NDArray[np.float32], float]:
        """Each pixel's left, top, right and bottom as shares of the image, and the share that the sensor sees."""
        centres, halves, seen_share = self.centres, self.cell / 2, 1.0
        if view != STRAIGHT:
            places = view.to_vehicle(self.points[:, 0] + 1j * self.points[:, 1])
            points = np.column_stack([places.real, places.imag, self.points[:, 2]])
            centres, seen = self._in_image(points)
            self._extrapolate(points, centres, np.flatnonzero(~seen))
            nearer = self.distances / np.linalg.norm(points - self.eye, axis=1)
            halves, seen_share = halves * np.clip(nearer, 0.2, 2)[:, None] ** (1, 2), float(seen.mean())
        centres = np.clip(np.where(np.isnan(centres), self.centres, centres), 0, 1)
        return np.clip(np.hstack([centres - halves, centres + halves]), 0, 1).astype(np.float32), seen_share

    def _extrapolate(
        self, points: NDArray[np.float64], centres: NDArray[np.float64], missing: NDArray[np.intp]
    ) -> None:
        """Roads run along the real heading, so a missing place looks like the nearest seen one in that direction."""
        tries = np.repeat(points[missing, None], len(_SLIDES), axis=1)
        tries[..., 0] += np.outer(self.distances[missing], _SLIDES)
        shares, seen = self._in_image(tries)
        found = np.flatnonzero(seen.any(axis=1))
        nearest = seen[found].argmax(axis=1)
        points[missing[found]], centres[missing[found]] = tries[found, nearest], shares[found, nearest]

    def _in_image(self, points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        shares = ((project(self.camera, points) + 0.5) / self.camera.size).reshape(*points.shape[:-1], 2)
        inside = np.abs(shares - 0.5) <= 0.5
        return shares, inside[..., 0] & inside[..., 1]
