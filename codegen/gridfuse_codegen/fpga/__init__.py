"""FPGAs: Verilog for a rig, and a bitstream from it."""

from ..board import Board
from ..kinds.fusion_only import Rows
from ..rig import Rig
from ..sources import with_prefix
from .bench import bench_files, known_frame
from .design import Design, design_of
from .tools import place_and_route
from .verilog import board_files


def _rows(design: Design) -> dict[str, str]:
    options, cycles = design.options, design.frame_cycles
    rate = options.clock_mhz * 1e6 / cycles
    return {
        "Core": f"about {cycles:,} cycles for a frame of scans: {rate:,.0f} frames/s at {options.clock_mhz:g} MHz",
        "Link": f"a UART at {design.baud:,} baud, which carries far fewer frames than that",
        "Area": f"about {design.block_rams} of {options.block_rams} block RAMs; `gridfuse build` gives the rest",
    }


def generate(rig: Rig, board: Board, prefix: str) -> tuple[Rows, dict[str, str]]:
    design = design_of(rig, board)
    files = board_files(design) | bench_files(design, *known_frame(design))
    return Rows(design.plan, _rows(design)), with_prefix(files, prefix)


def build(rig: Rig, board: Board, prefix: str) -> tuple[Rows, dict[str, bytes]]:
    design = design_of(rig, board)
    routed = place_and_route(design)
    area = ", ".join(f"{used:,} of {there:,} {part}" for part, (used, there) in routed.area.items())
    rows = _rows(design) | {"Area": area, "Fmax": f"{routed.fmax_mhz:.1f} MHz after place and route"}
    return Rows(design.plan, rows), {f"{prefix}_bitstream{routed.bitstream.suffix}": routed.bitstream.read_bytes()}
