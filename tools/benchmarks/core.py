"""Fusion, tracking and the pipeline through the Python API, on real scans."""

import itertools
from functools import partial

import numpy as np

import gridfuse

from . import inputs
from .mrpt import Mrpt
from .timing import Case, each, real_time


def _fusing(rig, scans, threads=1):
    return each(gridfuse.Fuser(rig, threads).fuse, [{"roof": points} for points, _ in scans])


def _inserting(scans, half_width, resolution):
    return each(Mrpt(*zip(*scans, strict=True), half_width, resolution).insert, range(len(scans)))


def fuse(layers):
    scans = inputs.scans(layers)
    yield Case(_fusing(inputs.rig(layers), scans), partial(_inserting, scans, 25.6, 0.1), len(scans))


def fuse_points(layers):
    """Above 16 layers, neighbouring scans are laid together."""
    scans, together = inputs.scans(min(layers, 16)), max(layers // 16, 1)
    scans = [(np.vstack([points for points, _ in scans[n : n + together]]), None) for n in range(0, 100, 10)]
    yield Case(_fusing(inputs.rig(layers), scans), calls=len(scans))


def fuse_cells(side):
    scans = inputs.scans(16)
    yield Case(_fusing(inputs.rig(side=side), scans), calls=len(scans))


def fuse_threads(side):
    rig, scans = inputs.rig(64, side), inputs.scans(64) * 10
    yield Case(_fusing(rig, scans, 2), partial(_fusing, rig, scans), len(scans))


def tracking(rig, frames):
    tracker = gridfuse.Tracker(rig)
    clock = itertools.count(0, 1 / inputs.RATE_HZ)  # runs on when the drive starts again
    return each(lambda frame: tracker.step(frame.readings, next(clock), frame.pose), frames)


def track(side, resolution):
    job = tracking(inputs.rig(16, side, resolution), inputs.frames())
    yield Case(job, lambda: _inserting(inputs.scans(16), side / 2 * resolution, resolution), inputs.FRAMES)


def risk(side):
    tracker = gridfuse.Tracker(inputs.rig(side=side))
    each(tracker.step_frame, inputs.frames()[:30])()
    yield Case(partial(tracker.predict, 1.0))


def run(frames):
    job = partial(gridfuse.run, inputs.drive(frames), "out", poses="lidar", classes=False, overwrite=True)
    yield Case(job, real_time(frames / inputs.RATE_HZ))
