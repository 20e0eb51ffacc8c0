"""Flat scores as text for people."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

_HEADINGS = {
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


def listed_text(scores: Mapping[str, float | str | None]) -> str:
    """For scores that make no table: the overall figures a line each, and then a paragraph for each group."""
    groups = _grouped(scores)
    lines = [f"{key:28}{_cell(figure)}" for key, figure in groups.pop("").items()]
    return "\n".join(lines + [line for name, figures in groups.items() for line in _paragraph(name, figures)])


def _grouped(scores: Mapping[str, float | str | None]) -> dict[str, dict[str, float | str | None]]:
    groups: dict[str, dict[str, float | str | None]] = {}
    for key, value in scores.items():
        group, _, name = key.rpartition(".")
        groups.setdefault(group, {})[name] = value
    return groups


def _paragraph(name: str, figures: Mapping[str, float | str | None]) -> list[str]:
    listed = " ".join(f"{key}={value}" for key, value in figures.items())
    return textwrap.wrap(f"{name}: {listed}", _WIDTH, subsequent_indent="    ")


def scores_text(scores: Mapping[str, float | str | None]) -> str:
    groups = _grouped(scores)
    overall = groups.pop("")
    rows = {name: figures for name, figures in groups.items() if "." not in name}

    lines = [line for name in groups if name not in rows for line in _paragraph(name, groups[name])]
    if "drive" in overall:
        lines.append(f"Real data: {overall['drive']}, {overall['layers']} layers, {overall['frames']} labelled frames")
    else:
        lines += ["", f"Simulated data: {overall['frames']} frames" if "frames" in overall else "Simulated data"]
    columns = [key for key in _HEADINGS if key in overall]
    lines.append(" " * _NAME_WIDTH + "".join(f"{_HEADINGS[key]:>{_column_width(key)}}" for key in columns))
    for name, figures in (rows | {"overall": overall}).items():
        lines.append(
            f"{name:{_NAME_WIDTH}}" + "".join(f"{_cell(figures[key]):>{_column_width(key)}}" for key in columns)
        )
    return "\n".join(lines)


def _column_width(key: str) -> int:
    return max(len(_HEADINGS[key]), 6) + 2


def _cell(figure: float | str | None) -> str:
    return "-" if figure is None else f"{figure:.3f}" if isinstance(figure, float) else str(figure)
