"""The host's part when the edge classifies: it says when to look, and sends the pictures."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import PIL.Image

from gridfuse_codegen import wire
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .. import vision_library
from ..camera_model import view_of
from ..edge_data import EdgePicture
from .image_supply import ImageSupply

if TYPE_CHECKING:
    from ..session import Sent


class EdgeLooks:
    def __init__(self, rig: Rig, supply: ImageSupply) -> None:
        self._rig, self._supply = rig, supply
        self._looked, self._pause = -math.inf, vision_library.load()[1].gf_least_pause_us() / 1e6
        self.has_objects = False

    def pictures(self, sent: Sent) -> list[EdgePicture] | None:
        waiting = self._supply.is_worth_waiting(sent.time, sent.images)
        if waiting or not self.has_objects or abs(sent.time - self._looked) < self._pause:
            return None
        self._looked, resolution = sent.time, self._rig.grid.resolution
        corner = sent.origin[0] * resolution, sent.origin[1] * resolution
        pictures = []
        for camera in self._rig.cameras:
            if image := sent.images.get(camera.name):
                try:
                    pixels = image.pixels()
                except GridfuseError as error:
                    self._supply.note_broken(error)
                    continue
                if (excess := pixels.size / 3 / wire.MAX_PIXELS) > 1:
                    pixels = np.asarray(PIL.Image.fromarray(pixels).reduce(int(math.sqrt(excess)) + 1))
                view = view_of(camera, image, sent.time, sent.pose, corner, (pixels.shape[1], pixels.shape[0]))
                pictures.append(EdgePicture(view, pixels))
        return pictures
