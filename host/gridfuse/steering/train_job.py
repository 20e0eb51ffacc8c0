"""`gridfuse steer train`: recordings or a simulated road in, a network and its card out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast, get_args

import numpy as np

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.steering_network import Source, SteeringNetwork

from ..training.card import data_terms, drafted, verbatim, write_card
from . import offline
from .agreement import correlation
from .feeds import SIMULATOR, Inputs
from .follower import Follower
from .learner import Teaching
from .lessons import Lesson, Lessons, Progress, full_lock_of, teaching_feeds

_USE = "For model cars and simulation. It answers a curvature and a confidence, and is no safety function."


@dataclass(frozen=True)
class Recipe:
    retina: str | None = None
    """One of `Source`. None is the camera, or what suits a simulated road."""
    hidden: int = 4
    ahead: float | None = None
    """How far the retina reaches, in metres."""
    hold_out: float = 0.2
    """The share at the end of each recording that is scored and not learnt."""

    def __post_init__(self) -> None:
        if self.retina not in (None, *get_args(Source)):
            raise GridfuseError(f"a retina is made from one of {', '.join(get_args(Source))}, not {self.retina!r}")
        if not 0 <= self.hold_out < 1:
            raise GridfuseError(f"the share to hold out is from 0 to below 1, not {self.hold_out}")


class Trained(NamedTuple):
    network: SteeringNetwork
    data: str
    report: str
    notes: list[str]


def train(
    names: Sequence[str | Path],
    out: str | Path,
    recipe: Recipe | None = None,
    inputs: Inputs | None = None,
    overwrite: bool = False,
    progress: Progress = None,
) -> Trained:
    """Writes the network to `out`, and its card beside it."""
    given, recipe, inputs = list(map(str, names)), recipe or Recipe(), inputs or Inputs()
    simulated = [name for name in given if name.lower().startswith(SIMULATOR)]
    if not given or (simulated and len(given) > 1):
        raise GridfuseError("give recordings, or one simulated road; a run chooses among a network for each road")
    if inputs.seconds and not simulated:
        raise GridfuseError("--seconds is for a simulated road")
    if inputs.rig and simulated:
        raise GridfuseError("the simulator has sensors of its own; leave out --rig")
    with drafted(Path(out), overwrite, ".json") as draft:
        if simulated:
            trained = _from_simulator(given[0][len(SIMULATOR) :].lower(), recipe, inputs)
        else:
            trained = _from_recordings(given, recipe, inputs, progress)
        draft.write_bytes(trained.network.to_bytes())
        sections = {"Network": _described(trained.network, inputs.seed), "Data and terms": trained.data}
        sections |= {"Scores": verbatim(trained.report)}
        sections |= {"Notes": verbatim("\n".join(trained.notes))} if trained.notes else {}
        write_card(draft, "Steering network", sections | {"Use": _USE})
    return trained


def _described(network: SteeringNetwork, seed: int) -> str:
    return (
        f"ALVINN with a 30 × 32 {network.retina.source} retina, {network.hidden} hidden units and 30 outputs; seed "
        f"{seed}. Full lock is {network.full_lock:.3g} 1/m, and its usual confidence {network.usual_confidence:.2f}."
    )


def _from_simulator(road: str, recipe: Recipe, inputs: Inputs) -> Trained:
    from .road_lessons import TEACHING_S
    from .simulated_teaching import taught_on, tried_on

    network = taught_on(road, recipe.retina, recipe.hidden, recipe.ahead, inputs)
    data = f"Learnt from {inputs.seconds or TEACHING_S:g} s of simulated driving on sim:{road}."
    return Trained(network, data, f"{data}\n{tried_on(road, network, inputs.seed)}", [])


def _from_recordings(names: list[str], recipe: Recipe, inputs: Inputs, progress: Progress) -> Trained:
    feeds, layout = teaching_feeds(names, cast(Source, recipe.retina or "camera"), recipe.ahead, inputs)
    with closing(Lessons()) as lessons:
        read = [lessons.read(feed, layout, progress) for feed in feeds]
        ends = [round(len(each) * (1 - recipe.hold_out)) for each in read]
        taught = [lesson for each, end in zip(read, ends, strict=True) for lesson in each[:end]]
        teaching, full_lock = Teaching(recipe.hidden, seed=inputs.seed), full_lock_of(feeds, taught, inputs)
        network = offline.train(lambda: lessons.frames(taught), layout, full_lock, teaching)
        lines = [f"Learnt from {len(taught)} recorded frames."]
        for feed, each, end in zip(feeds, read, ends, strict=True):
            lines += [f"{feed.name}: {_scored(network, lessons, each[end:])}"] if each[end:] else []
    data = data_terms(f"{feed.name}: {feed.format}, {end} frames" for feed, end in zip(feeds, ends, strict=True))
    return Trained(network, data, "\n".join(lines), [note for feed in feeds for note in feed.notes])


def _scored(network: SteeringNetwork, lessons: Lessons, held_out: list[Lesson]) -> str:
    follower, frames = Follower(network), zip(lessons.frames(held_out), held_out, strict=True)
    answers = np.array([follower.steer(image, lesson.time) for (image, _), lesson in frames])
    driver = np.array([lesson.curvature for lesson in held_out])
    agreement, error = correlation(answers[:, 0], driver), np.abs(answers[:, 0] - driver).mean() / network.full_lock
    return (
        f"on its last {len(held_out)} frames, held out: correlation with the driver "
        f"{'unknown' if agreement is None else f'{agreement:.2f}'}, mean error {error:.0%} of full lock, "
        f"mean confidence {answers[:, 1].mean():.2f}"
    )
