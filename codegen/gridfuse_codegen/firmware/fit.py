"""Compiles a rig for a microcontroller, and fits it into the board's memory or says what would fit."""

import json
from bisect import bisect_left
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .. import compiler, sources
from ..board import Board, Firmware, Memory
from ..cache import cached
from ..errors import GridfuseError
from ..plan import Plan, make_plan
from ..rig import Rig
from . import image, stack
from .layout import LARGE_BYTES, Layout, Needs, place

_SIDE_STEP = 16
_FEW_OBJECTS = 16
_ENDLESS_FLASH = Memory(name="flash", origin=0x0800_0000, kib=1 << 18)
_ENDLESS_RAM = Memory(name="ram", origin=0x2000_0000, kib=1 << 20)
_UNMEASURED = Needs(flash=0, stack=2048, small=0, large={})
_CONTENTS = {"gf_state": "working memory", "gf_grid": "grid", "gf_tracker_masses": "tracker's masses"}


@dataclass(frozen=True)
class Fit:
    plan: Plan
    layout: Layout

    @property
    def elf(self) -> Path:
        return cached("firmware.elf", self.plan, lambda path: _link(self.plan, self.layout, path))


def fit(rig: Rig, board: Board) -> Fit:
    """A tracker that does not fit is left out, unless the rig asks for it."""
    firmware = _firmware(board)
    plan = make_plan(rig, board)
    if plan.has_tracker and not rig.tracker.enabled:
        could_fit = _would_fit(plan, replace(_UNMEASURED, stack=0))  # this spares most compilations that are in vain
        if not could_fit or not _place(plan, _needs(plan)):
            plan = replace(plan, particles=0)
    needs = _needs(plan)
    if needs.flash > firmware.flash.size:
        raise GridfuseError(
            f"the firmware needs {needs.flash:,} bytes of flash, and the {board.name} has {firmware.flash.size:,}"
            + "; turn the tracker off with enabled = false under [tracker]" * plan.has_tracker
        )
    if layout := _place(plan, needs):
        return Fit(plan, layout)
    raise GridfuseError(_too_large(plan, needs))


def _firmware(board: Board) -> Firmware:
    if not board.firmware:
        raise GridfuseError(f"the board {board.name} is not a microcontroller, so it has no firmware")
    return board.firmware


def _place(plan: Plan, needs: Needs) -> Layout | None:
    return place(needs, _firmware(plan.board).flash, _firmware(plan.board).ram)


def _endless() -> Layout:
    return Layout(_ENDLESS_FLASH, (_ENDLESS_RAM,), _UNMEASURED, {})


def _link(plan: Plan, layout: Layout, output: Path) -> None:
    def make(path: Path) -> None:
        compiler.compile_firmware(sources.render(plan, 0, layout=_endless()), plan.board, path)

    script = sources.render(plan, 0, layout=layout)[sources.LINKER_SCRIPT]
    compiler.link_firmware(cached("firmware.o", plan, make), script, plan.board, output)


def _variables(compiled: Path) -> dict[str, int]:
    """The sizes of those that start as zero. The linker script can name only those with a name of their own."""
    found = [s for s in image.symbols(image.read_elf(compiled)) if s.kind == "STT_OBJECT" and ".bss" in s.section]
    uses = Counter(s.name for s in found)
    return {s.name: -(-s.size // 8) * 8 for s in found if s.name.isidentifier() and uses[s.name] == 1}


def _needs(plan: Plan) -> Needs:
    def measure(path: Path) -> None:
        trial = path.with_suffix(".elf")
        _link(plan, _endless(), trial)
        elf = image.read_elf(trial)
        large = {name: size for name, size in _variables(trial).items() if size >= LARGE_BYTES}
        small = sum(s["sh_size"] for s in elf.iter_sections() if s.name in (".data", ".bss")) - sum(large.values())
        needs = Needs(len(image.read_image(elf).content), stack.worst_case(elf), small, large)
        path.write_text(json.dumps(asdict(needs)), encoding="utf-8")

    return Needs(**json.loads(cached("needs.json", plan, measure).read_bytes()))


def _rig_variables(plan: Plan) -> dict[str, int]:
    """The variables that grow with the rig. They are all in one file, which compiles quickly."""

    def make(path: Path) -> None:
        files = sources.render(plan, 0, layout=_endless())
        wanted = {name: text for name, text in files.items() if name.endswith(".h") or name == "gf_memory.c"}
        compiler.compile_firmware(wanted, plan.board, path)

    return _variables(cached("memory.o", plan, make))


def _would_fit(plan: Plan, others: Needs) -> bool:
    sizes = _rig_variables(plan)
    large = {name: size for name, size in sizes.items() if size >= LARGE_BYTES}
    small = others.small + sum(sizes.values()) - sum(large.values())
    return _place(plan, replace(others, small=small, large=others.large | large)) is not None


def _too_large(plan: Plan, needs: Needs) -> str:
    banks, grid, ours = _firmware(plan.board).ram, plan.rig.grid, _rig_variables(plan)
    others = replace(
        needs,
        small=needs.small - sum(size for name, size in ours.items() if name not in needs.large),
        large={name: size for name, size in needs.large.items() if name not in ours},
    )
    longest = max(grid.size)

    def shrunk(side: int) -> tuple[int, int]:
        return max(plan.width * side // longest, _SIDE_STEP), max(plan.height * side // longest, _SIDE_STEP)

    def overflows(side: int) -> bool:
        smaller = plan.rig.model_copy(update={"grid": grid.model_copy(update={"size": shrunk(side)})})
        return not _would_fit(replace(plan, rig=smaller), others)

    sides = range(_SIDE_STEP, longest, _SIDE_STEP)
    remedies = []
    if plan.has_tracker and plan.max_objects > _FEW_OBJECTS:
        tracker = plan.rig.tracker.model_copy(update={"max_objects": _FEW_OBJECTS})
        if _would_fit(replace(plan, rig=plan.rig.model_copy(update={"tracker": tracker})), others):
            remedies.append(f"tracker.max_objects = {_FEW_OBJECTS}")
    if fitting := bisect_left(sides, True, key=overflows):
        side = sides[fitting - 1]
        same_area = grid.resolution * longest / side
        remedies.append(f"grid.size = {list(shrunk(side))} (resolution = {same_area:.3g} keeps the area)")
    if plan.has_tracker and _would_fit(replace(plan, particles=0), others):
        remedies.append("tracker.enabled = false")
    parts = [f"{_CONTENTS[name]} {size:,}" for name, size in needs.large.items() if name in _CONTENTS]
    have = " and ".join(f"{bank.size:,} in {bank.name}" for bank in banks)
    return (
        f"the rig needs {needs.ram:,} bytes of RAM ({', '.join([*parts, f'stack {needs.stack_room:,}'])}), and the "
        f"{plan.board.name} has {have}{'; no part can span two banks' * (len(banks) > 1)}. "
        + (f"This would fit: {', or '.join(remedies)}" if remedies else "No grid fits: use fewer beams or layers")
        + ". Fewer tracker.particles or tracker.max_objects also save RAM" * plan.has_tracker
    )
