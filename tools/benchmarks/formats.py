"""Reading each format into arrays, against the reader that a user would pick instead.

GRIDFUSE_BASELINES may name another Python that has the other readers, since ouster-sdk pins older libraries.
"""

import os
import subprocess
from collections import deque

from gridfuse.sources.formats import open_recording

from . import format_baselines
from .format_inputs import WRITERS
from .timing import Case, Cost


def _read(path, pictures):
    recording = open_recording(path)
    sweeps = recording.sweeps([stream.name for stream in recording.streams], with_poses=False)
    if pictures:  # side by side, as in a run
        (camera,) = recording.cameras()
        sweeps = zip(sweeps, (image.pixels() for image in recording.images(camera.name, 10)), strict=True)
    deque(sweeps, 0)


def _in_other_python(reader, path):
    words = [os.environ["GRIDFUSE_BASELINES"], "-m", format_baselines.__name__, reader, path.resolve()]
    done = subprocess.run(words, stdout=subprocess.PIPE, check=True, cwd=format_baselines.ROOT)
    return Cost(*map(float, done.stdout.splitlines()[-1].split()))


def read(scans, name, reader):
    def baseline():
        try:
            format_baselines.job(reader, path)()
        except ModuleNotFoundError:
            if "GRIDFUSE_BASELINES" not in os.environ:
                raise
            return lambda: _in_other_python(reader, path)
        return format_baselines.job(reader, path)

    path = WRITERS[name](scans)
    yield Case(lambda: _read(path, name == "images"), baseline)
