"""Samples to train on: what the network was shown in a run, sorted into folders by what it made of each track."""

from __future__ import annotations

import re
import tempfile
import zlib
from collections import Counter
from contextlib import closing, nullcontext
from itertools import islice
from pathlib import Path

import numpy as np
import PIL.Image

from gridfuse_codegen.errors import GridfuseError

from ..api import Tracker
from ..results import TrackedObject
from ..rig_choice import choose_rig
from ..sinks import run_mcap
from ..sinks.summary_json import earlier_summary
from ..sources import open_source
from ..sources.base import Live, Source
from . import CLASSES
from .book import Crop, Looks
from .classifier import Classifier

UNLABELLED = "unlabelled"
_SURE = 0.6
_LONGEST_CROP_SIDE = 256


def export(
    run: Path, out: Path, rig: str | None = None, model: Path | None = None, frames: int | None = None
) -> tuple[Counter[str], list[str]]:
    """Returns how many samples went into each folder, and what the user should be told."""
    source = open_source(run, None if rig is None else choose_rig(rig))
    folder = run.parent if run.name == run_mcap.FILE else run
    with closing(source) if isinstance(source, Live) else nullcontext():
        if isinstance(source, Live) and frames is None:
            raise GridfuseError(f"{run}: live sensors never end; add --frames, or export a finished run")
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".dataset-") as scratch:
            samples = _Samples(Path(scratch), bool(earlier_summary(folder).get("simulated")))
            notes = samples.collect(source, Classifier(source.rig, model), frames)
            if not samples.owners:
                raise GridfuseError(f"{run}: nothing moves in it, so there is no object to export")
            name = re.sub(r"[^A-Za-z0-9_]+", "_", folder.resolve().stem)[:60]
            return samples.publish(out, f"{name}_{samples.checksum:08x}"), notes


class _Samples:
    def __init__(self, draft: Path, simulated: bool) -> None:
        self._draft, self._simulated = draft, simulated
        self._frame = 0
        self._last_seen: dict[int, TrackedObject] = {}
        self.owners: dict[str, int] = {}
        self.checksum = 0
        """Tells runs of one name apart."""

    def collect(self, source: Source, classifier: Classifier, frames: int | None) -> list[str]:
        tracker = Tracker(source.rig)
        classifier.watcher = self._save
        for self._frame, frame in enumerate(islice(source.frames(), frames)):
            scene = classifier.label(tracker.step_frame(frame))
            self.checksum = self.checksum or zlib.crc32(scene.grid.index.data)
            self._last_seen |= {thing.id: thing for thing in scene.objects}
        return [*source.notes, *classifier.supply.notes]

    def publish(self, out: Path, run: str) -> Counter[str]:
        if earlier := next(out.glob(f"*/{run}-*"), None):  # its folder may be a user's correction
            raise GridfuseError(f"{out}: already holds this run, as in {earlier}; choose another --out")
        counts: Counter[str] = Counter()
        for folder in (*CLASSES, UNLABELLED):
            (out / folder).mkdir(exist_ok=True)
        for sample, owner in self.owners.items():
            thing = self._last_seen[owner]
            folder = str(thing.class_name) if max(thing.probabilities, default=0) >= _SURE else UNLABELLED
            counts[folder] += 1
            for file in (self._draft / f"{sample}{suffix}" for suffix in (".jpg", ".npz")):
                if file.exists():
                    file.replace(out / folder / f"{run}-{file.name}")
        return counts

    def _save(self, looks: Looks, crops: dict[int, Crop]) -> None:
        for number, patch, motion in zip(looks.ids, looks.patches, looks.motions, strict=True):
            sample = f"{number}-{self._frame}"
            self.owners[sample] = number
            np.savez_compressed(self._draft / f"{sample}.npz", patch=patch, motion=motion, simulated=self._simulated)
            if crop := crops.get(number):
                left, top, right, bottom = map(round, crop.box)
                picture = PIL.Image.fromarray(crop.pixels[top : max(bottom, top + 1), left : max(right, left + 1)])
                picture.thumbnail((_LONGEST_CROP_SIDE, _LONGEST_CROP_SIDE))
                picture.save(self._draft / f"{sample}.jpg", quality=92)
