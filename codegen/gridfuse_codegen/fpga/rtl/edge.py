"""The wire protocol around the core, as gf_edge.c has it."""

from dataclasses import dataclass

from amaranth import Cat, ClockSignal, Instance, Module, Mux, ResetSignal, Signal, Value

from ... import wire
from ..design import Design
from .core import core_ports
from .packets import HEADER_BYTES, receiver
from .parts import Stream, block, delay_line, delayed, place_of, ram, read, reason, register, stream, with_carry, write
from .replies import COUNTERS, replies, runs


@dataclass(frozen=True)
class Edge:
    received: Stream
    sent: Stream
    overrun: Signal
    """A pulse for each byte that found no room."""
    idle: Signal
    """Nothing will be sent before more is received, or the results go stale."""

    @property
    def inputs(self) -> list[Signal]:
        return [self.received.data, self.received.valid, self.sent.ready, self.overrun]

    @property
    def outputs(self) -> list[Signal]:
        return [self.received.ready, self.sent.data, self.sent.valid, self.idle]


def edge_ports() -> Edge:
    return Edge(stream("s_axis"), stream("m_axis"), Signal(name="overrun"), Signal(name="idle"))


def instance(name: str, inputs: list[Signal], outputs: list[Signal], reset: Value) -> Instance:
    ports = {f"{way}_{signal.name}": signal for way, side in (("i", inputs), ("o", outputs)) for signal in side}
    return Instance(name, i_clk=ClockSignal(), i_rst=reset, **ports)


def edge(m: Module, design: Design) -> list[Signal]:
    ports, core, abandons = edge_ports(), core_ports(design), Signal()
    m.submodules.core = instance("gf_core", core.inputs, core.outputs, delayed(m, ResetSignal() | abandons))
    packet, grid = receiver(m, ports.received), runs(m, design, core)
    sequence, part, kind = packet.header.values()
    in_session, in_frame, has_reading, is_stale = Signal(), Signal(), Signal(), Signal(init=1)
    next_part, why, wants_grid = Signal(16), Signal(4), Signal()
    not_settled = Signal(32)  # the last frame that is over, with its bits inverted, as a subtraction needs them
    ahead = delayed(m, sequence + not_settled, shape=32)  # how many frames lie between it and this one

    counter, counted, counts, clears, by_ahead, by_one = Signal(32), Signal(3), Signal(), Signal(), Signal(), Signal()
    registers = {"settled": ~not_settled, "ignored": core.ignored, "sensor": core.sensor, "reason": why}
    reply = replies(m, design, ports.sent, packet, grid, counter, **registers, given=wants_grid, stale=is_stale)
    address = Mux(reply.busy, reply.index[2:], counted)
    is_counting = _counters(m, design, address, counter, counts, clears, Mux(by_ahead, ahead, 0), by_one)

    def is_a(*messages: wire.Message) -> Value:
        return delayed(m, Cat(kind == message.kind for message in messages).any())

    def fits(message: wire.Message) -> Value:
        least = HEADER_BYTES + message.codec.size + wire.CRC_BYTES
        return (kind == message.kind) & (packet.size >= least if message.tail else packet.size == least)

    is_request = delayed(m, Cat(map(fits, wire.TO_EDGE)).any())
    is_hello, is_poll, is_begin, is_data, is_end = map(is_a, (wire.HELLO, wire.POLL, wire.BEGIN, wire.DATA, wire.END))
    is_points, is_for_classifier = is_a(wire.POINTS), is_a(*wire.FOR_CLASSIFIER)
    is_ahead, is_next_part = delayed(m, ahead.any()), delayed(m, part == next_part)
    arrived = delay_line(m, packet.arrived & ~packet.release, 2).all()

    at, is_kind = register(8), register(1)
    is_past = delayed(m, at + wire.CRC_BYTES == packet.size)
    m.d.comb += [packet.address.eq(Mux(reply.busy, reply.index, at))]
    has_overrun, waits, has_last_run = Signal(), Signal(2), Signal()
    silence = Signal(design.stale_cycles.bit_length() + 1)  # its top bit rises when the time is up
    with m.If(~silence[-1]):
        m.d.sync += silence.eq(silence + 1)
    with m.If(grid.content.passes & grid.is_last):
        m.d.sync += has_last_run.eq(1)
    m.d.sync += [reply.start.eq(0), counts.eq(0)]
    is_busy = reply.start | reply.busy | counts | is_counting

    def count(name: str, amount: tuple[Value, Value] = (0, 1)) -> None:
        m.d.sync += [counted.eq(COUNTERS.index(name)), by_ahead.eq(amount[0]), by_one.eq(amount[1]), counts.eq(1)]

    def send(script: str, then: str) -> None:
        m.d.sync += [reply.script.eq(reply.scripts[script]), reply.start.eq(1)]
        m.next = then

    def fail(name: str, script: str = "failed") -> None:
        m.d.sync += why.eq(reason(name))
        send(script, "failed")

    def settle(before: Value = 0) -> None:
        m.d.comb += abandons.eq(in_frame)
        m.d.sync += [not_settled.eq(~(sequence - before)[:32]), in_frame.eq(0), next_part.eq(0), has_reading.eq(0)]

    with m.FSM():
        with m.State("idle"), m.If(~is_busy):
            m.d.comb += reply.restart.eq(1)
            with m.If(has_overrun):
                m.d.sync += has_overrun.eq(0)
                count("overruns")
            with m.Elif(silence[-1] & ~is_stale):
                m.d.sync += is_stale.eq(1)
                count("input_gaps")
                m.next = "stale"
            with m.Elif(arrived):
                m.next = "sort"
            with m.Else():
                m.d.comb += ports.idle.eq(ports.received.ready)
        with m.State("stale"), m.If(~is_busy):
            send("stale", "idle")
        with m.State("sort"):
            m.next = "release"
            with m.If(~packet.is_intact):
                count("corrupt_packets")
            with m.Elif(~is_request):
                count("skipped_packets")
            with m.Elif(is_hello):
                m.d.sync += [in_session.eq(1), is_stale.eq(1), counted.eq(0)]
                m.next = "hello"
            with m.Elif(~in_session), m.If(is_end | is_poll):
                m.d.sync += why.eq(reason("no_session"))
                send("failed", "release")
            with m.Elif(is_poll & ahead[-1]):
                send("health", "release")
            with m.Elif(is_for_classifier | ahead[-1]):
                count("skipped_packets")
            with m.Elif(is_poll | is_ahead):
                count("frames_lost", (1, is_poll))
                m.next = "lose"
            with m.Else():
                m.next = "advance"
        with m.State("hello"):
            m.d.comb += clears.eq(1)
            m.d.sync += counted.eq(counted + 1)
            settle()
            with m.If(counted.all()):
                send("welcome", "release")
        with m.State("lose"), m.If(~is_busy):
            settle(~is_poll)
            m.next = "lost"
            with m.If(is_poll):
                send("health", "release")
        with m.State("lost"):  # the core's reset takes effect
            m.next = "advance"
        with m.State("advance"), m.If(core.readings.ready | core.refused):
            m.d.sync += [next_part.eq(next_part + 1), at.eq(HEADER_BYTES), is_kind.eq(~is_data)]
            with m.If(~is_next_part):
                fail("lost")
            with m.Elif(core.refused):
                m.next = "taken"
            with m.Elif((is_begin == in_frame) | (is_data != core.in_reading)):
                fail("malformed")
            with m.Elif(is_points):
                fail("too_many_points", "too_many_points")
            with m.Elif(is_begin):
                m.d.sync += [in_frame.eq(1), at.eq(HEADER_BYTES + place_of(wire.BEGIN, "wanted").start)]
                m.next = "fetch"
            with m.Else():
                m.d.sync += has_reading.eq(has_reading | ~is_end)
                m.next = "fetch"
        with m.State("fetch"):
            m.d.sync += [waits.eq(waits + 1), core.readings.data.eq(Mux(is_kind, kind, packet.byte))]
            with m.If(waits[1]):
                m.d.sync += waits.eq(0)
                m.next = "forward"
                with m.If(is_begin):
                    m.d.sync += wants_grid.eq((packet.byte & wire.GRID.bit).any())
                    m.next = "release"
                with m.Elif(is_past & ~is_kind):
                    m.next = "taken"
        with m.State("forward"):
            is_due = is_kind | core.in_reading
            m.d.comb += core.readings.valid.eq(is_due)
            with m.If(core.refused):
                m.next = "taken"
            with m.Elif(core.readings.ready & ~is_due):
                fail("malformed")
            with m.Elif(core.readings.ready):
                m.d.sync += [at.eq(at + ~is_kind), is_kind.eq(0), has_last_run.eq(0)]
                m.next = "fetch"
                with m.If(is_end):
                    m.next = "answer"
        with m.State("taken"):
            with m.If(core.refused):
                m.d.sync += why.eq(core.reason)
                send("failed", "failed")
                for name in ("too_many_beams", "too_many_bytes"):
                    with m.If(core.reason == reason(name)):
                        send(name, "failed")
            with m.Elif(core.readings.ready):
                m.next = "release"
        with m.State("answer"), m.If(~is_busy):
            with m.If(has_last_run):
                m.d.sync += in_frame.eq(0)
                with m.If(has_reading):  # a frame without one must not keep old results fresh
                    m.d.sync += [is_stale.eq(0), silence.eq((1 << len(silence) - 1) - design.stale_cycles)]
                send("done", "done")
            with m.Elif(wants_grid):
                send("result", "answer")
            with m.Else():
                m.d.comb += grid.discards.eq(1)
        with m.State("done"), m.If(~is_busy):
            count("frames_done")
            m.next = "settle"
        with m.State("failed"), m.If(~is_busy):
            count("frames_refused")
            with m.If(why == reason("lost")):
                count("frames_lost")
            m.next = "settle"
        with m.State("settle"):
            settle()
            m.next = "release"
        with m.State("release"), m.If(~is_busy):
            m.d.comb += packet.release.eq(1)
            m.next = "idle"
    with m.If(ports.overrun):
        m.d.sync += has_overrun.eq(1)
    return [*ports.inputs, *ports.outputs]


def _counters(
    parent: Module,
    design: Design,
    address: Value,
    value: Signal,
    counts: Value,
    clears: Value,
    amount: Value,
    carry: Value,
) -> Value:
    """The counters of `health`, in RAM. Returns whether one is being raised."""
    m = block(parent, "counters")
    memory, counting = ram(m, 32, len(COUNTERS)), delay_line(m, counts, 1 + design.ram_delay)
    m.d.comb += value.eq(delayed(m, read(m, memory, address), design.ram_delay))
    write(m, memory, address, Mux(clears, 0, with_carry(value, amount, carry)), clears | counting[-1])
    return counting.any()
