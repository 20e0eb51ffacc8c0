"""RISC-V harts that share their RAM: one firmware for any number of them."""

from pathlib import Path

from pydantic import Field

from .. import compiler, sources
from ..board import Board
from ..cache import cached
from ..errors import GridfuseError
from ..firmware.image import read_elf, read_image
from ..plan import Plan
from ..rig import Rig
from ..settings import Settings
from .fusion_only import Rows, fusion_plan, memory_row

MOST_HARTS = 8
_STACK_BYTES = 8192
_MEMORY_FUNCTIONS = "gf_runtime_memory.c"
_ARGUMENTS = (
    *(*compiler.FIRMWARE_FLAGS, *compiler.REQUIRED_FLAGS, *compiler.FIRMWARE_LINK_FLAGS, "-T", sources.LINKER_SCRIPT),
    *("gf_virt.c", "gf_harts.c", "gf_tasks.c", "gf_tables.c", _MEMORY_FUNCTIONS, *sources.PROTOCOL),
)


class Options(Settings):
    ram_kib: int = Field(ge=1, le=1 << 20, examples=["ram_kib = 2048"])


def _files(plan: Plan) -> dict[str, str]:
    files = sources.render_port(plan, 0, "ON_HARTS", "manycore", arguments=_ARGUMENTS, stack_bytes=_STACK_BYTES)
    del files["gf_self_test.c"], files["gf_answer.h"]
    return files | {_MEMORY_FUNCTIONS: sources.edge_files("ports/cortex_m")[_MEMORY_FUNCTIONS]}


def firmware(rig: Rig, board: Board) -> tuple[Rows, Path]:
    """The budget and the ELF image."""
    plan, ram_kib = fusion_plan(rig, board), board.options_as(Options).ram_kib
    if board.threads > MOST_HARTS or board.architecture != "riscv32":
        raise GridfuseError(
            f"the board {board.name}: its kind needs a riscv32 target, and threads from 1 to {MOST_HARTS}"
        )
    arguments = ["-target", str(board.target), *board.cpu_flags, *_ARGUMENTS]
    elf = cached("firmware.elf", plan, lambda path: compiler.compile_with_zig(_files(plan), arguments, path))
    image, grid = read_elf(elf), plan.width * plan.height * plan.cell_bytes
    sizes = {section.name: section["sh_size"] for section in image.iter_sections()}
    parts = {"program": len(read_image(image).content), "grid": grid, "working memory": sizes[".bss"] - grid}
    rows = {
        "RAM": memory_row(plan, parts | {"stacks": sizes[".stacks"]}, ram_kib, "ram_kib"),
        "Harts": f"as many as there are, up to {board.threads}; hart 0 also serves the UART",
        "Stages": "the harts turn scans into hits and free space, and sweep; the host prepares clouds",
    }
    return Rows(plan, rows), elf


def generate(rig: Rig, board: Board, prefix: str) -> tuple[Rows, dict[str, str]]:
    report, _ = firmware(rig, board)
    return report, sources.with_prefix(_files(report.plan), prefix)


def build(rig: Rig, board: Board, prefix: str) -> tuple[Rows, dict[str, bytes]]:
    report, elf = firmware(rig, board)
    forms = {"elf": elf.read_bytes(), "bin": read_image(read_elf(elf)).content}
    return report, {f"{prefix}_firmware.{form}": content for form, content in forms.items()}
