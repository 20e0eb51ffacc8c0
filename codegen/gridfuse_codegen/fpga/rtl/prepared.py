"""Reads a prepared cloud, as docs/fusion.md lays it out, and has each quadrant swept."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value

from ...plan import CLOUD_STEPS
from ...sensor_model import MAX_STRETCHES
from ..design import Design
from .announcement import Announcement
from .lane import TableWrite, table_write
from .parts import Stream, block, choice, delayed, register, stream, times
from .sweep import LOW_HIT, TALL_HIT, Grid


@dataclass(frozen=True)
class Prepared:
    start: Signal
    busy: Value
    is_bad: Value
    source: Stream
    number: Signal
    is_ignored: Signal
    """`number` is how many points were ignored."""
    hit: TableWrite
    table: TableWrite
    sweep: Signal
    quadrant: Signal
    page: Signal
    is_last: Value


def prepared(parent: Module, design: Design, announced: Announcement, grid: Grid, sensor: Value) -> Prepared:
    """A word of the table holds four of a bin's segments, so its twelve steps lie in three pages."""
    m = block(parent, "prepared")
    start, is_bad, source, is_ignored, sweep = Signal(), Signal(), stream("cloud"), Signal(), Signal()

    number, digit, left = register(28), Signal(2), register(len(announced.size.value))
    wants, is_whole, is_short = Signal(), Signal(), delayed(m, left == 0)
    m.d.sync += [source.ready.eq(wants & ~is_whole & ~source.passes & ~is_short), is_whole.eq(0)]
    with m.If(source.passes):
        more = source.data[7]
        m.d.sync += [left.eq(left - 1), digit.eq(Mux(more, digit + 1, 0)), is_whole.eq(~more)]
        for index in range(4):
            with m.If((digit == index) | (digit == 0)):
                m.d.sync += number.word_select(index, 7).eq(Mux(digit.any() | (index == 0), source.data, 0))
        with m.If(more & digit.all()):
            m.d.sync += is_bad.eq(1)
    with m.If(start):
        m.d.sync += left.eq(announced.size.value)
    # `is_short` lags a byte by a cycle, so the next is asked for only after that.
    with m.If(delayed(m, source.passes)):
        m.d.sync += source.ready.eq(0)
    with m.If(wants & ~is_whole & is_short):
        m.d.sync += is_bad.eq(1)

    cell_bits, ring_bits = design.cells.bit_length(), design.ring_bits
    count, cell, kind = register(cell_bits), register(cell_bits + 1), register(2)
    hit, table = TableWrite(cell, kind, Signal()), table_write(design)
    ring, level = register(ring_bits + 1), register(3)
    bin_, slot, quadrant = Signal(range(design.bins)), Signal(range(CLOUD_STEPS + 1)), Signal(2)
    page, last_page = Signal(2), Signal(2)
    most = choice(sensor, [min(layers, MAX_STRETCHES) for layers in design.each("layers")])
    m.d.sync += table.enable.eq(0)

    def refuse(condition: Value) -> None:
        with m.If(condition):
            m.d.sync += is_bad.eq(1)

    def taking() -> Value:
        m.d.comb += wants.eq(1)
        return is_whole

    with m.FSM() as fsm:
        with m.State("idle"), m.If(start):
            m.next = "started"
        with m.State("started"):
            m.d.sync += kind.eq(TALL_HIT)
            m.next = "ignored"
        with m.State("ignored"), m.If(taking()):
            m.d.comb += is_ignored.eq(1)
            m.next = "hit count"
        with m.State("hit count"), m.If(taking()):
            m.d.sync += [count.eq(number), cell.eq(0)]
            refuse(number[cell_bits:].any())
            m.next = "hits"
        with m.State("hits"):
            with m.If(count.any()):
                m.next = "hit"
            with m.Elif(kind == TALL_HIT):
                m.d.sync += kind.eq(LOW_HIT)
                m.next = "hit count"
            with m.Else():
                m.next = "step count"
        with m.State("hit"), m.If(taking()):
            m.d.sync += [count.eq(count - 1), cell.eq(cell + number[:cell_bits])]
            refuse(number[cell_bits:].any())
            m.next = "mark"
        with m.State("mark"):
            refuse(cell >= design.cells)
            m.d.comb += hit.enable.eq(1)
            m.next = "hits"
        with m.State("step count"), m.If(taking()):
            m.d.sync += [count.eq(number), ring.eq(0), level.eq(0), slot.eq(0)]
            refuse(number[4:].any() | (number[:4] > CLOUD_STEPS))
            m.next = "steps"
        with m.State("steps"):
            with m.If(count[:4].any()):
                m.next = "step"
            with m.Else():
                refuse(level.any())
                m.next = "slot"
        with m.State("step"), m.If(taking()):
            m.d.sync += [count.eq(count - 1), ring.eq(ring + number[3:][:ring_bits]), level.eq(number)]
            refuse(number[3 + ring_bits :].any())
            m.next = "slot"
        with m.State("slot"):
            refuse((ring > design.side) | (level > most))
            newest = register(3)
            m.d.sync += [
                table.data.rings.eq(Cat(table.data.rings.as_value()[ring_bits:], ring)),
                Cat(table.data.levels, newest).eq(Cat(table.data.levels.as_value()[3:], newest, level)),
                table.address.eq(times((slot[2:] - 1)[:2], design.bins) + bin_),
                table.enable.eq((slot[:2] == 0) & slot.any()),
                slot.eq(slot + 1),
            ]
            with m.If(level.any() & (slot[2:] > last_page)):
                m.d.sync += last_page.eq(slot[2:])
            with m.If(slot != CLOUD_STEPS):
                m.next = "steps"
            with m.Elif(bin_ != design.bins - 1):
                m.d.sync += bin_.eq(bin_ + 1)
                m.next = "step count"
            with m.Else():
                m.d.sync += bin_.eq(0)
                m.next = "sweep"
        with m.State("sweep"), m.If(~grid.busy):
            m.d.comb += sweep.eq(1)
            m.next = "swept"
        with m.State("swept"), m.If(~grid.busy):
            with m.If(page != last_page):
                m.d.sync += page.eq(page + 1)
                m.next = "sweep"
            with m.Else():
                m.d.sync += [page.eq(0), last_page.eq(0), quadrant.eq(quadrant + 1)]
                with m.If(quadrant == 3):
                    refuse(~is_short)
                    m.next = "idle"
                with m.Else():
                    m.next = "step count"
    is_last = (quadrant == 3) & (page == last_page)
    busy = ~fsm.ongoing("idle")
    return Prepared(start, busy, is_bad, source, number, is_ignored, hit, table, sweep, quadrant, page, is_last)
