"""Labelled samples, from class folders or a set of KITTI objects. Needs no PyTorch."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ...classification import CLASSES
from ...classification.inputs import PATCH_SHAPE
from ...readings import Pixels
from ...sources.cameras.pictures import SUFFIXES, file_image
from ...sources.entries import arrays_in

Floats = NDArray[np.float32]

UNLABELLED = "unlabelled"
MAX_SAMPLES = 500_000
_MAX_PATCH_BYTES = 1 << 20
_TRACKED_NAME = re.compile(r"(.+-\d+)-\d+")


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    label: int
    group: str
    """Its track or drive. A group is never divided between training and validation."""
    picture: Callable[[], Pixels] | None = None
    patch: Floats | None = None
    motion: Floats | None = None
    simulated: bool = False


def read_folder(folder: Path, notes: list[str]) -> list[Sample]:
    """FOLDER/CLASS/ holds pictures and patches. A patch takes the class of the picture of the same name."""
    if not folder.is_dir():
        raise GridfuseError(f"{folder}: not a folder; expected one with a folder per class, such as {folder / 'car'}")
    files = sorted(file for file in folder.glob("*/**/*") if _is_visible(file.relative_to(folder)) and file.is_file())
    if len(files) > 2 * MAX_SAMPLES:
        raise GridfuseError(f"{folder}: holds {len(files)} files; the limit is {MAX_SAMPLES} samples")
    pairs = _paired([f for f in files if f.suffix.lower() in SUFFIXES], [f for f in files if f.suffix == ".npz"])
    samples, left_out = [], defaultdict[str, int](int)
    for file, picture, patch in pairs:
        top, *below = file.relative_to(folder).parts
        if (name := re.sub("[ -]", "_", top.lower())) not in CLASSES:
            left_out[top] += 1
            continue
        track = _TRACKED_NAME.fullmatch(file.stem)
        group = below[0] if len(below) > 1 else track[1] if track else str(file)
        reader = file_image(0, picture).pixels if picture else None
        samples.append(Sample(str(file), CLASSES.index(name), group, reader, *(_read_patch(patch) if patch else ())))
    if not samples:
        found = f"; it has samples only in {', '.join(left_out)}" if left_out else ""
        raise GridfuseError(f"{folder}: has no pictures or patches in folders named {', '.join(CLASSES)}{found}")
    for top, count in left_out.items():
        why = "have no class yet" if top == UNLABELLED else f"are not in one of {', '.join(CLASSES)}"
        notes.append(f"{folder / top}: left out {count} samples that {why}")
    return samples


def split(samples: Sequence[Sample], share: float, seed: int) -> tuple[list[Sample], list[Sample]]:
    """Holds out whole groups: about `share` of each class, with pictures and without, and never the last of either."""
    counts: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(2 * len(CLASSES)))
    for sample in samples:
        counts[sample.group][2 * sample.label + bool(sample.picture)] += 1
    groups, total = list(counts), np.sum(list(counts.values()), axis=0)
    shuffled = [groups[n] for n in np.random.default_rng(seed).permutation(len(groups))]
    held, taken = set(), np.zeros_like(total)
    for group in sorted(shuffled, key=lambda group: bool((counts[group] > 2 * share * total).any())):  # large ones last
        own = counts[group]
        if (taken < share * total)[own > 0].all() and (taken + own < total)[own > 0].all():
            held.add(group)
            taken += own
    return [s for s in samples if s.group not in held], [s for s in samples if s.group in held]


def _is_visible(path: Path) -> bool:
    return not any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _paired(pictures: list[Path], patches: list[Path]) -> list[tuple[Path, Path | None, Path | None]]:
    """Per sample: the file whose folder gives the class, the picture and the patch."""
    by_name = defaultdict(list)
    for patch in patches:
        by_name[patch.stem].append(patch)
    pairs: list[tuple[Path, Path | None, Path | None]] = []
    for picture in pictures:
        named = by_name[picture.stem]
        own = named if len(named) == 1 else [patch for patch in named if patch.parent == picture.parent]
        pairs.append((picture, picture, own[0] if own else None))
    used = {patch for _, _, patch in pairs}
    return pairs + [(patch, None, patch) for patch in patches if patch not in used]


def _read_patch(path: Path) -> tuple[Floats, Floats, bool]:
    try:
        arrays = arrays_in(path, _MAX_PATCH_BYTES)
        patch, motion = arrays["patch"].astype(np.float32), arrays["motion"].astype(np.float32)
        simulated = bool(arrays.get("simulated", False))
        if (patch.shape, motion.shape) != (PATCH_SHAPE, (3,)):
            raise ValueError(f"patch and motion must have the shapes {PATCH_SHAPE} and (3,)")
        if not (np.isfinite(patch).all() and np.isfinite(motion).all()):
            raise ValueError("it holds numbers that are not finite")
    except (KeyError, TypeError, ValueError) as error:
        raise GridfuseError(f"{path}: not a patch as `gridfuse dataset` writes them: {error}") from None
    return patch, motion, simulated
