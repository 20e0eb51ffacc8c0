"""Works out what one sensor adds to every n-th cell, a cell each cycle."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib.data import ArrayLayout, StructLayout

from ...sensor_model import MAX_STRETCHES
from ..design import BIN_SHIFT, Design
from .parts import block, delayed, quadrant_of, ram, read, register, times, write


def lane_cycles(design: Design) -> int:
    """From a cell's step to its level."""
    return 8 + 3 * design.ram_delay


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
    """How many stretches cover each cell, `lane_cycles` after its step. It starts anew when the steps pause."""
    m = block(parent, f"lane_{number}")
    column, row = register(design.line_bits), register(design.line_bits)
    wait, last = design.ram_delay, design.plan.width - design.lanes
    with m.If(~steps):
        m.d.sync += [column.eq(number), row.eq(0)]
    with m.Elif(column >= last):
        m.d.sync += [column.eq(column - last), row.eq(row + 1)]
    with m.Else():
        m.d.sync += column.eq(column + design.lanes)

    def copy(source: TableWrite, address: Value) -> Signal:
        table = ram(m, source.data.shape(), 4 * design.bins if source is stretches else 2 << design.line_bits)
        write(m, table, source.address, source.data, source.enable)
        return delayed(m, read(m, table, address), wait, source.data.shape())

    offset = signed(design.position_bits + 1)
    x, y = (delayed(m, (line << 8 | 128) - at, shape=offset) for line, at in zip((column, row), position, strict=True))
    quadrant, across, is_placed = quadrant_of(delayed(m, x + y), delayed(m, x - y))
    axis = delayed(m, quadrant[0], wait)
    line = copy(lines, Cat(Mux(axis, delayed(m, row, 2 + wait), delayed(m, column, 2 + wait)), axis))
    quadrant, is_placed = delayed(m, quadrant), delayed(m, is_placed)
    across = delayed(m, across, 1 + 2 * wait, shape=design.position_bits + 1)

    # The product is below 2^(BIN_SHIFT + bin bits), so the high part of the scale meets only the low bits of v + u.
    bits = BIN_SHIFT + design.bin_bits
    low, high = delayed(m, across * line.scale[:16], shape=bits), delayed(m, across[:16] * line.scale[16:], shape=16)
    bin_ = delayed(m, (low[16:] + high)[BIN_SHIFT - 16 : bits - 16])
    page = delayed(m, Mux(sweep.is_cloud, sweep.page, quadrant), 2 + 2 * wait)
    stretch = copy(stretches, delayed(m, times(page, design.bins) + bin_))

    ring = delayed(m, line.ring, 4 + wait)
    counts = delayed(m, is_placed & (~sweep.is_cloud | (quadrant == sweep.quadrant)), 4 + 3 * wait)
    level: Value = 0
    before = [delayed(m, ring < limit) for limit in stretch.rings]
    for is_before, each in reversed(list(zip(before[1:], stretch.levels, strict=True))):
        level = Mux(is_before, delayed(m, each), level)
    return Mux(before[0] | ~delayed(m, counts), 0, level)
