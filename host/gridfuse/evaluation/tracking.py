"""The whole of `gridfuse eval tracking`: run the tracker, score it, and keep what lies behind the scores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .evidence import Scores
from .identity import identity_counts, identity_measures, load_motmetrics
from .kitti import LabelledDrive
from .measures import Score, score
from .runs import track
from .tracked_evidence import keep_run, simulated_scores


def evaluate_drive(drive: LabelledDrive, threads: int = 1, folder: Path | None = None) -> Scores:
    name = drive.folder.resolve().name
    run = track(drive.rig, drive, threads)
    result = score(run.truth, run.reports)
    keep_run(folder, name, run, result.faults)
    about: Scores = {"data": "real", "drive": name, "layers": drive.rig.sensors[0].layers}
    return {**about, **result.measures()}


def evaluate_scenarios(
    rig: Rig, names: Sequence[str] = (), seeds: Sequence[int] = (0,), threads: int = 1, folder: Path | None = None
) -> Scores:
    """No names means every scenario. Figures pool the counts of all their runs."""
    from ..sim.scenarios import SCRIPTS, make_scenario, scenario_name
    from .simulated import labelled_frames

    if isinstance(names, str) or isinstance(seeds, int):
        raise GridfuseError(f"the names and the seeds are lists, such as [{next(iter(SCRIPTS))!r}] and range(5)")
    names = list(dict.fromkeys(map(scenario_name, names))) or list(SCRIPTS)
    load_motmetrics()  # before the work, not after it
    results: dict[str, list[tuple[Score, Counter[str]]]] = {name: [] for name in names}
    parameters = {}
    for name in names:
        for seed in seeds:
            scenario, run_name = make_scenario(name, seed), f"{name}.seed_{seed}"
            run = track(rig, labelled_frames(scenario.simulation(rig)), threads)
            result = score(run.truth, run.reports)
            results[name].append((result, identity_counts(run.truth, run.reports)))
            keep_run(folder, run_name, run, result.faults)
            parameters[run_name] = scenario.parameters
    return simulated_scores(rig, seeds, results, _pooled, parameters)


def _pooled(results: Sequence[tuple[Score, Counter[str]]]) -> dict[str, float | None]:
    counts: Counter[str] = sum((counts for _, counts in results), Counter())
    return identity_measures(counts) | Score.pooled(result for result, _ in results).measures(all_round=True)
