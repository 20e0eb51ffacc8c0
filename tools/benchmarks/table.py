"""Times every feature on a small input, a usual one and ten times that, and prints a Markdown table.

GRIDFUSE_DATA names the folder of real recordings. A baseline that is not installed is named as missing.
"""

import argparse
import importlib
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from .rows import ROWS
from .timing import least

HEADINGS = ("Name", "Job", "Small, usual and 10× input", "Small", "Usual", "Baseline", "Ratio", "Peak MiB")
HEADINGS += ("Time at 10×", "Memory at 10×")


@contextmanager
def prepared(row, size):
    """A row's function is a generator, which makes its input in the current folder and yields a Case."""
    module, function = row.function.split(".")
    prepare = contextmanager(getattr(importlib.import_module(f"tools.benchmarks.{module}"), function))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with prepare(size, *row.arguments) as case:
            yield case


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def times(ratio):
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 1 else 2}f}×"


def measured(row, clock):
    """The cells from Small on."""
    seconds, peaks = [], []
    for size in row.sizes:
        with prepared(row, size) as case:
            (cost,) = least(case.job, warm=bool(seconds))
        seconds.append(getattr(cost, clock) / case.calls)
        peaks.append(cost.peak_mib)
    usual, against, ratio = len(row.sizes) // 2, "", ""
    if row.baseline:
        with prepared(row, row.sizes[usual]) as case:
            try:
                ours, theirs = (getattr(cost, clock) / case.calls for cost in least(case.job, case.baseline()))
            except ModuleNotFoundError as missing:
                against = f"{row.baseline}: needs {missing.name}"
            else:
                against, ratio, seconds[usual] = f"{row.baseline}, {duration(theirs)}", times(theirs / ours), ours
    growth = [times(figures[2] / figures[1]) if usual else "" for figures in (seconds, peaks)]
    return [
        duration(seconds[0]) if usual else "",
        duration(seconds[usual]),
        against,
        ratio,
        f"{peaks[usual]:.0f}",
        *growth,
    ]


def print_cells(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the rows whose names start so; default: all")
    parser.add_argument("--cpu", action="store_true", help="processor time in place of the clock, for a busy machine")
    options = parser.parse_args()
    rows = [row for row in ROWS if row.name.startswith(tuple(options.names) or "")]
    if not rows:
        parser.error(f"the names are {', '.join(row.name for row in ROWS)}")
    if not (data := os.environ.get("GRIDFUSE_DATA")):
        parser.error("GRIDFUSE_DATA must name the folder of real recordings")
    os.environ.update(GRIDFUSE_DATA=str(Path(data).resolve()), OMP_NUM_THREADS="1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    print_cells(HEADINGS)
    print("|---" * len(HEADINGS) + "|")
    failed = False
    for row in rows:
        # A process for each row, so that none pays for another's memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                cells = process.submit(measured, row, "cpu_s" if options.cpu else "wall_s").result()
            except (ModuleNotFoundError, NotImplementedError) as missing:
                cells = [f"not run: {missing}"]
            except Exception as error:
                print(f"{row.name}: {error.__cause__ or error}", file=sys.stderr)
                cells, failed = ["failed"], True
        print_cells([row.name, row.job, row.inputs, *cells])
    sys.exit(failed)
