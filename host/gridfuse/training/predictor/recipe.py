"""From recordings to a predictor with its card."""

from pathlib import Path

import torch

from gridfuse_codegen.errors import GridfuseError

from ...evaluation.prediction import evaluate, scores_text
from ...lanes.prediction.features import FORMAT
from ...lanes.prediction.predictor import Predictor
from ...lanes.prediction.recordings import read_recordings
from ..card import verbatim, write_card
from ..export import export
from ..fitting import Progress, seed_everything
from .learning import BATCH, learn
from .lessons import INPUTS, lessons_of

STEPS = 3000
_AXES = dict.fromkeys([*INPUTS, "logit", "along", "across"], "sequences")
_AXES |= {"history": "vehicles", "surroundings": "vehicles"}
_PURPOSE = """From the last second of a vehicle and of the traffic around it, scores each lane sequence that it can
take, and gives the end states of its trajectory over the next 3 s. One GRU reads the history, one the lanes ahead."""
_LIMITS = """It sees neither traffic lights nor indicators, so it is late for the first vehicle to stop at or leave a
light. Each sequence has one pace. Its habits are those of the drivers and roads that it learnt from."""


def train(data: Path, split: str | None, steps: int, seed: int, model: Path, terms: str, progress: Progress) -> str:
    """Returns the scores on the recordings in a folder named val."""
    torch.set_num_threads(1)  # the networks are too small to gain from more
    random, taught, held_out = seed_everything(seed), [], []
    for recording in read_recordings(data):
        if split in (data.name, *recording.folders) if split else {"val", "test"}.isdisjoint(recording.folders):
            taught.append(recording)
        elif "val" in recording.folders:
            held_out.append(recording)
    if not taught:
        raise GridfuseError(f"{data} has no recording " + (f"in a folder named {split!r}" if split else "to train on"))
    lessons = lessons_of(taught, random)
    progress(f"training on {len(lessons):,} samples of {len(taught)} scenarios, validating on {len(held_out)} others")
    network, example = learn(lessons, steps, progress), lessons.batch(torch.arange(min(len(lessons), 8)))
    export(network, {name: example[name] for name in INPUTS}, _AXES, model, {"format": FORMAT})
    scores = scores_text(evaluate(held_out, Predictor(model))) if held_out else "None: no folder val was held out."
    recipe = (
        f"{len(lessons):,} samples from {len(taught)} scenarios and from traffic simulated on their maps. A third are "
    )
    recipe += f"roughened as by a tracker.\n{steps:,} batches of {BATCH}; seed {seed}."
    sections = {"Purpose": _PURPOSE, "Data and terms": terms, "Training": recipe}
    sections |= {"Validation": f"As `gridfuse eval prediction` scores it:\n\n{verbatim(scores)}", "Limits": _LIMITS}
    write_card(model, "Lane-sequence predictor", sections)
    return scores
