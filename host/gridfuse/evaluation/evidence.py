"""What every evaluation gives: flat scores, and the files that lie behind them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from gridfuse_codegen import __version__
from gridfuse_codegen.rig import Rig

from ..sinks import summary_json
from ..sinks.output_folder import OutputFolder
from .runs import Run

Result = TypeVar("Result")
Figures = Mapping[str, float | None]
Scores = dict[str, float | str | None]
"""Flat: a scenario's figures are under `name.figure`, and its parameters under `name.seed_N.parameter`."""

_RUNS, _FAULTS = "runs.jsonl", "faults.txt"
_FILES = (_RUNS, _FAULTS, summary_json.FILE)


class Evidence:
    """Appends each run's trajectories, truth and faults to the files in a folder, if there is one."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def add(self, name: str, run: Run, faults: Iterable[object]) -> None:
        if self._folder:
            with (self._folder / _RUNS).open("a", encoding="utf-8") as file:
                file.writelines(json.dumps({"run": name, **record}) + "\n" for record in run.records())
            with (self._folder / _FAULTS).open("a", encoding="utf-8") as file:
                file.writelines(f"{name}: {fault}\n" for fault in faults)

    def finish(self, scores: Scores, rig: Rig) -> Scores:
        if self._folder:
            write_scores(self._folder, scores, _FILES, rig)
        return scores


def write_scores(folder: Path, scores: Scores, files: Sequence[str], rig: Rig | None = None) -> None:
    """The summary that marks `files` as an evaluation's."""
    summary = {"gridfuse": __version__, "scores": scores, "files": files, **({"rig": rig.to_dict()} if rig else {})}
    (folder / summary_json.FILE).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


@contextmanager
def evidence_in(out: Path | None, overwrite: bool = False) -> Iterator[Evidence]:
    """The files appear in `out` only if the evaluation finishes."""
    if out is None:
        yield Evidence()
        return
    with OutputFolder(out, _FILES, overwrite).draft(keep=lambda: False) as draft:
        yield Evidence(draft)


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
