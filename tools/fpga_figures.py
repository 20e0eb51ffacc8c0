"""The figures of docs/fpga.md: cycles from simulation, then area and Fmax from place and route.

With --rigs N it compares N randomly drawn rigs with `local` instead, under random back-pressure.
"""

import argparse
import re
import sys
import tempfile
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from boards.tests.drawn_rigs import drawn_frames, drawn_rig
from boards.tests.rtl_runs import against_local
from gridfuse import Rig
from gridfuse.presets import load_preset
from gridfuse.sim import Simulation, make_scenario
from gridfuse_codegen.board import load_board
from gridfuse_codegen.fpga import build
from gridfuse_codegen.fpga.design import Design, design_of
from hil_tests.scenes import encoded

GRIDS = {"ecp5": {"resolution": 0.2, "size": [256, 256]}, "ice40-up5k": {"resolution": 0.4, "size": [128, 128]}}


def cycles_of(design: Design, frames: list, *arguments: str) -> int:
    """Stops if any cell differs from `local`'s."""
    with tempfile.TemporaryDirectory() as folder:
        verdict, _ = against_local(Path(folder), design, frames, *arguments)
    passed = re.match(r"PASS: \d+ frames in (\d+) cycles", verdict)
    return int(passed[1]) if passed else sys.exit(verdict)


def figures(name: str, routes: bool) -> None:
    rig, board = Rig.from_dict(load_preset("zoe").to_dict() | {"grid": GRIDS[name]}), load_board(name)
    design = design_of(rig, board)
    street = make_scenario("street")
    frames = encoded(rig, islice(Simulation(rig, street.drive, street.flaws).frames(), 1))
    cycles = cycles_of(design, frames)
    print(f"{name}: {cycles:,} cycles a frame, {design.options.clock_mhz * 1e6 / cycles:.0f} frames/s", flush=True)
    if routes:
        print(build(rig, board, "gf")[0], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=0)
    parser.add_argument("--cycles-only", action="store_true")
    options = parser.parse_args()
    for seed in range(options.rigs):
        rig, name = drawn_rig(seed, largest=100), list(GRIDS)[seed % 2]
        cycles_of(design_of(rig, load_board(name)), list(drawn_frames(rig, seed, 4)), "+stall=30", f"+seed={seed}")
        print(f"rig {seed} on {name}: the same cells", flush=True)
    for name in () if options.rigs else GRIDS:
        figures(name, not options.cycles_only)


if __name__ == "__main__":
    main()
