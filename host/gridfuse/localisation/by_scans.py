"""The method for semantic and map_server maps: a Localiser, its class probabilities and its pictures."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from gridfuse_codegen.errors import GridfuseError

from ..readings import Frame
from ..sources.base import Source
from ..sources.motion.outline import Placement, flat
from .fixes import Fix
from .likelihood import MODELS, Beams, Likelihood, model_named
from .localiser import PARTICLES, Localiser
from .map_files import open_map
from .pictures import blank, surfaces, trail
from .recognition import ArrayFiles, CameraClasses

if TYPE_CHECKING:
    from .job import Choices, Place

TRAIL, SURFACES = FILES = ("trajectory.png", "likelihoods.png")
_MAX_TRAIL = 20_000


class ByScans:
    def __init__(self, map: Place, source: Source, choices: Choices) -> None:
        world, model = open_map(map), model_named(choices.model or "dirichlet")
        wants_classes = choices.probabilities or choices.segmenter or (choices.model and model != "geometric")
        if wants_classes and not world.classes:
            raise GridfuseError(
                f"{world.name}: has no classes, so only the geometric model works in it; `gridfuse map` makes a map "
                "for --model naive or dirichlet, --probabilities and --segmenter"
            )
        if choices.segmenter and (choices.probabilities or not choices.camera or not source.rig.cameras):
            raise GridfuseError("--segmenter needs a camera in the rig, and neither --probabilities nor --no-camera")
        self._arrays = ArrayFiles(Path(choices.probabilities), source) if choices.probabilities else None
        by_camera = world.classes and model != "geometric" and choices.camera and not self._arrays
        self._cameras = (
            CameraClasses(source.rig, world.classes, choices.segmenter) if by_camera and source.rig.cameras else None
        )
        count = PARTICLES if choices.particles is None else choices.particles
        self._localiser = localiser = Localiser(
            world, source.rig, choices.start, model, count, choices.sigma, choices.seed, self._cameras
        )
        self.settings = {
            "model": localiser.likelihood.model,
            "classes_from": "arrays" if self._arrays else "camera" if self._cameras else None,
            "particles": count,
            "seed": choices.seed,
            "start": choices.start and list(choices.start),
            **asdict(localiser.likelihood.tuning),
        }
        self._places: list[complex | None] = []
        self._frames, self._every = 0, 1
        self._shown: tuple[int, Beams, Placement] | None = None

    @property
    def notes(self) -> list[str]:
        return [note for part in (self._localiser, self._arrays, self._cameras) if part for note in part.notes]

    def step_frame(self, frame: Frame) -> Fix:
        if self._arrays:
            with self._arrays.following(frame) as probabilities:
                fix = self._localiser.step_frame(frame, probabilities)
        else:
            fix = self._localiser.step_frame(frame)
        if fix.pose is not None:
            self._shown = self._frames, self._localiser.beams, flat(fix.pose)
        if self._frames % self._every == 0:
            self._places.append(None if fix.pose is None else flat(fix.pose).shift)
            if len(self._places) > _MAX_TRAIL:
                self._places, self._every = self._places[::2], 2 * self._every
        self._frames += 1
        return fix

    def finish(self, folder: Path) -> None:
        used, world = self._localiser.likelihood, self._localiser.map
        if self._shown is None:
            trail(world, [], None).save(folder / TRAIL)
            blank("No frame was localised, so there is no pose to draw the likelihoods around.").save(folder / SURFACES)
            return
        number, beams, pose = self._shown
        trail(world, self._places, pose.of(beams.ends)).save(folder / TRAIL, compress_level=3)
        models = [Likelihood(world, model, used.tuning, used.field) for model in MODELS]
        caption = f"Frame {number}, around the estimate (+)."
        caption += "" if world.classes else " This map has no classes, so the models are alike."
        surfaces([(caption, beams)], models, pose).save(folder / SURFACES, compress_level=3)
