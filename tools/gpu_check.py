"""Compares the CUDA back end with the processor on this machine's GPU: the bytes of every result, and the times.

With --out it only writes a folder in which `make` does the same, for a machine that has no more than a C compiler and
NVIDIA's driver. The frames are simulated; where GRIDFUSE_DATA is set, a real drive is added. THREADS and
ROUNDS in the environment set the processor's threads and how often the frames are replayed for timing.
"""

import argparse
import itertools
import math
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from edge.tests.builds import READINGS, replay_input
from gridfuse import Rig
from gridfuse.links.local import LocalLink
from gridfuse.session import Session
from gridfuse.sim import Body, Drive, Ground, Simulation, Still, World, line, models
from gridfuse.sources import open_source
from gridfuse_codegen import compiler, library, sources
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan

DRIVE = "lidar/kitti-raw-0005/2011_09_26/2011_09_26_drive_0005_sync"
VERDICT = "The bytes are the same. The target for the large case on a data-centre GPU is 1.5 ms a frame."
MAKEFILE = """\
THREADS ?= $(shell nproc)
ROUNDS ?= 10
CFLAGS ?= -O3 -march=native
CASES = {cases}

check: compare
\t@echo "{verdict}"

compare: $(CASES:=/gpu_check)
\t@for case in $(CASES); do echo $$case; $$case/gpu_check $(THREADS) $(ROUNDS) < $$case/frames || exit 1; done

%/gpu_check: %/gpu_check.c
\t@$(CC) $(CFLAGS) {flags} $*/*.c {libraries} -o $@

.PHONY: check compare
"""


def _rig(size, resolution, *sensors, **tracker):
    return Rig.from_dict({"grid": {"resolution": resolution, "size": size}, "sensor": sensors, "tracker": tracker})


def _sensor(name, layers, beams, position=(0, 0, 1.73), **keys):
    return {"name": name, "position": position, "layers": layers, "beams": beams, "range": (0.5, 80), **keys}


def _encoded(rig, frames, count):
    session = Session(rig)
    return [session.encode(frame)[0] for frame in itertools.islice(frames, count)]


def mixed(count=20):
    """Clouds, scans and prepared clouds on a slope, with a cyclist that crosses and a wall ahead."""
    rig = _rig(
        (250, 170),
        0.2,
        _sensor("roof", 16, 700, spin="cw", mask=[(-1, 2, -1, 1)]),
        _sensor("bumper", 1, 540, (2, 0.3, 0.4), fov_deg=(-135, 135)),
        _sensor("rear", 8, 300, (-1, 0, 1.2), rpy_deg=(2, 6, 170), fov_deg=(-70, 70), confidence=0.8),
    )
    bodies = [
        Body(models.wall(length=40, height=1.2), Still(10, -7)),
        Body(models.wall(length=6, height=1.5), Still(17, 0, math.pi / 2)),
        Body(models.wall(length=3, height=0.5), Still(9, 6)),
        Body(models.cyclist(), line(x=12, y=-5, yaw=math.pi / 2, speed=4)),
    ]
    ground = Ground(profile=((-50, 0), (5, 0), (60, 5)), unevenness=0.03)
    drive = Drive(World(bodies, ground), line(0, 0, 0, speed=4), duration=count / 10, pitching=0.04, heading=0.6)
    frames = _encoded(rig, Simulation(rig, drive, seed=3).frames(), count)
    with closing(LocalLink(rig, tracking=False)) as link:
        return rig, [link.prepare(frame) if n % 3 == 2 else frame for n, frame in enumerate(frames)]


def large(count=30):
    """Traffic that is dense enough to use all of two million particles."""
    rig = _rig((1200, 1200), 0.1, _sensor("roof", 64, 2048, (0, 0, 2.6)), particles=1 << 21)
    bodies = [
        Body(models.car(), line(x + 3.7 * lane, 3.5 * lane, 0 if lane < 0 else math.pi, 12 + abs(lane)))
        for lane in (-3, -2, -1, 1, 2, 3)
        for x in range(-80, 110, 14)
    ]
    drive = Drive(World(bodies, Ground()), line(0, 0, 0, speed=8), duration=count / 10, heading=0.3)
    return rig, _encoded(rig, Simulation(rig, drive, seed=1).frames(), count)


def kitti(count=None):
    rig, drive = _rig((512, 512), 0.1, _sensor("roof", 16, 2200)), Path(os.environ["GRIDFUSE_DATA"], DRIVE)
    return rig, _encoded(rig, open_source(drive, rig, drive / "poses_estimated.txt").frames(), count)


def plan_for(rig):
    return make_plan(rig, load_board("host")).with_cuda(True)


def write_case(folder, rig, frames):
    folder.mkdir(parents=True, exist_ok=True)
    tools = {path.name: path.read_text(encoding="utf-8") for path in (Path(__file__).with_suffix(".c"), READINGS)}
    for name, text in (sources.library_files(plan_for(rig), library.self_test_digest(plan_for(rig))) | tools).items():
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "frames").write_bytes(replay_input(frames))


def write_folder(out, cases):
    for name, (rig, frames) in cases.items():
        write_case(out / name, rig, frames)
    flags, libraries = shlex.join(compiler.REQUIRED_FLAGS), shlex.join(compiler.LINUX_LIBRARIES)
    (out / "Makefile").write_text(
        MAKEFILE.format(cases=" ".join(cases), flags=flags, libraries=libraries, verdict=VERDICT)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a new folder")
    arguments = parser.parse_args()
    if arguments.out and arguments.out.exists():
        sys.exit(f"{arguments.out}: exists already; --out needs a new folder")
    cases = (mixed, *[kitti] * bool(os.environ.get("GRIDFUSE_DATA")), large)
    if arguments.out:
        write_folder(arguments.out, {case.__name__: case() for case in cases})
        print(f"Copy {arguments.out} to the machine with the GPU, and run make in it.")
        return
    for case in cases:  # one at a time, so that a machine with no GPU hears so early
        with tempfile.TemporaryDirectory() as folder:
            write_folder(Path(folder), {case.__name__: case()})
            setting = f"CC={shlex.join(compiler.command())}"
            if subprocess.run(["make", "--silent", "-C", folder, setting, "compare"]).returncode:
                sys.exit("gpu-check FAILED")
    print(VERDICT)


if __name__ == "__main__":
    main()
