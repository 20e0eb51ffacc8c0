"""Tunes each model of `gridfuse eval semantic-localisation` alike, on streets that the evaluation does not use.

    python tools/tune_localisation.py

One setting at a time takes its best value, twice over. A semantic model gets one tuning for both recognition rates,
since a vehicle does not know how well it recognises. The Dirichlet's own two settings stay at their published values.
"""

import functools
from dataclasses import replace

import numpy as np

from gridfuse.evaluation.changed_street import changed_street
from gridfuse.evaluation.localisation import CONTENDERS, beams_in, errors_of, follow, tuning_name
from gridfuse.localisation.field import Field
from gridfuse.localisation.likelihood import Likelihood, Tuning

SEEDS = range(1000, 1016)
GRID = {
    "unmapped": (0.003, 0.02, 0.1, 0.5, 2.0, 8.0),
    "independent_beams": (15, 30, 60, 150, 360),
    "stays": (0.0, 0.01, 0.03, 0.1, 1.0),
    "sigma": (0.05, 0.07, 0.1),  # from half a cell, the least that `localise` takes
}

street_of = functools.cache(changed_street)
frames_of = functools.cache(lambda seed, accuracy: beams_in(street_of(seed), accuracy))


@functools.lru_cache(2 * len(SEEDS))
def field_of(seed, movable_in_map, sigma):
    world = street_of(seed).map
    return Field(world if movable_in_map else world.without_movable(), sigma)


@functools.cache
def error_of(contender):
    errors = []
    for seed in SEEDS:
        street, field = street_of(seed), field_of(seed, contender.movable_in_map, contender.tuning.sigma)
        likelihood = Likelihood(field.world, contender.model, contender.tuning, field)
        errors.append(errors_of(street, follow(street, likelihood, frames_of(seed, contender.accuracy))).mean())
    return float(np.mean(errors))


def tune(contenders):
    best = Tuning(0.05, independent_beams=60)
    for name, values in 2 * [*GRID.items()]:
        if name != "stays" or contenders[0].model != "geometric":
            trials = [replace(best, **{name: value}) for value in values]
            best = min(trials, key=lambda trial: sum(error_of(replace(one, tuning=trial)) for one in contenders))
    return best, [round(error_of(replace(one, tuning=best)), 4) for one in contenders]


if __name__ == "__main__":
    for group in dict.fromkeys(map(tuning_name, CONTENDERS)):
        print(group, *tune([one for name, one in CONTENDERS.items() if tuning_name(name) == group]), flush=True)
