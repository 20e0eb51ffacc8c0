"""The whole of `gridfuse eval risk`: run each encounter, score its alerts, and keep what lies behind the scores."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from gridfuse_codegen.rig import Rig

from ..sim.encounters import ENCOUNTERS
from ..sim.scenarios import Encounter, make_encounter, scenario_name
from .alerts import Outcome, judge_collision, judge_pass, measures
from .evidence import Scores
from .labels import MIN_RETURNS
from .runs import Run, track
from .simulated import labelled_frames
from .tracked_evidence import keep_run, simulated_scores


def evaluate_risk(
    rig: Rig, names: Sequence[str] = (), seeds: Sequence[int] = (0,), threads: int = 1, folder: Path | None = None
) -> Scores:
    """No names means every scenario. Each seed gives each scenario a collision and its passes."""
    names = list(dict.fromkeys(scenario_name(name, ENCOUNTERS) for name in names)) or list(ENCOUNTERS)
    outcomes: dict[str, list[Outcome]] = {name: [] for name in names}
    parameters = {}
    for name in names:
        for seed in seeds:
            for passing in (None, *ENCOUNTERS[name][1]):
                encounter = make_encounter(name, rig.footprint, seed, passing)
                run_name = f"{name}.seed_{seed}.{passing or 'collision'}"
                run = track(rig, labelled_frames(encounter.simulation(rig)), threads)
                in_view = times_in_view(run, encounter.body_id, rig)
                outcome = _judge(encounter, run, in_view)
                outcomes[name].append(outcome)
                keep_run(folder, run_name, run, [outcome.fault] if outcome.fault else [])
                parameters[run_name] = encounter.parameters | {
                    "body_id": encounter.body_id,
                    "clearance": round(encounter.clearance, 2),
                    "time": round(encounter.time, 3),
                    "first_in_view": round(in_view[0], 3) if in_view else None,
                }
    return simulated_scores(rig, seeds, outcomes, measures, parameters)


def times_in_view(run: Run, body_id: int, rig: Rig) -> list[float]:
    """Of the frames in which the body is seen and its centre is on the grid."""
    times = []
    half_x, half_y = (side * rig.grid.resolution / 2 for side in rig.grid.size)
    for time, frame in zip(run.times, run.truth, strict=True):
        body = next(label for label in frame.labels or () if label.id == body_id)
        if body.returns >= MIN_RETURNS and abs(body.x - frame.x) <= half_x and abs(body.y - frame.y) <= half_y:
            times.append(time)
    return times


def _judge(encounter: Encounter, run: Run, in_view: Sequence[float]) -> Outcome:
    if encounter.passing:
        return judge_pass(run.times, run.risks, encounter.time)
    return judge_collision(run.times, run.risks, encounter.time, in_view)
