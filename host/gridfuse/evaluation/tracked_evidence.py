"""What the evaluations of tracking and of risk share: their files, and the pooling of simulated runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from gridfuse_codegen.rig import Rig

from .evidence import Scores, append_records
from .runs import Run

Result = TypeVar("Result")
Figures = Mapping[str, float | None]

_RUNS, _FAULTS = FILES = ("runs.jsonl", "faults.txt")


def keep_run(folder: Path | None, name: str, run: Run, faults: Iterable[object]) -> None:
    """Appends its trajectories, truth and faults to the files in the folder, if there is one."""
    if folder:
        append_records(folder / _RUNS, ({"run": name, **record} for record in run.records()))
        with (folder / _FAULTS).open("a", encoding="utf-8") as file:
            file.writelines(f"{name}: {fault}\n" for fault in faults)


def simulated_scores(
    rig: Rig,
    seeds: Sequence[int],
    results: Mapping[str, Sequence[Result]],
    pooled: Callable[[Sequence[Result]], Figures],
    parameters: Mapping[str, Figures],
) -> Scores:
    """`results` are by scenario, and `parameters` by run."""
    sweep_motion = any(sensor.spin for sensor in rig.sensors)
    scores: Scores = {"data": "simulated", "seed": seeds[0], "seeds": len(seeds), "sweep_motion": sweep_motion}
    scores.update(pooled([result for runs in results.values() for result in runs]))
    for prefix, figures in ({name: pooled(runs) for name, runs in results.items()} | dict(parameters)).items():
        scores.update({f"{prefix}.{name}": figure for name, figure in figures.items()})
    return scores
