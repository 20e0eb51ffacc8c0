"""Scores semantic maps: against the simulator's truth, and on a real drive against its held-out views."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_dilation, binary_erosion

from gridfuse_codegen.errors import GridfuseError

from ..semantics.classes import UNLABELLED
from ..semantics.mapping import SemanticMap
from ..semantics.mapping.drives import SourceDrive
from ..semantics.mapping.job import make_map
from ..semantics.mapping.labellers import AlreadyLabelled
from ..semantics.mapping.settings import Settings
from ..sim import Label, Simulation, make_scenario, overhead
from ..sources.transforms import from_rpy
from .evidence import Scores
from .semantic_drives import HEADING_ERROR, POSITION_ERROR, Recognised, survey_rig

_NEAR = 0.4  # metres within which a mapped obstacle is taken for a true one
_TRIAL_TIMES = np.arange(0.55, 10, 1.0).tolist()  # between frames
# Each figure is one count over another.
_FIGURES = {
    "ground_accuracy": ("ground_right", "ground_mapped"),
    "ground_accuracy_of_votes": ("ground_right_by_votes", "ground_mapped"),
    "visible_ground_accuracy": ("visible_right", "visible"),
    "back_projection_accuracy": ("pixels_right", "pixels"),
    "hidden_cells_labelled": ("hidden_labelled", "hidden"),
    "obstacle_accuracy": ("obstacles_right", "obstacles_labelled"),
    "false_obstacles": ("obstacles_false", "obstacles"),
}


@contextmanager
def maps_in(out: Path | None) -> Iterator[Path]:
    if out is not None and out.exists() and any(out.iterdir()):
        raise GridfuseError(f"{out}: is not empty; choose another --out")
    with tempfile.TemporaryDirectory() as scratch:
        yield out or Path(scratch)


def evaluate_drive(data: Path, folder: Path) -> Scores:
    update = make_map([data], folder)
    total, drive, window = update.map.manifest.total, update.added[0], update.map.window()
    scores: Scores = {"data": "real", "drive": str(data), "frames": drive.frames, "views": drive.views}
    scores["held_out_agreement"] = _share(total.held_out_agreeing, total.held_out_labelled)
    scores["held_out_coverage"] = _share(total.held_out_labelled, total.held_out_pixels)
    areas = np.bincount(window.labels.ravel(), minlength=256) * window.resolution**2
    return scores | {
        f"square_metres.{name}": round(area, 1)
        for name, area in zip(window.classes.names, areas.tolist(), strict=False)
    }


def evaluate_simulated(seeds: Sequence[int], recognition: float, folder: Path) -> Scores:
    rig = survey_rig(0.1, 512, 256, (0, 90, -90))
    counts = {"": Counter[str](), "camera_only.": Counter[str]()}
    parameters: Scores = {}
    for seed in seeds:
        scenario = make_scenario("street", seed)
        parameters |= {f"street.seed_{seed}.{name}": value for name, value in scenario.parameters.items()}
        simulation = scenario.simulation(rig)
        source = Recognised(rig, list(simulation.moments()), recognition, seed)
        for prefix, tally in counts.items():
            place = folder / f"{'camera-only' if prefix else 'lidar'}-{seed}"
            stored = make_map([SourceDrive(source, not prefix)], place, labeller=AlreadyLabelled(), hold_out=0).map
            tally.update(compared(stored, simulation))
    scores: Scores = {"data": "simulated", "seed": seeds[0], "seeds": len(seeds), "recognition": recognition}
    scores |= {"position_error": POSITION_ERROR, "heading_error": HEADING_ERROR, "cameras": len(rig.cameras)}
    for prefix, tally in counts.items():
        scores |= {prefix + name: _share(tally[part], tally[whole]) for name, (part, whole) in _FIGURES.items()}
        scores[f"{prefix}ground_cells"] = tally["ground_mapped"]
    return scores | parameters


def compared(stored: SemanticMap, simulation: Simulation) -> dict[str, int]:
    """The counts behind `_FIGURES`."""
    window = stored.window()
    labels, labelled = window.labels, window.labels != UNLABELLED
    truth = overhead(simulation.drive, window.origin, (labels.shape[0], labels.shape[1]), window.resolution)
    right, mapped = labels == truth.labels, ~truth.obstacles & (labelled | window.obstacles)
    near = round(_NEAR / window.resolution)
    hidden = binary_erosion(truth.obstacles & (truth.labels == Label.BUILDING), iterations=4 * near)
    beside_its_kind = np.zeros(labels.shape, np.bool_)
    for label in np.unique(truth.labels[truth.obstacles]):
        beside_its_kind |= (labels == label) & binary_dilation(
            truth.obstacles & (truth.labels == label), iterations=near
        )

    visible, pixels_right = np.zeros(labels.shape, np.bool_), []
    turn = from_rpy((0, 0, 0), yaw=simulation.drive.heading)[:2, :3]
    for view in (view for time in _TRIAL_TIMES for view in simulation.observe(time).views.values()):
        ground = ((view.bodies < 0) | (view.labels == Label.PAVEMENT)) & (view.ranges < Settings.reach)
        cells = np.floor((view.points[ground] @ turn.T - window.origin) / window.resolution).astype(int)
        rows, columns = cells[:, 1].clip(0, labels.shape[0] - 1), cells[:, 0].clip(0, labels.shape[1] - 1)
        visible[rows, columns] = True
        pixels_right.append(labels[rows, columns] == view.labels[ground])
    masks = {
        "ground_mapped": mapped,
        "ground_right": mapped & right,
        "ground_right_by_votes": mapped & labelled & (stored.probabilities().argmax(0) == truth.labels),
        "visible": visible & ~truth.obstacles,
        "visible_right": visible & ~truth.obstacles & right,
        "pixels": np.ones(sum(map(len, pixels_right))),
        "pixels_right": np.concatenate(pixels_right),
        "hidden": hidden,
        "hidden_labelled": hidden & labelled,
        "obstacles": window.obstacles,
        "obstacles_false": window.obstacles & ~binary_dilation(truth.obstacles, iterations=near),
        "obstacles_labelled": window.obstacles & labelled,
        "obstacles_right": window.obstacles & beside_its_kind,
    }
    return {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
