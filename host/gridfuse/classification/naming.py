"""A run's classification: on the edge where that can, and otherwise here."""

from __future__ import annotations

import os
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..links.base import Link, classifier_of
from ..results import Scene
from . import DEFAULT_MODEL
from .classifier import Classifier
from .on_edge import EdgeLooks


class Naming:
    def __init__(
        self, rig: Rig, model: str | os.PathLike[str] | None = None, wanted: bool = True, live: bool = False
    ) -> None:
        """A replay waits for the host's classes, so that it repeats exactly. A live run never does."""
        if model is not None and not wanted:
            raise GridfuseError("a model is of no use without classes; leave out --model or --no-classes")
        self.model = Path(model or DEFAULT_MODEL) if wanted else None
        self.on_edge: EdgeLooks | None = None
        self._rig, self._here = rig, Classifier(rig, model, wait=not live)
        self._summary: dict[str, str] = {}
        self._failure: list[str] = []
        if model is not None:
            self._here.network.evidence()  # a wrong model stops the run before it starts

    def share_with(self, link: Link) -> None:
        if self.model and (provider := classifier_of(link)):
            self.on_edge = EdgeLooks(self._rig, self._here.supply)
            self._summary = {"where": "edge", "provider": provider}

    def label(self, scene: Scene) -> Scene:
        if self.on_edge:
            self.on_edge.has_objects = bool(scene.objects) or "objects" in scene.absent
        elif self.model and not self._failure:
            try:
                scene = self._here.label(scene)
            except GridfuseError as error:
                self._failure.append(f"classification stopped at {scene.time:.2f} s: {error}")
            if not self._summary and any(thing.probabilities for thing in scene.objects):
                self._summary = {"where": "host", "provider": self._here.network.provider}
        return scene

    @property
    def notes(self) -> list[str]:
        return [*self._failure, *self._here.supply.notes]

    def summary(self) -> dict[str, str]:
        return self._summary

    def close(self) -> None:
        self._here.close()
