"""Works out what one sensor adds to every n-th cell, a cell each cycle."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib.data import ArrayLayout, StructLayout

from ...sensor_model import MAX_STRETCHES
from ..design import BIN_SHIFT, Design
from .parts import block, delayed, quadrant_of, ram, read, register, times, write

LATENCY = 11
"""Cycles from a cell's step to its level."""


@dataclass(frozen=True)
class TableWrite:
    address: Signal
    data: Signal
    enable: Signal


@dataclass(frozen=True)
class Pass:
    """One sweep over the grid. A scan takes one. A prepared cloud takes one for each page of each quadrant."""

    is_cloud: Signal
    quadrant: Signal
    page: Signal
    is_last: Signal


def table_write(design: Design) -> TableWrite:
    """So many stretches cover a bin from each ring up to the next."""
    rings, levels = ArrayLayout(design.ring_bits, MAX_STRETCHES + 1), ArrayLayout(3, MAX_STRETCHES)
    layout = StructLayout({"rings": rings, "levels": levels})
    return TableWrite(register(range(4 * design.bins)), register(layout), Signal())


def line_write(design: Design) -> TableWrite:
    """For each column and then each row: its ring, and the scale from v + u to bins."""
    layout = StructLayout({"ring": design.ring_bits, "scale": design.scale_bits})
    return TableWrite(register(design.line_bits + 1), Signal(layout), Signal())


def lane(
    parent: Module,
    design: Design,
    number: int,
    position: tuple[Signal, Signal],
    steps: Value,
    sweep: Pass,
    lines: TableWrite,
    stretches: TableWrite,
) -> Value:
    """How many stretches cover each cell, `LATENCY` cycles after its step. It starts anew when the steps pause."""
    m = block(parent, f"lane_{number}")
    column, row = register(design.line_bits), register(design.line_bits)
    last = design.plan.width - design.lanes
    with m.If(~steps):
        m.d.sync += [column.eq(number), row.eq(0)]
    with m.Elif(column >= last):
        m.d.sync += [column.eq(column - last), row.eq(row + 1)]
    with m.Else():
        m.d.sync += column.eq(column + design.lanes)

    def copy(source: TableWrite, address: Value) -> Signal:
        table = ram(m, source.data.shape(), 4 * design.bins if source is stretches else 2 << design.line_bits)
        write(m, table, source.address, source.data, source.enable)
        return delayed(m, read(m, table, address), shape=source.data.shape())

    offset = signed(design.position_bits + 1)
    x, y = (delayed(m, (line << 8 | 128) - at, shape=offset) for line, at in zip((column, row), position, strict=True))
    quadrant, across, is_placed = quadrant_of(delayed(m, x + y), delayed(m, x - y))
    quadrant, across = delayed(m, quadrant), delayed(m, across, 3, shape=design.position_bits + 1)
    is_placed = delayed(m, is_placed)
    line = copy(lines, Cat(Mux(quadrant[0], delayed(m, row, 3), delayed(m, column, 3)), quadrant[0]))

    # The product is below 2^(BIN_SHIFT + bin bits), so the high part of the scale meets only the low bits of v + u.
    bits = BIN_SHIFT + design.bin_bits
    low, high = delayed(m, across * line.scale[:16], shape=bits), delayed(m, across[:16] * line.scale[16:], shape=16)
    bin_ = delayed(m, (low[16:] + high)[BIN_SHIFT - 16 : bits - 16])
    page = delayed(m, Mux(sweep.is_cloud, sweep.page, quadrant), 4)
    stretch = copy(stretches, delayed(m, times(page, design.bins) + bin_))

    ring = delayed(m, line.ring, 5)
    counts = delayed(m, is_placed & (~sweep.is_cloud | (quadrant == sweep.quadrant)), 7)
    level: Value = 0
    before = [delayed(m, ring < limit) for limit in stretch.rings]
    for is_before, each in reversed(list(zip(before[1:], stretch.levels, strict=True))):
        level = Mux(is_before, delayed(m, each), level)
    return Mux(before[0] | ~delayed(m, counts), 0, level)
