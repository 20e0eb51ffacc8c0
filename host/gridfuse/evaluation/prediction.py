"""Scores predictions on recorded traffic: 3 s ahead from 1 s of history, for vehicles that move 2 m in those 4 s."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..lanes.prediction.picture import draw_forecast
from ..lanes.prediction.predictor import Forecast, Predictor
from ..lanes.prediction.recordings import Moment, Recording
from ..lanes.prediction.roads import Roads
from ..lanes.prediction.traffic import TIMES, Traffic
from ..lanes.prediction.truth import driven, roughened
from .evidence import Scores, append_records
from .table import cell

SAMPLES, PICTURE = FILES = ("samples.jsonl", "predictions.png")
LEAST_TRAVEL = 2.0
_LINES = {
    "fde_3s": "error after 3 s, most likely trajectory (m)",
    "constant_velocity_fde_3s": "    at the last step's velocity (m)",
    "mean_velocity_fde_3s": "    at the last second's velocity (m)",
    "best_of_three_fde_3s": "    best of the three likeliest (m)",
    "ade_3s": "mean error over the 3 s (m)",
    "on_lane": "share that is on a lane",
    "lane_choice_accuracy": "lane choice is right",
    "keep_lane_accuracy": "    always keeping the lane",
}


def evaluate(
    recordings: Iterable[Recording], predictor: Predictor, noise: float = 0.0, folder: Path | None = None
) -> Scores:
    """With `noise`, histories are roughened by that many metres, and a third are cut short."""
    random, count = np.random.default_rng(0), 0
    by_source: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for recording in recordings:
        roads, count = Roads(recording.lane_map), count + 1
        for moment in recording.moments():
            traffic = roughened(moment.traffic, noise, 1 / 3, random) if noise else moment.traffic
            forecast = predictor.predict(roads, traffic)
            scored = moment.whole & (np.abs(moment.future[:, -1] - moment.traffic.history[:, 0]) >= LEAST_TRAVEL)
            figures = {name: values[scored] for name, values in _figures(moment, traffic, forecast).items()}
            by_source[recording.source].append(figures)
            if folder:
                ids = np.array(moment.ids)[scored].tolist()
                append_records(folder / SAMPLES, _records(recording, moment, ids, figures))
                if scored.any() and not (folder / PICTURE).exists():
                    draw_forecast(recording.lane_map, traffic, forecast, moment.future).save(folder / PICTURE)
    scores: Scores = {"data": "real", "added_noise": noise, "scenarios": count}
    scores |= _pooled([figures for moments in by_source.values() for figures in moments])
    for source, moments in by_source.items():
        scores |= {f"{source}.{name}": figure for name, figure in _pooled(moments).items()}
    return scores


def scores_text(scores: Scores) -> str:
    sources = [key.removesuffix(".samples") for key in scores if key.endswith(".samples")]
    names = {"samples": "samples", **_LINES, "fde_ratio": "error over that at the last step's velocity"}
    noise = f", with {scores['added_noise']} m of noise added" if scores["added_noise"] else ""
    lines = [f"Real data: {scores['scenarios']} scenario(s){noise}", " " * 46 + "".join(f"{at:>12}" for at in sources)]
    lines += [
        f"{text:46}" + "".join(cell(scores[f"{at}.{key}"]).rjust(12) for at in sources) for key, text in names.items()
    ]
    if "argoverse2" in sources:
        lines.append("Argoverse 2 shows cities that the default model has not seen.")
    return "\n".join(lines)


def _figures(moment: Moment, traffic: Traffic, forecast: Forecast) -> dict[str, Any]:
    """For each road user. Lane choices are NaN off the lanes."""
    rows, starts = forecast.ranked()
    best, end = rows[starts], moment.future[:, -1]
    errors = np.abs(forecast.paths - moment.future[forecast.owner])
    last = np.append(starts[1:], len(rows)) - 1
    three = rows[np.minimum(starts[:, None] + np.arange(3), last[:, None])]
    chosen, kept = np.full((2, len(starts)), np.nan)
    if sequences := forecast.sequences:
        right, vehicles = driven(sequences, moment.future)[1], sequences.owner[sequences.starts]
        chosen[vehicles], kept[vehicles] = right[best[vehicles]], right[sequences.starts]
    return {
        "fde_3s": errors[best, -1],
        "constant_velocity_fde_3s": np.abs(traffic.place + traffic.mean_velocity(1) * TIMES[-1] - end),
        "mean_velocity_fde_3s": np.abs(traffic.place + traffic.mean_velocity(10) * TIMES[-1] - end),
        "best_of_three_fde_3s": errors[three, -1].min(axis=1),
        "ade_3s": errors[best].mean(axis=1),
        "on_lane": np.isfinite(chosen).astype(float),
        "lane_choice_accuracy": chosen,
        "keep_lane_accuracy": kept,
    }


def _pooled(moments: Sequence[dict[str, Any]]) -> Scores:
    means: dict[str, float | None] = {}
    for name in _LINES:
        values = np.concatenate([figures[name] for figures in moments] or [[]])
        means[name] = round(float(np.nanmean(values)), 4) if np.isfinite(values).any() else None
    ours, theirs = means["fde_3s"], means["constant_velocity_fde_3s"]
    ratio = round(ours / theirs, 4) if ours is not None and theirs else None
    return {"samples": sum(len(figures["fde_3s"]) for figures in moments), **means, "fde_ratio": ratio}


def _records(recording: Recording, moment: Moment, ids: list[str], figures: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for track, *values in zip(ids, *(values.round(3).tolist() for values in figures.values()), strict=True):
        sample = {name: None if np.isnan(value) else value for name, value in zip(figures, values, strict=True)}
        yield {"scenario": recording.name, "t": round(moment.time, 1), "track": track} | sample
