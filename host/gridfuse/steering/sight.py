"""The images that retinas are made from, for one moment of a feed after another."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import wire
from gridfuse_codegen.errors import GridfuseError

from ..readings import Pixels
from ..results import Grid, Scene
from ..sources.recording import Tally
from .feeds import Feed, Moment
from .laser_image import laser_image
from .retina import Retina


class Sight:
    """Each picture is decoded once, and each frame fused once. With `tracking`, `scene` has the objects and risk."""

    def __init__(self, feed: Feed, sources: set[str], tracking: bool = False) -> None:
        from ..api import Fuser, Tracker

        if (wanted := sources - {"camera"}) and not (feed.rig or feed.simulated):
            raise GridfuseError(f"{feed.name}: a {feed.format} has no LIDAR, which a {wanted.pop()} retina needs")
        self._feed, self._decodes, self._broken = feed, "camera" in sources, Tally(feed.notes)
        self._tracker = Tracker(feed.rig) if tracking and feed.rig else None
        self._fuser = Fuser(feed.rig) if "grid" in sources and feed.rig and not tracking else None
        self.pixels: Pixels | None = None
        self.scene: Scene | None = None
        self._grid: Grid | None = None

    def turn_to(self, moment: Moment) -> None:
        self._moment, self.pixels, self.scene, self._grid = moment, None, None, None
        began = time.monotonic()
        try:
            self.pixels = moment.image.pixels() if moment.image and self._decodes else None
        except GridfuseError as error:
            self._broken.add(str(error))
        if (frame := moment.frame) and self._tracker:
            scene = self._tracker.step_frame(frame)
            late = self._feed.live and time.monotonic() - began > wire.stale_us(self._tracker.rig) / 1e6
            self.scene = replace(scene, silent=tuple(frame.silent), stale=late or not frame.readings)
            self._grid = scene.grid
        elif frame and frame.readings and self._fuser:
            self._grid = self._fuser.fuse(frame.readings, frame.pose, frame.motion)

    def image(self, retina: Retina) -> NDArray[Any] | None:
        """None where its sensor gave nothing."""
        source, frame = retina.layout.source, self._moment.frame
        if source == "camera":
            return self.pixels
        if source in self._moment.lasers:
            return self._moment.lasers[source]()
        if frame is None or self._feed.rig is None:
            return None
        if source == "grid":
            return (
                retina.grid_image(self._grid, np.eye(4) if frame.pose is None else frame.pose) if self._grid else None
            )
        return laser_image(frame, self._feed.rig, retina.camera, source)
