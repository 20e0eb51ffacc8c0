"""`gridfuse eval manoeuvres`: the tactical pilot in seeded trials, all simulated."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...sim.scenarios import scenario_name
from ..evidence import Scores, append_records
from .equipment import TEACHING_S, taught_networks
from .picture import draw_runs
from .runs import RESULTS, Run, run_trial
from .scenarios import SCENARIOS, make_trial

_RUNS, _PICTURE = FILES = ("runs.jsonl", "manoeuvres.png")
_DRAWN = 4  # of each scenario


def evaluate_manoeuvres(seeds: Sequence[int], names: Sequence[str] = (), folder: Path | None = None) -> Scores:
    """No names means every scenario. Each seed gives each one a trial."""
    names = list(dict.fromkeys(scenario_name(name, SCENARIOS) for name in names)) or list(SCENARIOS)
    scores: Scores = {"data": "simulated", "seed": seeds[0], "seeds": len(seeds), "collisions": 0, "departures": 0}
    scores |= {"networks": len(taught_networks()), "teaching_s": TEACHING_S}
    trials: Scores = {}
    drawn: list[list[tuple[str, Run]]] = []
    everything: Counter[str] = Counter()
    for name in names:
        counts: Counter[str] = Counter()
        least_clearance, shown = math.inf, list[tuple[str, Run]]()
        for seed in seeds:
            label, run = f"{name}.seed_{seed}", run_trial(make_trial(name, seed))
            counts[run.result] += 1
            counts["aborts"] += any(intent.state == "aborting" for intent in run.intents)
            least_clearance = min(least_clearance, run.outcome.least_clearance)
            seconds = round(run.outcome.steps[-1].time, 2)
            ending: Scores = {"result": run.result, "reason": run.intents[-1].reason, "seconds": seconds}
            ending["metres"] = round(1000 * run.outcome.km, 1)
            trials |= {f"{label}.{key}": value for key, value in {**run.trial.parameters, **ending}.items()}
            shown = sorted([*shown, (label, run)], key=lambda each: each[1].result == _right_result(name))[:_DRAWN]
            if folder:
                append_records(folder / _RUNS, ({"run": label, **record} for record in run.records()))
        scores |= {f"{name}.trials": len(seeds)} | {
            f"{name}.{result}": counts[result] for result in (*RESULTS, "aborts")
        }
        scores[f"{name}.least_clearance"] = round(least_clearance, 2) if least_clearance < math.inf else None
        everything += counts
        drawn.append(shown)
    if folder:
        draw_runs(drawn).save(folder / _PICTURE)
    return scores | {"collisions": everything["collided"], "departures": everything["off_road"]} | trials


def manoeuvres_text(scores: Scores) -> str:
    names = [name for name in SCENARIOS if f"{name}.trials" in scores]
    lines = [f"Simulated data: {scores['seeds']} seeds from {scores['seed']}", " " * 12]
    lines[1] += "".join(f"{result:>12}" for result in RESULTS)
    lines += [f"{name:12}" + "".join(f"{scores[f'{name}.{result}']:>12}" for result in RESULTS) for name in names]
    for key, result in scores.items():
        trial = key.removesuffix(".result")
        if trial != key and result != _right_result(key.partition(".")[0]):
            lines.append(f"{trial}: {result}: {scores[f'{trial}.reason']}")
    return "\n".join(lines)


def _right_result(name: str) -> str:
    return "stopped" if name == "blocked" else "succeeded"
