"""MOTA and IDF1, from motmetrics. They need every object labelled, so only simulated runs have them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from gridfuse_codegen.errors import missing_extra

from .labels import PARKED_SPEED, Comparison, LabelledFrame, Report, comparisons
from .measures import ratio

_COUNTS = ("num_objects", "num_predictions", "num_misses", "num_false_positives", "num_switches", "idtp")


def load_motmetrics() -> ModuleType:
    try:
        import motmetrics
    except ImportError as error:
        raise missing_extra(f"MOTA and IDF1 need motmetrics ({error})", "eval") from None
    library: ModuleType = motmetrics
    return library


def identity_counts(truth: Sequence[LabelledFrame], reports: Sequence[Sequence[Report]]) -> Counter[str]:
    """The counts behind MOTA and IDF1 for one run. Add those of several runs to pool them."""
    motmetrics = load_motmetrics()
    events = motmetrics.MOTAccumulator(auto_id=True)
    for step in comparisons(truth, reports):
        distances = np.array(
            [[label.distance(r) if label.holds(r) else math.nan for r in step.reports] for label in step.moving]
        ).reshape(len(step.moving), len(step.reports))
        paired = set(motmetrics.lap.linear_sum_assignment(distances)[1].tolist())
        kept = [n for n, report in enumerate(step.reports) if n in paired or not _excused(report, step)]
        events.update([label.id for label in step.moving], [step.reports[n].id for n in kept], distances[:, kept])
    counts = motmetrics.metrics.create().compute(events, metrics=list(_COUNTS), return_dataframe=False)
    return Counter({name: int(counts[name]) for name in _COUNTS})


def _excused(report: Report, step: Comparison) -> bool:
    """Whether a report that no scored label claims is neither right nor wrong."""
    unscored = (label for label in step.labels if label.speed > PARKED_SPEED and label not in step.moving)
    return not step.frame.reaches(report) or any(label.holds(report) for label in unscored)


def identity_measures(counts: Counter[str]) -> dict[str, float | None]:
    errors = counts["num_misses"] + counts["num_false_positives"] + counts["num_switches"]
    return {
        "mota": ratio(counts["num_objects"] - errors, counts["num_objects"]),
        "idf1": ratio(2 * counts["idtp"], counts["num_objects"] + counts["num_predictions"]),
        "mota_misses": counts["num_misses"],
        "mota_false_positives": counts["num_false_positives"],
        "mota_switches": counts["num_switches"],
    }
