"""The grid: sweeps add a sensor's evidence to it, and at the end of a frame its cells stream out."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib.fifo import SyncFIFOBuffered

from ...sensor_model import MAX_STRETCHES
from ..design import BIN_SHIFT, Design
from .lane import Pass, TableWrite, lane, lane_cycles, line_write, table_write
from .parts import Stream, block, choice, delay_line, delayed, divider, magnitude, ram, read, register, write

LOW_HIT, TALL_HIT = 1, 2
_QUEUE = 16


@dataclass(frozen=True)
class Grid:
    measure: Signal
    """Starts on the lines' table, once the sensor is placed."""
    sweep: Signal
    send: Signal
    forget: Signal
    """Makes every cell unknown."""
    busy: Value
    """Neither `sweep` nor `send` may be raised."""
    settings: Pass
    stretches: TableWrite
    hit: TableWrite


def grid(
    parent: Module, design: Design, position: tuple[Signal, Signal], sensor: Value, cells: Stream, last: Signal
) -> Grid:
    m = block(parent, "grid")
    sweep, send, forget, is_blank = Signal(), Signal(), Signal(), Signal(init=1)
    settings = Pass(Signal(), Signal(2), Signal(2), Signal())
    stretches, cell_bits = table_write(design), 8 * design.plan.cell_bytes
    hit = TableWrite(register(range(design.cells)), register(2), Signal())
    measure, is_measuring, lines = _lines(m, design, position)

    groups = design.cells // design.lanes
    sweeping, sending, index = Signal(), Signal(), Signal(range(groups))
    queue = m.submodules.queue = SyncFIFOBuffered(width=len(cells.data) + 1, depth=_QUEUE + 1)
    fetches = sending & delayed(m, queue.level < _QUEUE // 2)
    with m.If(sweeping | fetches):
        m.d.sync += index.eq(index + 1)
        with m.If(index == groups - 1):
            m.d.sync += [index.eq(0), sweeping.eq(0), sending.eq(0)]
    with m.If(sweep):
        m.d.sync += sweeping.eq(1)
    with m.If(send):
        m.d.sync += sending.eq(1)

    # A group of cells is read three cycles before it is written. Odd and even groups are in different banks, so
    # each bank needs only one port.
    latency = lane_cycles(design)
    swept, fetched = delay_line(m, sweeping, latency + 2), delay_line(m, fetches, 3)
    reads, writes = swept[latency - 3], swept[latency]
    read_at, write_at = Signal.like(index), Signal.like(index)
    m.d.sync += read_at.eq(Mux(reads, read_at + 1, Mux(sending, index, 0)))
    m.d.sync += write_at.eq(Mux(writes, write_at + 1, 0))
    with m.If(swept[-1] & ~writes):
        m.d.sync += is_blank.eq(0)
    with m.If(forget):
        m.d.sync += is_blank.eq(1)
    is_odd = delayed(m, read_at[0])

    def banks(bits: int, at: Value, value: Value, enable: Value) -> Signal:
        words = []
        for parity in range(2):
            bank, is_written = ram(m, bits, (groups + 1) // 2, **design.bank_attributes), enable & (at[0] == parity)
            address = Signal(len(index) - 1)
            m.d.comb += address.eq(Mux(is_written, at[1:], read_at[1:]))
            write(m, bank, address, value, is_written)
            words.append(read(m, bank, address, ~is_written))
        return delayed(m, Mux(is_odd, words[1], words[0]))

    def own(name: str, factor: int = 1) -> Value:
        return choice(sensor, [factor * value for value in design.each(name)])

    lane_bits, values = design.lanes.bit_length() - 1, []
    clears = writes & settings.is_last
    for number in range(design.lanes):
        level = lane(m, design, number, position, sweeping, settings, lines, stretches)
        is_own = hit.enable & (hit.address[:lane_bits] == number)
        mark = banks(2, Mux(writes, write_at, hit.address[lane_bits:]), Mux(writes, 0, hit.data), clears | is_own)
        evidence, total = register(signed(cell_bits)), Signal(cell_bits)
        m.d.sync += evidence.eq(0)
        with m.If(mark == 0):
            for count in range(1, MAX_STRETCHES + 1):
                with m.If(level == count):
                    m.d.sync += evidence.eq(own("free", count))
        with m.Elif(settings.is_last):
            m.d.sync += evidence.eq(Mux(mark == TALL_HIT, own("hit"), own("low_hit")))
        values.append(delayed(m, Mux(is_blank, 0, banks(cell_bits, write_at, total, writes))))
        m.d.comb += total.eq(values[-1] + evidence)

    ends = delayed(m, index == groups - 1, 4)
    m.d.comb += [queue.w_data.eq(Cat(*values, ends)), queue.w_en.eq(delayed(m, fetched[-1]))]
    m.d.comb += [Cat(cells.data, last).eq(queue.r_data), cells.valid.eq(queue.r_rdy), queue.r_en.eq(cells.ready)]
    busy = Signal()
    m.d.sync += busy.eq(measure | sweep | send | is_measuring | sweeping | sending | swept.any() | fetched.any())
    return Grid(measure, sweep, send, forget, busy, settings, stretches, hit)


def _lines(parent: Module, design: Design, position: tuple[Signal, Signal]) -> tuple[Signal, Value, TableWrite]:
    """One division for each column and row, while the beams arrive."""
    m = block(parent, "lines")
    start, lines, count = Signal(), line_write(design), Signal(range(design.scale_bits + 4))
    line, at = lines.address[:-1], delayed(m, Mux(lines.address[-1], position[1], position[0]))
    offset = delayed(m, (line << 8 | 128) - at)
    distance = delayed(m, magnitude(offset), shape=design.position_bits)
    dividing, busy = Signal(), Signal()
    load, scale = divider(m, distance, design.scale_bits, dividing)
    m.d.comb += [lines.data.scale.eq(scale), lines.data.ring.eq(delayed(m, magnitude(line - at[8:])))]
    m.d.sync += lines.enable.eq(0)
    with m.If(start):
        m.d.sync += [busy.eq(1), lines.address.eq(0)]
    with m.Elif(lines.enable):
        m.d.sync += [lines.address.eq(lines.address + 1), busy.eq(~lines.address.all())]
    with m.Elif(busy):
        m.d.sync += count.eq(count + 1)
        with m.If(count == 2):
            m.d.sync += [load(design.bins << BIN_SHIFT - 1), dividing.eq(1)]
        with m.If(count == 2 + design.scale_bits):
            m.d.sync += [count.eq(0), dividing.eq(0), lines.enable.eq(1)]
    return start, busy, lines
