"""`steering_recorded` on each recording that a path holds, read as `steer train` reads it."""

from __future__ import annotations

from contextlib import closing
from functools import partial

from gridfuse_codegen.steering_network import Source

from ..steering.feeds import Inputs
from ..steering.learner import Teaching
from ..steering.lessons import Lessons, full_lock_of, teaching_feeds
from .evidence import Scores
from .steering_recorded import evaluate_recorded


def evaluate_drives(data: str, source: Source, hidden: int, inputs: Inputs, notes: list[str]) -> Scores:
    """Each gets a network of its own. Of several, the overall figures are those of the least correlation."""
    feeds, layout = teaching_feeds([data], source, None, inputs)
    results: dict[str, Scores] = {}
    for number, feed in enumerate(feeds, 1):
        with closing(Lessons()) as lessons:
            read = lessons.read(feed, layout)
            lock, teaching = full_lock_of([feed], read, inputs), Teaching(hidden, seed=inputs.seed)
            name = f"{feed.name}_{number}" if feed.name in results else feed.name
            times = [lesson.time for lesson in read]
            results[name] = evaluate_recorded(partial(lessons.frames, read), times, layout, lock, teaching)
        notes += feed.notes
    least = min(results, key=lambda name: float(results[name]["correlation"] or -1))
    each = {f"{name}.{key}": figure for name, scores in results.items() for key, figure in scores.items()}
    return {"recording": least, **results[least], **(each if len(results) > 1 else {})}
