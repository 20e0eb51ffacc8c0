"""What shortens a command's start must not change what it does afterwards."""

import subprocess
import sys

KERNELS = """
import sys
import numpy as np
from gridfuse.compiled import compiled

@compiled
def doubled(values):
    return values * 2

@compiled
def total(values):
    return doubled(values).sum()

assert doubled(np.arange(3.0)).tolist() == [0, 2, 4]
print(len(doubled.stats.cache_hits), "numba.typed.typeddict" in sys.modules)
if sys.argv[1:]:
    print(total(np.arange(3.0)))
"""


def output_of(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout.split()


def test_cached_kernels_load_without_the_compiler_and_new_ones_can_call_them(tmp_path):
    (program := tmp_path / "kernels.py").write_text(KERNELS)
    assert output_of(program) == ["0", "True"]
    assert output_of(program, "more") == ["1", "False", "6.0"]


def test_a_command_that_runs_on_collects_garbage_again():
    program = """
import gc, time
from gridfuse.cli import allocator
allocator._START_CPU_S = time.process_time() + 0.1
allocator.spare_imports_from_collection()
print(gc.isenabled())
while not gc.isenabled() and time.process_time() < 10:
    pass
print(gc.isenabled())
"""
    assert output_of("-c", program) == ["False", "True"]
