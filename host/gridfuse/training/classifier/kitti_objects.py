"""Objects cut from the KITTI object benchmark: objects.csv, crops.zip and, for some, lidar_patches.npz."""

import csv
import itertools
import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ...api import Fuser
from ...classification import CLASSES
from ...classification.inputs import patch_input
from ...presets import load_preset
from ...sources.cameras.pictures import unpacked
from ...sources.entries import arrays_in, content_of, open_zip
from ...sources.text import numbered_lines
from .samples import Floats, Sample

TABLE = "objects.csv"
_COLUMNS = ("id", "label", "split", "drive", "file")
MAX_CLOUD_BYTES = 4 << 30
_BACKGROUND_STEP = 4  # all of them would swamp the real misc, and make anything dark or blurred misc
_WIDE_GRID = {"resolution": 0.2, "size": [896, 896]}


def read_objects(folder: Path, training: bool) -> list[Sample]:
    """The split named train, where some background counts as misc; or else every other split, without background."""
    table = folder / TABLE
    rows = csv.DictReader((line for _, line in numbered_lines(table)), restval="")
    if missing := [column for column in _COLUMNS if column not in (rows.fieldnames or ())]:
        raise GridfuseError(f"{table}: its first row must name columns, separated by commas; it lacks {missing[0]}")
    labels = {name: number for number, name in enumerate(CLASSES)} | {"background": CLASSES.index("misc")}
    fuser = Fuser(Rig.from_dict(load_preset("kitti").to_dict() | {"grid": _WIDE_GRID}))
    backgrounds = itertools.count()
    samples, place = [], f"{folder}"
    try:
        clouds = arrays_in(scans, MAX_CLOUD_BYTES) if (scans := folder / "lidar_patches.npz").exists() else {}
        with open_zip(folder / "crops.zip") as crops:
            for row in rows:
                place, label = f"{table}: object {row['id']}", row["label"].lower()
                if (row["split"].lower() == "train") != training:
                    continue
                if label == "background" and (not training or next(backgrounds) % _BACKGROUND_STEP):
                    continue
                picture = partial(unpacked, content_of(zipfile.Path(crops, row["file"])), place)
                patch = _patch(fuser, clouds[row["id"]], row) if row["id"] in clouds else None
                motion = None if patch is None else np.full(3, -1, np.float32)
                samples.append(Sample(row["file"], labels[label], row["drive"], picture, patch, motion))
    except (KeyError, ValueError, csv.Error) as error:
        raise GridfuseError(f"{place}: {'unknown: ' * isinstance(error, KeyError)}{error}") from None
    if not samples:
        raise GridfuseError(f"{table}: has no objects {'in' if training else 'outside'} the split named train")
    return samples


def _patch(fuser: Fuser, cloud: Floats, row: Mapping[str, str]) -> Floats:
    x, y, z, yaw = (float(row[f"velo_{name}"]) for name in ("x", "y", "z", "yaw"))
    points = cloud[:, :3].astype(np.float32) + np.array([x, y, z], np.float32)
    return patch_input(fuser.fuse({fuser.rig.sensors[0].name: points}), x, y, yaw)
