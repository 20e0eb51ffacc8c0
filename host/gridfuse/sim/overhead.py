"""The true classes, seen from above."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .paint import Bytes
from .raycast import NO_BODY
from .shading import look_down
from .simulation import Drive

HEIGHT_BAND = (0.25, 2.0)


class Overhead(NamedTuple):
    """Cells are [row = y, column = x], each judged at its middle."""

    labels: Bytes
    obstacles: NDArray[np.bool_]


def overhead(
    drive: Drive, origin: tuple[float, float], shape: tuple[int, int], resolution: float, time: float | None = None
) -> Overhead:
    """In the frame of the poses, from the outer corner `origin`. Moving bodies are in it only if `time` is given.

    What is wholly above the height band, such as a tree's crown, is left out.
    """
    world, turn, corner = drive.world, np.exp(1j * drive.heading), complex(*origin)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    places = (corner + resolution * (columns + 0.5 + 1j * (rows + 0.5))) / turn
    starts = np.stack([places.real, places.imag, world.ground.height(places.real, places.imag) + HEIGHT_BAND[1]], -1)

    solids = (world.still if time is None else world.at(time)).opaque().solids
    centres = ((solids["centre"][:, 0] + 1j * solids["centre"][:, 1]) * turn - corner) / resolution
    radii = np.linalg.norm(solids["half_size"], axis=1) / resolution + 1
    boxes = np.column_stack([centres.imag - radii, centres.imag + radii, centres.real - radii, centres.real + radii])
    drops, bodies = np.full(shape, HEIGHT_BAND[1]), np.full(shape, NO_BODY, np.int32)
    look_down(solids, boxes.clip(0, np.repeat(shape, 2)).astype(np.int64), starts, drops, bodies)
    labels = world.labels_at(places.real.ravel(), places.imag.ravel(), bodies.ravel())
    return Overhead(labels.reshape(shape), drops < HEIGHT_BAND[1] - HEIGHT_BAND[0])
