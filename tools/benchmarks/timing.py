"""The one way in which the benchmarks take time and memory. It needs Linux."""

import ctypes
import gc
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MOST_ROUNDS, ENOUGH_S, ONCE_IS_ENOUGH_S = 30, 0.4, 2.0
# A child's peak memory starts at its parent's, so a bare Python stands between.
_PARENT = """import os, resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print([wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024])
sys.exit(status)"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float = 0.0


class Case(NamedTuple):
    """A job is a function of no arguments. One that returns a Cost has measured itself."""

    job: Callable
    baseline: Callable[[], Callable] | None = None
    """Makes the other side's job. It is called last, so that its libraries are not in our memory."""
    calls: int = 1
    """How many times either job does what its row names."""


def _once(job):
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak
    wall, cpu = time.perf_counter(), time.process_time()
    result = job()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if isinstance(result, Cost):
        return result
    return Cost(wall, cpu, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024)


def least(*jobs, warm=False):
    """Each job's least cost over some rounds. They take turns, so that a busy machine slows them alike.

    `warm` says that nothing is left to import or compile, so that one round of a long job will do.
    """
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    rounds = [[_once(job) for job in jobs]]
    if not (warm and rounds[0][0].wall_s > ONCE_IS_ENOUGH_S):
        end = time.perf_counter() + ENOUGH_S * len(jobs)
        while len(rounds) < MOST_ROUNDS and time.perf_counter() < end:
            rounds.append([_once(job) for job in jobs])
    return [Cost(*map(min, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def program(*arguments, **environment):
    """A job that runs a program, from its start to its exit. Its memory is that of its largest process."""

    def job():
        words = [sys.executable, "-S", "-c", _PARENT, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return Cost(*json.loads(done.stdout))

    return job


def command(*arguments, **environment):
    return program(sys.executable, "-m", "gridfuse", *arguments, **environment)


def each(call, inputs):
    """A job that calls with each input, and keeps no result."""

    def job():
        for one in inputs:
            call(one)

    return job


def real_time(seconds):
    """The baseline of keeping up with the sensor."""
    return lambda: lambda: Cost(seconds, seconds)
