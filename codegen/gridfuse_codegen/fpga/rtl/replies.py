"""Writes packets from scripts, which the wire schema lays out: a script says where each byte comes from."""

from collections.abc import Mapping
from dataclasses import dataclass

from amaranth import Cat, Module, Signal, Value

from ... import __version__, wire
from ..design import MAX_BEAMS, MAX_PREPARED, Design
from .core import Core
from .packets import HEADER_BYTES, ROOM, Received, sender
from .parts import Stream, block, delayed, place_of, ram, read, register, stream

_LITERAL, _PACKET, _REGISTER, _COUNTER, _RUNS, _FINISH = (source << 8 for source in range(6))
COUNTERS = [field.name for field in wire.HEALTH.fields]
Script = list[int]


@dataclass(frozen=True)
class Replies:
    scripts: Mapping[str, int]
    script: Signal
    start: Signal
    busy: Value
    restart: Signal
    """The next packet is part 0."""
    index: Value
    """Of the packet's byte, or four times that of the counter."""


def _scripts(design: Design, registers: Mapping[str, Value]) -> dict[str, Script]:
    own, first = {}, 0
    for name, value in registers.items():
        own[name] = [_REGISTER | first + index for index in range(-(-len(value) // 8))]
        first += len(own[name])

    def script(message: wire.Message, tail: Script | bytes = b"", **given: int | Script) -> Script:
        values = {"sequence": [_PACKET | at for at in range(4)], "part": own["part"], "kind": message.kind, **given}
        steps: Script = []
        for field in (*wire.HEADER.fields, *message.fields):
            value, size = values[field.name], field.item_bytes
            steps += value.to_bytes(size, "little") if isinstance(value, int) else (value + [_LITERAL] * size)[:size]
        return [*steps, *tail, _FINISH]

    def failed(message: wire.Message, size: str, capacity: int) -> Script:
        sent = {name: [_PACKET | HEADER_BYTES + at for at in place_of(message, name)] for name in (size, "sensor")}
        return script(wire.FAILED, size=sent[size], capacity=capacity, sensor=sent["sensor"], reason=own["reason"])

    plan = design.plan
    counters = {name: [_COUNTER | 4 * index + at for at in range(4)] for index, name in enumerate(COUNTERS)}
    welcome = script(
        wire.WELCOME,
        f"{plan.board.name}\0rtl\0{__version__}\0".encode(),
        protocol=wire.PROTOCOL_VERSION,
        chunk_bytes=wire.SMALL_CHUNK_BYTES,
        rig_hash=plan.rig.digest,
        width=plan.width,
        height=plan.height,
        cell_bytes=plan.cell_bytes,
        threads=1,
        max_beams=MAX_BEAMS,
        max_points=0,
        offered=wire.GRID.bit,
        window=2,
        buffer_bytes=design.options.queue_bytes,
        stale_us=wire.stale_us(plan.rig),
    )
    return {
        "welcome": welcome,
        "health": script(wire.HEALTH, b"", part=[_PACKET | 4, _PACKET | 5], **(counters | {"stale": own["stale"]})),
        "result": script(wire.RESULT, [_RUNS], which=wire.GRID.bit, runs=1),
        "done": script(wire.DONE, given=own["given"], ignored=own["ignored"]),
        "failed": script(wire.FAILED, size=0, capacity=0, sensor=own["sensor"], reason=own["reason"]),
        "too_many_beams": failed(wire.BEAMS, "beams", MAX_BEAMS),
        "too_many_bytes": failed(wire.PREPARED, "size", MAX_PREPARED),
        "too_many_points": failed(wire.POINTS, "count", 0),
        "stale": script(wire.STALE, sequence=own["settled"], part=0),
    }


@dataclass(frozen=True)
class Runs:
    content: Stream
    """A run's length less 1, then its value."""
    is_last: Signal
    discards: Signal


def runs(parent: Module, design: Design, core: Core) -> Runs:
    m = block(parent, "runs")
    bits = 8 * design.plan.cell_bytes
    content, is_last = stream("run", 8 + bits), Signal()
    extra, value = content.data[:8], content.data[8:]
    cells, left, ends, is_open = register(len(core.cells.data)), Signal(range(design.lanes + 1)), Signal(), Signal()
    m.d.comb += core.cells.ready.eq((left == 0) & ~ends)
    with m.If(core.cells.passes):
        m.d.sync += [cells.eq(core.cells.data), left.eq(design.lanes), ends.eq(core.last)]
    with m.If(content.valid), m.If(content.ready):
        m.d.sync += Cat(content.valid, is_open, is_last).eq(0)
        with m.If(is_last):
            m.d.sync += ends.eq(0)
    with m.Elif(left == 0):
        m.d.sync += [content.valid.eq(ends), is_last.eq(ends)]
    with m.Elif(is_open & ((cells[:bits] != value) | (extra == wire.LONGEST_RUN - 1))):
        m.d.sync += content.valid.eq(1)
    with m.Else():
        m.d.sync += [value.eq(cells), extra.eq(extra + 1), is_open.eq(1), cells.eq(cells >> bits), left.eq(left - 1)]
        with m.If(~is_open):
            m.d.sync += extra.eq(0)
    return Runs(content, is_last, Signal())


def replies(
    parent: Module, design: Design, line: Stream, packet: Received, grid: Runs, counter: Value, **registers: Value
) -> Replies:
    """`counter` is the one at `index`, within two cycles."""
    m = block(parent, "replies")
    out, part, restart, start = sender(m, line), register(16), Signal(), Signal()
    registers["part"] = part
    steps: Script = []
    starts = {}
    for name, each in _scripts(design, registers).items():
        starts[name] = len(steps)
        steps += each
    script, at = Signal(range(len(steps))), register(range(len(steps)))
    step = read(m, ram(m, 11, len(steps), steps), at)
    source, index = delayed(m, step[8:]) << 8, delayed(m, step[:8])
    padded = Cat(Cat(value, *[0] * (-len(value) % 8)) for value in registers.values())
    wait, run_byte = Signal(3), Signal(range(design.plan.cell_bytes + 1))
    m.d.comb += grid.content.ready.eq(grid.discards)
    with m.If(restart):
        m.d.sync += part.eq(0)

    with m.FSM() as fsm:
        with m.State("idle"):
            m.d.sync += at.eq(script)
            with m.If(start):
                m.next = "fetch"
        with m.State("fetch"):
            m.d.sync += [wait.eq(wait + 1), out.content.data.eq(index)]
            with m.If(source == _PACKET):
                m.d.sync += out.content.data.eq(packet.byte)
            with m.If(source == _REGISTER):
                m.d.sync += out.content.data.eq(padded.word_select(index[:4], 8))
            with m.If(source == _COUNTER):
                m.d.sync += out.content.data.eq(counter.word_select(index[:2], 8))
            with m.If(wait[2]):
                m.d.sync += [wait.eq(0), at.eq(at + 1)]
                m.next = "put"
                with m.If(source == _RUNS):
                    m.next = "run"
                with m.If(source == _FINISH):
                    m.next = "finish"
        with m.State("put"):
            m.d.comb += out.content.valid.eq(1)
            with m.If(out.content.ready):
                m.next = "fetch"
        with m.State("run"), m.If(grid.content.valid):
            m.d.sync += out.content.data.eq(grid.content.data.word_select(run_byte, 8))
            m.next = "put run"
        with m.State("put run"):
            m.d.comb += out.content.valid.eq(1)
            with m.If(out.content.ready):
                m.d.sync += run_byte.eq(run_byte + 1)
                m.next = "run"
                with m.If(run_byte == design.plan.cell_bytes):
                    m.d.comb += grid.content.ready.eq(1)
                    m.d.sync += run_byte.eq(0)
                    with m.If(grid.is_last | (out.size >= ROOM - 16)):
                        m.next = "fetch"
        with m.State("finish"), m.If(out.content.ready):
            m.d.comb += out.finish.eq(1)
            m.d.sync += part.eq(part + 1)
            m.next = "sent"
        with m.State("sent"), m.If(out.content.ready):
            m.next = "idle"
    assert len(padded) <= 16 * 8
    return Replies(starts, script, start, ~fsm.ongoing("idle"), restart, index)
