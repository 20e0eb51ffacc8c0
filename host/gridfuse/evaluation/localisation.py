"""The whole of `gridfuse eval semantic-localisation`: the three models on the same streets, with the same odometry."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..localisation.field import Field
from ..localisation.kernels import Floats
from ..localisation.likelihood import MODELS, Beams, Likelihood, Tuning
from ..localisation.particles import MotionNoise, ParticleFilter
from ..localisation.pictures import surfaces
from ..sources.motion.outline import Placement
from . import changed_street as scenario
from .changed_street import ChangedStreet, changed_street
from .evidence import Scores, append_records
from .table import parameters_text

PARTICLES = 500
NOISE = MotionNoise(0.002, 0.025, 0.002, 0.05, 0.001)
"""Just above the odometry's own."""
START_ERROR = (0.2, math.radians(1))
"""Standard deviations of the first pose that the filters are told."""
ASTRAY = 0.5
"""Metres of error from which a frame counts as astray."""
_RUNS, _SURFACES = FILES = ("runs.jsonl", "likelihoods.png")


@dataclass(frozen=True)
class Contender:
    model: str
    tuning: Tuning
    accuracy: float | None = None
    movable_in_map: bool = True

    def likelihood(self, street: ChangedStreet) -> Likelihood:
        field = _field_of(street, self.movable_in_map, self.tuning.sigma)
        return Likelihood(field.world, self.model, self.tuning, field)


@functools.lru_cache(2)
def _field_of(street: ChangedStreet, movable_in_map: bool, sigma: float) -> Field:
    return Field(street.map if movable_in_map else street.map.without_movable(), sigma)


# Each model's best on the grid of tools/tune_localisation.py, which uses seeds from 1000.
_GEOMETRIC = Tuning(0.05, unmapped=8.0, independent_beams=360)
_WITHOUT_MOVABLE = Tuning(0.05, unmapped=0.02, independent_beams=60)
_NAIVE = Tuning(0.05, unmapped=0.1, independent_beams=150, stays=0.0)
_DIRICHLET = Tuning(0.05, unmapped=0.5, independent_beams=150, stays=0.03, trust=0.03)
CONTENDERS = {
    "geometric_error": Contender("geometric", _GEOMETRIC),
    "geometric_error_without_cars": Contender("geometric", _WITHOUT_MOVABLE, movable_in_map=False),
    "naive_error_at_80": Contender("naive", _NAIVE, 0.8),
    "naive_error_at_20": Contender("naive", _NAIVE, 0.2),
    "dirichlet_error_at_80": Contender("dirichlet", _DIRICHLET, 0.8),
    "dirichlet_error_at_20": Contender("dirichlet", _DIRICHLET, 0.2),
}


def tuning_name(contender: str) -> str:
    return contender.replace("_error", "").partition("_at_")[0]


def beams_in(street: ChangedStreet, accuracy: float | None) -> list[Beams]:
    answers = [None] * len(street.sightings) if accuracy is None else street.recognised(accuracy)
    pairs = zip(street.sightings, answers, strict=True)
    return [Beams(sighting.ends, np.ones(len(sighting.ends), bool), answer) for sighting, answer in pairs]


def follow(street: ChangedStreet, likelihood: Likelihood, frames: Sequence[Beams]) -> list[Placement]:
    """The filter alone: nothing searches when it is lost, and every frame counts."""
    random = np.random.default_rng([street.seed, 3])
    (metres, radians), (x, y, turn) = START_ERROR, random.standard_normal(3)
    start = street.sightings[0].pose.then(Placement(metres * complex(x, y), radians * turn))
    particles = ParticleFilter(start, PARTICLES, random, NOISE)
    poses = [particles.settle(likelihood.of(frames[0]), metres, radians).pose]
    for step, beams in zip(street.steps[1:], frames[1:], strict=True):
        particles.move(step)
        poses.append(particles.observe(likelihood.of(beams)).pose)
    return poses


def errors_of(street: ChangedStreet, poses: Sequence[Placement]) -> Floats:
    return np.abs([pose.shift - sighting.pose.shift for pose, sighting in zip(poses, street.sightings, strict=True)])


def evaluate_localisation(seeds: Sequence[int], folder: Path | None = None) -> Scores:
    """`folder` gets every run's trajectory and truth, and the first street's likelihoods."""
    errors: dict[str, list[Floats]] = {name: [] for name in CONTENDERS}
    right: dict[float, list[float]] = {0.8: [], 0.2: []}
    by_seed: Scores = {}
    for seed in seeds:
        street = changed_street(seed)
        frames = {accuracy: beams_in(street, accuracy) for accuracy in (None, *right)}
        for accuracy, shares in right.items():
            answers = np.concatenate([np.asarray(beams.probabilities).argmax(axis=1) for beams in frames[accuracy]])
            shares.append(np.mean(answers == np.concatenate([sighting.labels for sighting in street.sightings])))
        figures = dict(street.parameters)
        figures["movable_beams"] = np.mean([np.isin(seen.labels, scenario.MOVABLE).mean() for seen in street.sightings])
        for name, contender in CONTENDERS.items():
            poses = follow(street, contender.likelihood(street), frames[contender.accuracy])
            errors[name].append(errors_of(street, poses))
            figures[name] = errors[name][-1].mean()
            if folder:
                append_records(folder / _RUNS, _records(name, street, poses))
        by_seed |= {f"seed_{seed}.{name}": round(float(figure), 4) for name, figure in figures.items()}
        if folder and seed == seeds[0]:
            middle = len(street.sightings) // 2
            rows = [
                (f"Seed {seed}, {share:.0%} recognition, around the truth (+).", frames[share][middle])
                for share in right
            ]
            models = [
                Likelihood(street.map, *pair) for pair in zip(MODELS, (_GEOMETRIC, _NAIVE, _DIRICHLET), strict=True)
            ]
            surfaces(rows, models, street.sightings[middle].pose).save(folder / _SURFACES)

    pooled = {name: np.concatenate(runs) for name, runs in errors.items()}
    scores: Scores = {name: round(float(frames.mean()), 4) for name, frames in pooled.items()}
    scores |= {
        name.replace("error", "astray"): round(float(np.mean(frames > ASTRAY)), 4) for name, frames in pooled.items()
    }
    scores |= {f"recognised_at_{share * 100:.0f}": round(float(np.mean(shares)), 3) for share, shares in right.items()}
    return scores | {"data": "simulated", "seed": seeds[0], "seeds": len(seeds), **_parameters(), **by_seed}


def _parameters() -> Scores:
    sensor = scenario.RIG.sensors[0]
    groups: dict[str, dict[str, float]] = {
        "scenario": {
            "seconds": scenario.SECONDS,
            "beams": sensor.beams,
            "survey_beams": scenario.SURVEY_RIG.sensors[0].beams,
            "range": sensor.range[1],
            "height": sensor.position[2],
            "resolution": scenario.RESOLUTION,
            "odometry_noise": scenario.ODOMETRY_NOISE,
            "gyro_noise": scenario.GYRO_NOISE,
            "start_error": START_ERROR[0],
            "mistake_metres": scenario.PATCH_METRES,
            "mistake_seconds": scenario.PATCH_SECONDS,
        },
        "filter": {"particles": PARTICLES, **asdict(NOISE)},
    }
    groups |= {tuning_name(name): asdict(one.tuning) for name, one in CONTENDERS.items()}
    return {f"{group}.{name}": value for group, values in groups.items() for name, value in values.items()}


def _records(name: str, street: ChangedStreet, poses: Sequence[Placement]) -> Iterator[dict[str, object]]:
    for pose, sighting in zip(poses, street.sightings, strict=True):
        both = {"estimate": pose.array.round(4).tolist(), "truth": sighting.pose.array.round(4).tolist()}
        yield {"run": name, "seed": street.seed, "t": sighting.time, **both}


def scores_text(scores: Scores) -> str:
    lines = [parameters_text({key: value for key, value in scores.items() if key.partition(".")[2] not in CONTENDERS})]
    lines += ["", f"Simulated data: {scores['seeds']} streets", f"{'':30}{'mean m':>8}{f'over {ASTRAY} m':>12}"]
    lines += [f"{name:30}{scores[name]:8.3f}{scores[name.replace('error', 'astray')]:12.1%}" for name in CONTENDERS]
    return "\n".join(lines)
