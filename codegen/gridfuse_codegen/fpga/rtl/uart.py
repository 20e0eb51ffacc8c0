"""The top level: the edge behind a UART with 8 data bits, no parity and one stop bit."""

from amaranth import Cat, Module, ResetSignal, Signal
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.fifo import SyncFIFOBuffered

from ..design import Design
from .edge import edge_ports, instance
from .parts import Stream, block


def top(m: Module, design: Design) -> list[Signal]:
    edge, rx, tx = edge_ports(), Signal(name="uart_rx", init=1), Signal(name="uart_tx", init=1)
    m.submodules.edge = instance("gf_edge", edge.inputs, edge.outputs, ResetSignal())
    queue = m.submodules.queue = SyncFIFOBuffered(width=8, depth=design.options.queue_bytes + 1)
    _receive(block(m, "receive"), design.bit_cycles, rx, queue.w_data, queue.w_en)
    _transmit(block(m, "transmit"), design.bit_cycles, tx, edge.sent)
    m.d.sync += edge.overrun.eq(queue.w_en & ~queue.w_rdy)
    m.d.comb += [Cat(edge.received.data, edge.received.valid).eq(Cat(queue.r_data, queue.r_rdy))]
    m.d.comb += queue.r_en.eq(edge.received.ready)
    return [rx, tx]


def _receive(m: Module, bit_cycles: int, pin: Signal, byte: Signal, arrives: Signal) -> None:
    level, timer, bits_left = Signal(init=1), Signal(range(bit_cycles)), Signal(range(11))
    m.submodules.synchronizer = FFSynchronizer(pin, level, init=1)
    m.d.sync += [timer.eq(timer - 1), arrives.eq(0)]
    with m.If(bits_left == 0), m.If(~level):
        m.d.sync += [timer.eq(bit_cycles // 2 - 1), bits_left.eq(10)]
    with m.Elif(timer == 0):
        m.d.sync += [timer.eq(bit_cycles - 1), bits_left.eq(bits_left - 1)]
        with m.If(bits_left == 1):
            m.d.sync += arrives.eq(level)
        with m.Elif((bits_left == 10) & level):  # a glitch, and no start bit
            m.d.sync += bits_left.eq(0)
        with m.Else():
            m.d.sync += byte.eq(Cat(byte[1:], level))


def _transmit(m: Module, bit_cycles: int, pin: Signal, source: Stream) -> None:
    timer, bits_left, byte = Signal(range(bit_cycles)), Signal(range(11)), Signal(8)
    m.d.sync += timer.eq(timer - 1)
    with m.If(bits_left == 0):
        m.d.comb += source.ready.eq(1)
        with m.If(source.valid):
            m.d.sync += [pin.eq(0), byte.eq(source.data), timer.eq(bit_cycles - 1), bits_left.eq(10)]
    with m.Elif(timer == 0):
        m.d.sync += [Cat(pin, byte).eq(Cat(byte, 1)), timer.eq(bit_cycles - 1), bits_left.eq(bits_left - 1)]
