"""Tunes each model of `gridfuse eval semantic-localisation` alike, on streets that the evaluation does not use.

    python tools/tune_localisation.py [MODEL...]

One setting at a time takes its best value, twice over. A semantic model gets one tuning for both recognition rates,
since a vehicle does not know how well it recognises.
"""

import functools
import sys
from dataclasses import replace

import numpy as np

from gridfuse.evaluation.changed_street import changed_street
from gridfuse.evaluation.localisation import CONTENDERS, beams_in, errors_of, follow, tuning_name
from gridfuse.localisation.likelihood import Tuning

SEEDS = range(1000, 1016)
GRID = {
    "trust": (0.03, 0.1, 0.3, 0.7),
    "concentration": (1.0, 3.0),
    "unmapped": (0.003, 0.02, 0.1, 0.5, 2.0, 8.0),
    "independent_beams": (15, 30, 60, 150, 360),
    "stays": (0.0, 0.01, 0.03, 0.1, 1.0),
    "sigma": (0.05, 0.07, 0.1),  # from half a cell, the least that `localise` takes
}

UNUSED = {"geometric": ("trust", "concentration", "stays"), "naive": ("trust", "concentration"), "dirichlet": ()}

street_of = functools.cache(changed_street)
frames_of = functools.cache(lambda seed, accuracy: beams_in(street_of(seed), accuracy))


@functools.cache
def error_of(contender):
    errors = []
    for seed in SEEDS:
        street = street_of(seed)
        likelihood = contender.likelihood(street)
        errors.append(errors_of(street, follow(street, likelihood, frames_of(seed, contender.accuracy))).mean())
    return float(np.mean(errors))


def tune(contenders):
    best = Tuning(0.05, independent_beams=60)
    for name, values in 2 * [*GRID.items()]:
        if name not in UNUSED[contenders[0].model]:
            trials = [replace(best, **{name: value}) for value in values]
            best = min(trials, key=lambda trial: sum(error_of(replace(one, tuning=trial)) for one in contenders))
    return best, [round(error_of(replace(one, tuning=best)), 4) for one in contenders]


if __name__ == "__main__":
    for group in sys.argv[1:] or dict.fromkeys(map(tuning_name, CONTENDERS)):
        print(group, *tune([one for name, one in CONTENDERS.items() if tuning_name(name) == group]), flush=True)
