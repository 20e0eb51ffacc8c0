"""Frames through each link and back, with the link open and the frames in memory."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from gridfuse.links import open_link
from gridfuse.session import scenes

from . import inputs
from .timing import Case, real_time


def _exchanging(rig, link, frames):
    def job():
        assert all(scene is not None for scene in scenes(rig, link, frames)), "a frame was lost"

    return job


def on_host(count, name):
    frames = inputs.to_and_fro(inputs.frames(), count)
    frames = [replace(frame, time=number / inputs.RATE_HZ) for number, frame in enumerate(frames)]
    with closing(open_link(name, inputs.rig())) as link:
        yield Case(_exchanging(inputs.rig(), link, frames), real_time(count / inputs.RATE_HZ))


def on_board(count, *target):
    """Most of this time is the emulator's."""
    import pytest

    from hil_tests.devices import Bench, Target
    from hil_tests.scenes import planar_rig, room_frames

    target, rig = Target(*target), planar_rig(target[0])
    with closing(Bench(Path(), [], None)) as bench:
        try:
            bench.load(target, rig)
        except pytest.skip.Exception as missing:
            raise NotImplementedError(missing.msg) from None
        with closing(bench.connect(target, rig)) as link:
            yield Case(_exchanging(rig, link, list(room_frames(count))))
