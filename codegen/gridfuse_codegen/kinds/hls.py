"""C for high-level synthesis: a kernel, its test bench, and an edge program that runs the kernel as plain C."""

from pathlib import Path

from pydantic import Field

from .. import compiler, sources
from ..board import Board
from ..cache import cached
from ..plan import CLOUD_STEPS, Plan
from ..program import known_answer
from ..rig import Rig
from ..sensor_model import most_stretches
from ..settings import Settings
from .fusion_only import Rows, fusion_plan, memory_row

_KERNEL = ("gf_hls.c", "gf_hls_driver.c", "gf_self_test.c")
PROGRAMS = {
    "gf_edge": (*_KERNEL, "gf_hls_edge.c", *sources.PROTOCOL),
    "gf_bench": (*_KERNEL, "gf_hls_bench.c"),
}


class Options(Settings):
    ram_kib: int = Field(ge=1, le=1 << 15, examples=["ram_kib = 560"])
    part: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$", examples=['part = "xc7z020clg400-1"'])
    clock_hz: int = Field(ge=1_000_000, le=1_000_000_000, examples=["clock_hz = 100_000_000"])


def budget(rig: Rig, board: Board) -> Rows:
    plan = fusion_plan(rig, board)
    cells, bins, levels = plan.width * plan.height, 4 * plan.bins, max(map(most_stretches, rig.sensors))
    keeps_ends = any(sensor.layers > levels and plan.takes_scans(sensor) for sensor in rig.sensors)
    parts = {
        "grid": cells * plan.cell_bytes,
        "beams": 2 * plan.max_beams,
        "hits": plan.max_beams * ((4 if cells > 1 << 16 else 2) + plan.cell_bytes * (len(rig.sensors) > 1)),
        "bins": bins * (4 * (levels // 2 + 1) * (1 + keeps_ends) + 4 * (CLOUD_STEPS + 2)),
    }
    return Rows(
        plan,
        {
            "Arrays": memory_row(plan, parts, board.options_as(Options).ram_kib, "ram_kib"),
            "Stages": "the kernel turns scans into hits and free space, and sweeps; the host prepares clouds",
            "Tested": "only as C; area and clock come from your HLS tool",
        },
    )


def _files(plan: Plan, answer: int) -> dict[str, str]:
    values = {"programs": PROGRAMS, "options": plan.board.options_as(Options)}
    files = sources.render_port(plan, answer, "FOR_HLS", "hls", **values)
    del files["gf_sweep.c"]
    return files


def program(plan: Plan, name: str) -> Path:
    """One of PROGRAMS, for this machine."""

    def make(path: Path) -> None:
        files = _files(plan, known_answer(plan) if name == "gf_bench" else 0)
        compiler.compile_files(files, ["-O2"], path, only=PROGRAMS[name])

    return cached(name, plan, make)


def generate(rig: Rig, board: Board, prefix: str) -> tuple[Rows, dict[str, str]]:
    report = budget(rig, board)
    return report, sources.with_prefix(_files(report.plan, known_answer(report.plan)), prefix)


def build(rig: Rig, board: Board, prefix: str) -> tuple[Rows, dict[str, bytes]]:
    report = budget(rig, board)
    return report, {name.replace("gf", prefix): program(report.plan, name).read_bytes() for name in PROGRAMS}
