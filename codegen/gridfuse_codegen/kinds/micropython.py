"""MicroPython: a viper module for fusion and a program that serves the protocol, as source and as .mpy files."""

import struct
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any

from pydantic import Field

from .. import __version__, constants, records, sources, wire
from ..board import Board
from ..errors import GridfuseError, missing_extra
from ..plan import Plan
from ..rig import Rig
from ..settings import Settings
from .fusion_only import Rows, fusion_plan, memory_row

CHIPS = {"rp2040": "armv6m", "stm32": "armv7emsp", "esp32": "xtensawin"}
"""mpy-cross's name for the processor of each."""
LONGEST_SIDE = 512
"""Beyond it, a cell's place among the bins passes the 31 bits of a viper integer."""
_BIAS = 1 << 29
_BLOCK = 128
_BUFFER_BYTES = 256
"""What a console holds unread, on the ports that hold least."""


class Options(Settings):
    heap_kib: int = Field(ge=1, le=1 << 16, examples=["heap_kib = 160"])


def _sizes(plan: Plan) -> dict[str, Any]:
    defines = {name: value for name, value, _ in constants.private_defines(plan)}
    return {
        **{name: defines[name] for name in ("SIDE", "BINS", "MAX_LAYERS", "CLOUD_STEPS")},
        "LEVELS": defines["SCAN_LEVELS"],
        "RANGE_UNIT": plan.range_unit,
        "CELL_MASK": 256**plan.cell_bytes - 1,
        "BLOCK": _BLOCK,
        "AIM_WORDS": 6 if defines["MAX_MASKS"] else 4,
    }


def _settings(plan: Plan, sensor: Mapping[str, Any]) -> dict[str, list[int]]:
    """A sensor's part of the table that describes a reading."""

    def biased(values: list[int]) -> list[int]:
        return [_BIAS + min(max(value, -_BIAS), _BIAS - 1) for value in values]

    return {
        "LEAST": [sensor["min_range"]],
        "RANGES": [sensor["max_range"] + 1 - sensor["min_range"]],
        "VIEW": [*divmod(sensor["view_start"], 256), *divmod(sensor["view_span"], 256)],
        "MOUNT": biased(sensor["position"][:2]),
        "TO_VEHICLE": biased([entry for row in sensor["rotation"][:2] for entry in row[:2]]),
        "BOXES": biased([side for box in sensor["masks"][:-1] for side in box]),
        "STARTS": constants.first_rings(plan, sensor["blind_radius"]),
    }


def _job_places(plan: Plan) -> dict[str, int]:
    settings = _settings(plan, constants.sensor_fields(plan)[0])
    lengths = {"X": 1, "Y": 1, "TO_GRID": 4, "HIT_COUNT": 1, "NUMBER": 1} | {k: len(v) for k, v in settings.items()}
    return dict(zip([*lengths, "JOB_WORDS"], accumulate(lengths.values(), initial=0), strict=True))


def _buffers(plan: Plan) -> dict[str, tuple[str, int]]:
    """Each one's type code and length, the largest first, while the heap is in one piece."""
    sizes, cells, cell = _sizes(plan), plan.width * plan.height, "BH"[plan.cell_bytes - 1]
    marks = ("H", 4 * plan.bins * (sizes["LEVELS"] + 1))
    return {
        "grid": (cell, cells),
        "_steps": ("H", 2 * (plan.bins * sizes["CLOUD_STEPS"] + 1)),
        "_marks": marks,
        **({"_kept": marks} if sizes["MAX_LAYERS"] > sizes["LEVELS"] else {}),
        "_hits": ("I" if cells > 1 << 16 else "H", plan.max_beams),
        "_under": (cell, plan.max_beams),
        "_aims": ("I", _BLOCK * sizes["AIM_WORDS"]),
        "_ends": ("H", _BLOCK * 2 * (sizes["LEVELS"] + 1)),
        "_job": ("I", _job_places(plan)["JOB_WORDS"]),
        "_firsts": ("H", sizes["SIDE"] + 1),
        "_lasts": ("H", plan.bins),
        "_levels": ("H", plan.bins),
    }


def _welcome(plan: Plan) -> bytes:
    fields = {
        "protocol": wire.PROTOCOL_VERSION,
        "chunk_bytes": wire.SMALL_CHUNK_BYTES,
        "rig_hash": plan.rig.digest,
        "width": plan.width,
        "height": plan.height,
        "cell_bytes": plan.cell_bytes,
        "threads": 1,
        "max_beams": plan.max_beams,
        "max_points": 0,
        "offered": wire.GRID.bit,
        "window": 1,
        "buffer_bytes": _BUFFER_BYTES,
        "stale_us": wire.stale_us(plan.rig),
    }
    body = wire.WELCOME.codec.pack(*(fields[field.name] for field in wire.WELCOME.fields))
    return body + f"{plan.board.name}\0viper\0{__version__}\0".encode()


def budget(rig: Rig, board: Board) -> Rows:
    plan = fusion_plan(rig, board)
    if max(rig.grid.size) > LONGEST_SIDE:
        raise GridfuseError(f"grid.size: the board {board.name} takes at most {LONGEST_SIDE} cells a side")
    sizes = {name: struct.calcsize(f"<{count}{code}") for name, (code, count) in _buffers(plan).items()}
    parts = {"grid": sizes.pop("grid"), "a reading": plan.max_prepared, "working memory": sum(sizes.values())}
    return Rows(
        plan,
        {
            "Heap": memory_row(plan, parts, board.options_as(Options).heap_kib, "heap_kib"),
            "Stages": "the board turns scans into hits and free space, and sweeps; the host prepares clouds",
        },
    )


def modules(plan: Plan, viper: bool = True) -> dict[str, str]:
    """Without `viper` they are the same algorithm in plain MicroPython."""

    def row(sensor: Mapping[str, Any]) -> tuple[object, ...]:
        settings = [word for words in _settings(plan, sensor).values() for word in words]
        rotation = tuple(entry for line in sensor["rotation"] for entry in line)
        indices = (sensor["hit"], sensor["low_hit"], sensor["free"])
        packed = struct.pack(f"<{len(settings)}I", *settings)
        return tuple(sensor["position"]), rotation, indices, sensor["layers"], packed

    return sources.fill(
        "micropython",
        plan=plan,
        viper=viper,
        constants=constants,
        records=records,
        wire=wire,
        welcome=_welcome(plan),
        public={"WIDTH": plan.width, "HEIGHT": plan.height, "MAX_BEAMS": plan.max_beams},
        private=_sizes(plan),
        job_places=_job_places(plan),
        sensors=list(map(row, constants.sensor_fields(plan))),
        buffers=_buffers(plan),
        masks=max(len(sensor.mask) for sensor in plan.rig.sensors),
        hit_bits=8 * struct.calcsize("<" + _buffers(plan)["_hits"][0]),
    )


def run_tool(module: str, *arguments: str, folder: Path, timeout: float = 120) -> str:
    """Runs mpy-cross or mpremote, and returns what it printed."""
    if not find_spec(module):
        raise missing_extra(f"this needs {module}", "micropython")
    try:
        command = [sys.executable, "-m", module, *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=timeout)
    except subprocess.TimeoutExpired:
        raise GridfuseError(f"{module} did not finish within {timeout:g} s") from None
    if done.returncode:
        last_lines = (done.stdout + done.stderr).strip().splitlines()[-2:]
        raise GridfuseError(f"{module} failed: {' '.join(last_lines)}")
    return done.stdout


def compiled(files: Mapping[str, str], architecture: str) -> dict[str, bytes]:
    """The .mpy file of each module; a board runs main.py only as source."""
    with tempfile.TemporaryDirectory(prefix="gridfuse-") as scratch:
        for name in files.keys() - {"main.py"}:
            Path(scratch, name).write_text(files[name], encoding="utf-8")
            run_tool("mpy_cross", f"-march={architecture}", name, folder=Path(scratch))
        return {path.name: path.read_bytes() for path in sorted(Path(scratch).glob("*.mpy"), reverse=True)}


def generate(rig: Rig, board: Board, prefix: str) -> tuple[Rows, dict[str, str]]:
    report = budget(rig, board)
    return report, sources.with_prefix(modules(report.plan), prefix)


def build(rig: Rig, board: Board, prefix: str) -> tuple[Rows, dict[str, bytes]]:
    report, files = generate(rig, board, prefix)
    chips = {chip: compiled(files, architecture) for chip, architecture in CHIPS.items()}
    return report, {f"{chip}/{name}": content for chip, each in chips.items() for name, content in each.items()}
