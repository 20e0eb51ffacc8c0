"""What a rig costs on a board, read from the compiled program."""

import math
from dataclasses import dataclass

from elftools.elf.constants import SH_FLAGS

from . import wire
from .board import Board
from .firmware import report
from .firmware.fit import fit
from .firmware.image import read_elf
from .firmware.layout import Layout
from .plan import Plan, make_plan
from .program import program
from .rig import Rig


@dataclass(frozen=True)
class Budget:
    plan: Plan
    ram_bytes: int
    flash_bytes: int
    layout: Layout | None = None
    """Only a microcontroller has one."""

    def __str__(self) -> str:
        plan, rig = self.plan, self.plan.rig
        rate = max(sensor.rate_hz for sensor in rig.sensors)
        # A prepared cloud of a street fills under half of its room, and a beam is two bytes.
        readings = sum(s.layers * s.beams if plan.takes_scans(s) else plan.max_prepared // 4 for s in rig.sensors)
        shape = (len(rig.sensors), plan.width * plan.height, plan.cell_bytes, plan.max_objects * plan.has_tracker)
        as_scans, down = wire.frame_bytes(readings, 0, *shape)
        as_clouds, _ = wire.frame_bytes(0, readings, *shape)
        link = f"{_size(as_scans * rate)}/s in as scans"
        if not all(map(plan.takes_scans, rig.sensors)):
            link = f"about {_size(as_scans * rate)}/s in, with clouds prepared by the host"
        if plan.board.clouds:
            link += f", {_size(as_clouds * rate)}/s as clouds"
        no_tracker = "the rig turns it off" if rig.tracker.enabled is False else "the board is too small for it"
        if plan.board.particles and rig.tracker.enabled is None:
            no_tracker += " with this rig (tracker.enabled = true tells what would fit)"
        rows = {
            "Board": f"{plan.board.name}: {plan.board.description}",
            "Grid": f"{plan.width} × {plan.height} cells of {rig.grid.resolution:g} m, int{8 * plan.cell_bytes}",
            "Tracker": f"{plan.particles} particles, up to {plan.max_objects} objects"
            if plan.has_tracker
            else f"none, so it fuses only: {no_tracker}",
            "RAM": f"{_size(self.ram_bytes)} reserved, with room for {plan.board.threads} threads; the stack is extra",
            "Flash": _size(self.flash_bytes),
            "Link": f"at {rate:g} Hz, {link}; at most {_size(down * rate)}/s out",
        }
        if self.layout:
            rows |= report.memory_rows(self.layout) | report.wiring_rows(plan, as_scans * rate, rate)
        if rig.steering:
            rows["Steering"] = _steering_row(plan, rate)
        if plan.same_bytes_note:
            rows["Same bytes"] = plan.same_bytes_note
        rows["Error bound"] = (
            f"ε = {rig.grid.epsilon:g}: every cell within {plan.error_bound:.3g} of exact log-odds, "
            f"{math.tanh(plan.error_bound / 4):.3g} of exact probability"
        )
        return "\n".join(f"{name:<12} {value}" for name, value in rows.items())


def _steering_row(plan: Plan, rate_hz: float) -> str:
    network = plan.rig.require_steering().load()
    chunk = wire.LARGE_CHUNK_BYTES if plan.board.clouds else wire.SMALL_CHUNK_BYTES
    size = wire.retina_bytes(chunk)
    retinas = f"each {network.retina.source} retina takes {size:,} bytes of the link"
    if plan.board.firmware:
        retinas += f", or {report.uart_share(plan, size * rate_hz):.0%} more of the UART at {rate_hz:g} Hz"
    if plan.steers_by_grid:
        retinas = "the board makes the retina from each frame's grid"
    return f"{network.hidden} hidden units and a full lock of {network.full_lock:g} / m, in the sizes above; {retinas}"


def _size(count: float) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def measure(rig: Rig, board: Board) -> Budget:
    if board.firmware:
        fitted = fit(rig, board)
        return Budget(fitted.plan, fitted.layout.needs.ram, fitted.layout.needs.flash, fitted.layout)
    plan = make_plan(rig, board)
    sections = [s.header for s in read_elf(program(plan)).iter_sections() if s["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    return Budget(
        plan,
        ram_bytes=sum(s["sh_size"] for s in sections if s["sh_flags"] & SH_FLAGS.SHF_WRITE),
        flash_bytes=sum(s["sh_size"] for s in sections if s["sh_type"] != "SHT_NOBITS"),
    )
