"""Pictures of successive scenes, and a GIF of the start of a run."""

from __future__ import annotations

from pathlib import Path

from PIL import Image

from gridfuse_codegen.camera import Camera

from ..ego_motion import Odometer
from ..results import Scene
from .camera_picture import draw_camera
from .films import Gif
from .scene_picture import Footprint, draw_scene

MAX_PICTURES = 200
LONGEST_PAUSE_S = 1.0
LONGEST_HOLD_S = 0.55
"""A run keeps only five raw or video images a second, so each stays up, with its own boxes, until the next."""


class Artist:
    """Follows every scene, for the time and the vehicle's motion, and draws those that it is asked for."""

    def __init__(self, caption: str, footprint: Footprint | None, camera: Camera | None = None) -> None:
        self._caption, self._footprint, self._camera = caption, footprint, camera
        self._last: tuple[Scene, Odometer] | None = None
        self._photographed: Scene | None = None
        self._start = 0.0
        self.played_s = 0.0
        """Like the time since the first scene, but it never runs backwards, and gaps are cut short."""

    def follow(self, scene: Scene) -> None:
        held = self._photographed
        has_picture = self._camera is not None and self._camera.name in scene.images
        if has_picture or not (held and 0 <= scene.time - held.time <= LONGEST_HOLD_S):
            self._photographed = scene
        if self._last is None:
            self._start, self._last = scene.time, (scene, Odometer.at(scene.pose))
            return
        before, odometer = self._last
        step = max(scene.time - before.time, 0.0)
        self.played_s += min(step, LONGEST_PAUSE_S)
        self._last = scene, odometer.moved_to(scene.pose, step)

    def draw(self) -> Image.Image:
        assert self._last is not None and self._photographed is not None
        scene, odometer = self._last
        caption = f"{self._caption}   {scene.time - self._start:.1f} s"
        from_above = draw_scene(scene, caption, self._footprint, odometer.motion)
        if self._camera is None:
            return from_above
        photograph = draw_camera(self._photographed, self._camera, scene.time - self._photographed.time)
        both = photograph.crop((0, 0, photograph.width, photograph.height + from_above.height))
        both.paste(from_above, (0, photograph.height))
        return both


class AnimationSink:
    def __init__(self, path: Path, caption: str, footprint: Footprint | None = None) -> None:
        self._artist, self._gif = Artist(caption, footprint), Gif(path)

    def write(self, frame_number: int, scene: Scene) -> None:
        self._artist.follow(scene)
        if self._gif.count < MAX_PICTURES and self._gif.wants(self._artist.played_s):
            self._gif.add(self._artist.draw(), self._artist.played_s)

    def close(self) -> None:
        self._gif.close()
