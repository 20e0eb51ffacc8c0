"""Flat scores as text for people."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

Scores = dict[str, float | str | None]
"""Flat: a scenario's figures are under `name.figure`, and its parameters under `name.seed_N.parameter`."""

_TRACKING = {
    "mota": "MOTA",
    "idf1": "IDF1",
    "recall": "recall",
    "velocity_rmse": "RMSE m/s",
    "id_switches": "switches",
    "pieces": "pieces",
    "ghost_rate": "ghosts",
    "strays": "strays",
    "strays_all_round": "all round",
    "moving_labels": "moving",
    "parked_labels": "parked",
    "alerted": "alerted",
    "false_alerts": "false",
    "lead_time_median": "lead s",
    "lead_time_least": "least s",
    "ttc_error": "TTC error s",
    "held": "held",
    "premature": "premature",
    "collisions": "collisions",
    "passes": "passes",
}
_WIDTH, _NAME_WIDTH = 120, 16


def listed_text(scores: Scores) -> str:
    """For scores that make no table: a paragraph for each group, and then the overall figures a line each."""
    groups = _grouped(scores)
    overall = [f"{key:27} {cell(figure)}" for key, figure in groups.pop("").items()]
    return "\n".join([*_paragraphs(groups), *[""] * bool(groups), *overall])


def parameters_text(scores: Scores) -> str:
    """A paragraph for each group, without the overall figures."""
    return "\n".join(_paragraphs({name: figures for name, figures in _grouped(scores).items() if name}))


def scores_text(scores: Scores, headings: Mapping[str, str] = _TRACKING) -> str:
    """Each run's parameters, and then a row for each scenario with the figures that `headings` names."""
    groups = _grouped(scores)
    overall = groups.pop("")
    rows = {name: figures for name, figures in groups.items() if "." not in name}

    lines = _paragraphs({name: figures for name, figures in groups.items() if name not in rows})
    if "drive" in overall:
        lines.append(f"Real data: {overall['drive']}, {overall['layers']} layers, {overall['frames']} labelled frames")
    else:
        lines += ["", f"Simulated data: {overall['frames']} frames" if "frames" in overall else "Simulated data"]
    widths = {key: max(len(heading), 6) + 2 for key, heading in headings.items() if key in overall}
    lines.append(" " * _NAME_WIDTH + "".join(headings[key].rjust(width) for key, width in widths.items()))
    for name, figures in (rows | {"overall": overall}).items():
        lines.append(
            name.ljust(_NAME_WIDTH) + "".join(cell(figures[key]).rjust(width) for key, width in widths.items())
        )
    return "\n".join(lines)


def cell(figure: float | str | None) -> str:
    return "-" if figure is None else f"{figure:.3f}" if isinstance(figure, float) else str(figure)


def _grouped(scores: Scores) -> dict[str, Scores]:
    groups: dict[str, Scores] = {}
    for key, value in scores.items():
        group, _, name = key.rpartition(".")
        groups.setdefault(group, {})[name] = value
    return groups


def _paragraphs(groups: Mapping[str, Scores]) -> list[str]:
    listed = {name: " ".join(f"{key}={value}" for key, value in figures.items()) for name, figures in groups.items()}
    return [textwrap.fill(f"{name}: {text}", _WIDTH, subsequent_indent="    ") for name, text in listed.items()]
