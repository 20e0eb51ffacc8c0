"""A camera for a video without one: the horizon from where the road's lines meet, and the height from the lane."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import PIL.Image
from scipy import ndimage

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError

from ...camera_model import pinhole
from ...compiled import compiled
from ...readings import Image, Pixels
from . import kernels
from .kernels import Floats
from .road_view import LANE, LANE_WIDTH, RoadView, check_width

FIELD_OF_VIEW_DEG = 60.0
_PICTURES, _WITHIN_S, _WIDTH, _POINTS = 15, 20.0, 480, 1500
_USUAL_HEIGHT, _BINS = 0.4, 96  # in lane widths; of the directions from the meeting point


def camera_of(size: tuple[int, int], focal: float, meeting: tuple[float, float], height: float) -> Camera:
    """The camera that sees the road's lines meet at that pixel."""
    centre = (size[0] - 1) / 2, (size[1] - 1) / 2
    pitch, yaw = math.atan((centre[1] - meeting[1]) / focal), math.atan((meeting[0] - centre[0]) / focal)
    return pinhole("front", (0, 0, height), (0, math.degrees(pitch), math.degrees(yaw)), size, (focal, focal))


def guess_camera(images: Sequence[Image], lane_width: float = LANE_WIDTH) -> Camera:
    """From pictures of the first 20 s. It takes the camera to be level, and on the vehicle's middle line.

    The field of view is assumed. It scales distances ahead, and so curvatures, but not offsets.
    """
    check_width("lane's width", lane_width)
    early = [image for image in images if image.time <= images[0].time + _WITHIN_S]
    pictures = [image.pixels() for image in early[:: max(math.ceil(len(early) / _PICTURES), 1)]]
    meetings = np.array([found for found in map(_meeting, pictures) if found]).reshape(-1, 2)
    if len(meetings):
        size, meeting = (pictures[0].shape[1], pictures[0].shape[0]), np.median(meetings, axis=0)
        if 2 * (abs(meetings - meeting) < np.multiply(size, (0.15, 0.04))).all(axis=1).sum() >= len(pictures):
            focal = size[0] / 2 / math.tan(math.radians(FIELD_OF_VIEW_DEG / 2))
            usual = camera_of(size, focal, tuple(meeting), _USUAL_HEIGHT * lane_width)
            if width := _lane_cells(RoadView(usual, size, lane_width), pictures):
                return camera_of(size, focal, tuple(meeting), usual.position[2] * LANE / width)
    raise GridfuseError(
        f"no lane with two clear edges shows in most of the first {_WITHIN_S:g} s, so the horizon and the scale are "
        "unknown; describe the camera in a rig"
    )


def _lane_cells(view: RoadView, pictures: Sequence[Pixels]) -> float | None:
    profiles = (
        kernels.summary(view.unbend(edges, view.straighten(edges, None)))[1] for edges in map(view.sample, pictures)
    )
    widths = np.array([kernels.clear_stretch(profile, 0.0, LANE, 0.4)[1] for profile in profiles])
    alike = abs(widths[:, None] - widths) < 0.1 * widths
    common = widths[alike[alike.sum(axis=1).argmax()]]
    return float(np.median(common)) if 3 * len(common) >= len(pictures) else None


def _meeting(pixels: Pixels) -> tuple[float, float] | None:
    """The pixel that the slanting edges below it point at, from both sides."""
    shrink = max(round(pixels.shape[1] / _WIDTH), 1)
    grey = np.asarray(PIL.Image.fromarray(pixels).reduce(shrink), np.float32) @ np.array([1, 1, -1], np.float32)
    right, down = (ndimage.gaussian_filter(grey, 1.0, order) for order in ((0, 1), (1, 0)))
    height, width = grey.shape
    strength = np.hypot(right, down) * (6 * abs(right) > abs(down)) * (abs(down) > abs(right) / 4)
    crest = (strength == ndimage.maximum_filter1d(strength, 3, axis=0)) & (strength > 1.5)
    rows, columns = np.nonzero(crest)
    # Trees have far more edges than a road has, but seldom the same direction from one pixel to the next.
    turn = (right + 1j * down) ** 2
    mean = ndimage.uniform_filter(turn, 7)[rows, columns]
    straightness = abs(mean) / ndimage.uniform_filter(abs(turn), 7)[rows, columns]
    kept = np.argsort(-straightness)[: min(_POINTS, int((straightness > 0.9).sum()))]
    points = np.column_stack([columns, rows, -np.tan(np.angle(mean) / 2)])[kept]
    place, votes = np.array([width / 2, height * 0.4]), np.zeros(0)
    for step, reach in ((width / 120, (36, round(48 * height / width))), (width / 600, (6, 6))):
        places = place + step * np.mgrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1].reshape(2, -1).T
        votes = _votes(points, places, height / 30)
        place = places[votes.argmax()]
    column, row = (place + 0.5) * shrink - 0.5
    return (column, row) if votes.max() > 0 else None


@compiled
def _votes(points: Floats, places: Floats, margin: float) -> Floats:
    """Points are column, row, and columns per row along their edge. Those on a few common rays count most."""
    votes, rays = np.zeros(len(places)), np.zeros(_BINS + 1)
    for n in range(len(places)):
        rays[:] = 0
        for point in range(len(points)):
            across, below, lean = points[point, 0] - places[n, 0], points[point, 1] - places[n, 1], points[point, 2]
            if below > margin and abs(across - lean * below) < 0.06 * abs(below + lean * across):
                ray = _BINS / 2 * (1 + across / (abs(across) + below))
                rays[int(ray)] += 1 - ray % 1
                rays[int(ray) + 1] += ray % 1
        left = right = 0.0
        for side in range(_BINS // 2):
            left, right = left + rays[side] ** 2, right + rays[_BINS - side] ** 2
        votes[n] = left * right
    return votes
