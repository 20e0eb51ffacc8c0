"""A step of the particle filter against the same step in vectorised numpy, on a simulated street.

Both sides move, weigh, estimate and resample the same number of particles with the same beams. The baseline looks its
log-likelihoods up in a float32 table that scipy's distance transform made beforehand, which is not timed.
"""

from functools import partial

import numpy as np
from scipy import ndimage, special

from gridfuse.evaluation.changed_street import CLASSES, changed_street
from gridfuse.evaluation.localisation import NOISE, beams_in
from gridfuse.localisation.likelihood import Likelihood, Tuning
from gridfuse.localisation.particles import ParticleFilter

from .timing import Case

TUNING, FRAMES = Tuning(0.1), 20


class NumpyFilter:
    def __init__(self, world, semantic):
        self.cell, self.semantic = world.resolution, semantic
        self.corner = complex(world.obstacles.real.min(), world.obstacles.imag.min()) - (10 + 10j) * self.cell
        cells = (world.obstacles - self.corner) / self.cell
        rows, columns = cells.imag.astype(int), cells.real.astype(int)
        self.height, self.width = rows.max() + 10, columns.max() + 10

        def field(chosen):
            empty = np.ones((self.height, self.width), bool)
            empty[rows[chosen], columns[chosen]] = False
            near = np.exp(-0.5 * (ndimage.distance_transform_edt(empty) * self.cell / TUNING.sigma) ** 2)
            return (near * (not empty.all())).ravel().astype(np.float32)

        self.near = field(slice(None))
        self.logs = np.log(self.near + np.float32(TUNING.unmapped))
        if semantic:
            self.extra = 3 * np.stack([field(world.labels == label) for label in range(len(CLASSES))], axis=1)
            self.normaliser = special.gammaln((self.extra + 1).sum(1)) - special.gammaln(self.extra + 1).sum(1)
            self.normaliser -= np.float32(special.gammaln(len(CLASSES)))

    def weigh(self, x, y, yaw, beams):
        ends = np.array([beams.ends.real / self.cell, beams.ends.imag / self.cell, np.ones(len(beams.ends))], "f4")
        cos, sin = np.cos(yaw), np.sin(yaw)
        columns = np.array([cos, -sin, (x - self.corner.real) / self.cell], "f4").T @ ends
        rows = np.array([sin, cos, (y - self.corner.imag) / self.cell], "f4").T @ ends
        at = rows.clip(0, self.height - 1).astype(np.int32) * self.width + columns.clip(0, self.width - 1).astype("i4")
        if not self.semantic:
            return self.logs.take(at).sum(axis=1)
        logs = np.log(np.maximum(beams.probabilities, 1e-4), dtype="f4")
        density = np.exp(self.normaliser.take(at) + np.einsum("pbc,bc->pb", self.extra.take(at, 0), logs))
        return np.log(self.near.take(at) * (0.7 * density + 0.3) + TUNING.unmapped).sum(axis=1)

    def follow(self, street, frames, count):
        random, start = np.random.default_rng(0), street.sightings[0].pose
        x, y, yaw = np.tile(start.array[:, None], count)
        for step, beams in zip(street.steps, frames, strict=False):
            noise, distance = random.standard_normal((3, count)), abs(step.shift)
            shift = step.shift * np.exp(1j * yaw)
            x = x + shift.real + noise[0] * (NOISE.metres + NOISE.metres_per_metre * distance)
            y = y + shift.imag + noise[1] * (NOISE.metres + NOISE.metres_per_metre * distance)
            yaw = yaw + step.yaw + noise[2] * (NOISE.radians + NOISE.radians_per_metre * distance)
            logs = self.weigh(x, y, yaw, beams) * (TUNING.independent_beams / len(beams.ends))
            weights = np.exp(logs - logs.max(), dtype=float)
            weights /= weights.sum()
            place = complex(x @ weights, y @ weights)
            picks = weights.cumsum().searchsorted((np.arange(count) + random.random()) / count).clip(0, count - 1)
            x, y, yaw = x[picks], y[picks], yaw[picks]
        return place


def follow(street, likelihood, frames, count):
    particles = ParticleFilter(street.sightings[0].pose, count, np.random.default_rng(0), NOISE)
    for step, beams in zip(street.steps, frames, strict=False):
        particles.move(step)
        place = particles.observe(likelihood.of(beams)).pose.shift
    return place


def step(count, model):
    street = changed_street(0)
    frames = beams_in(street, 0.8)[:FRAMES]

    def baseline():
        job = partial(NumpyFilter(street.map, model == "dirichlet").follow, street, frames, count)
        assert abs(job() - street.sightings[FRAMES - 1].pose.shift) < 0.5, "the baseline is lost"
        return job

    yield Case(partial(follow, street, Likelihood(street.map, model, TUNING), frames, count), baseline, FRAMES)
