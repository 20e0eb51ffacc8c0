"""The fusion core: readings stream in, and cells stream out."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal

from ... import wire
from ..design import Design
from .announcement import PREPARED_START, announcement
from .beams import beams
from .lane import TableWrite
from .marks import marks
from .parts import Stream, choice, delayed, reason, register, stream
from .placement import placement
from .prepared import prepared
from .sweep import TALL_HIT, grid


@dataclass(frozen=True)
class Core:
    """docs/fpga.md describes the ports."""

    readings: Stream
    cells: Stream
    last: Signal
    ignored: Signal
    in_reading: Signal
    refused: Signal
    reason: Signal
    sensor: Signal

    @property
    def inputs(self) -> list[Signal]:
        return [self.readings.data, self.readings.valid, self.cells.ready]

    @property
    def outputs(self) -> list[Signal]:
        status = [self.ignored, self.in_reading, self.refused, self.reason, self.sensor]
        return [self.readings.ready, self.cells.data, self.cells.valid, self.last, *status]


def core_ports(design: Design) -> Core:
    widths = {"m_axis_tlast": 1, "ignored": 32, "in_reading": 1, "refused": 1, "reason": 8, "sensor": 8}
    cells = stream("m_axis", 8 * design.plan.cell_bytes * design.lanes)
    return Core(stream("s_axis"), cells, *(Signal(width, name=name) for name, width in widths.items()))


def core(m: Module, design: Design) -> list[Signal]:
    ports = core_ports(design)
    source, cells, last, ignored, in_reading = ports.readings, ports.cells, ports.last, ports.ignored, ports.in_reading
    at, arrives, is_cloud = register(6), Signal(), Signal()

    announced = announcement(m, design, source.data, at, arrives)
    sensor = announced.sensor.value[: (len(design.sensors) - 1).bit_length()]
    placed = placement(m, design, announced, sensor)
    scan = beams(m, design, announced, placed, sensor)
    marked = marks(m, design, announced, scan.traced, sensor)
    cells_of = grid(m, design, placed.position, sensor, cells, last)
    cloud = prepared(m, design, announced, cells_of, sensor)

    def either(target: TableWrite, of_cloud: TableWrite, of_scan: TableWrite) -> None:
        for name in ("address", "data", "enable"):
            m.d.comb += getattr(target, name).eq(Mux(is_cloud, getattr(of_cloud, name), getattr(of_scan, name)))

    either(cells_of.stretches, cloud.table, marked.table)
    hit = TableWrite(*(Signal.like(signal) for signal in vars(cells_of.hit).values()))
    either(hit, cloud.hit, TableWrite(scan.hit_cell, TALL_HIT, scan.is_hit))
    m.d.sync += [late.eq(early) for late, early in zip(vars(cells_of.hit).values(), vars(hit).values(), strict=True)]
    settings = cells_of.settings
    m.d.sync += [settings.is_cloud.eq(is_cloud), settings.is_last.eq(cloud.is_last | ~is_cloud)]
    m.d.comb += [
        announced.word_address.eq(Mux(placed.busy, placed.word_address, scan.word_address)),
        Cat(settings.quadrant, settings.page, cells_of.sweep).eq(Cat(cloud.quadrant, cloud.page, cloud.sweep)),
        Cat(cloud.source.data, cloud.source.valid).eq(Cat(source.data, source.valid)),
    ]
    m.d.sync += ignored.eq(ignored + Mux(cloud.is_ignored, cloud.number, scan.is_ignored))
    with m.If(scan.entering.ready):
        m.d.sync += scan.entering.valid.eq(0)

    added, is_clearing = Signal(len(design.sensors)), Signal(init=1)
    layer, column = Signal.like(announced.layers.value), Signal.like(announced.beams.value)
    is_last_layer = delayed(m, layer == announced.layers.value)
    is_last_column = delayed(m, column == announced.beams.value)
    beam = scan.entering.data
    m.d.comb += marked.is_last_layer.eq(is_last_layer | is_clearing)

    def refuse(name: str) -> None:
        m.d.sync += ports.reason.eq(reason(name))
        m.next = "refused"

    with m.FSM(init="merge"):  # a reset may come at any moment, so the marks and the hits are cleared after it
        with m.State("kind"):
            is_prepared = source.data == wire.PREPARED.kind
            m.d.comb += source.ready.eq(1)
            m.d.sync += [at.eq(Mux(is_prepared, PREPARED_START, 0)), is_cloud.eq(is_prepared), layer.eq(0)]
            with m.If(source.valid & (added == 0)):
                m.d.sync += ignored.eq(0)
            with m.If(source.valid):
                with m.If(is_prepared | (source.data == wire.BEAMS.kind)):
                    m.next = "body"
                with m.Elif(source.data == wire.END.kind):
                    m.next = "send"
                with m.Else():
                    refuse("malformed")
        with m.State("body"):
            m.d.comb += [source.ready.eq(1), arrives.eq(source.valid), in_reading.eq(1)]
            end = Mux(is_cloud, PREPARED_START + wire.PREPARED.codec.size - 1, wire.BEAMS.codec.size - 1)
            with m.If(source.valid):
                m.d.sync += at.eq(at + 1)
                with m.If(at == end):
                    m.next = "announced"
        with m.State("announced"):
            m.next = "check"
        with m.State("check"):
            with m.If(is_cloud & announced.size.overflows):
                refuse("too_many_bytes")
            with m.Elif(~is_cloud & announced.beams.overflows):
                refuse("too_many_beams")
            with m.Elif(announced.sensor.overflows | (announced.sensor.value >= len(design.sensors))):
                refuse("unknown_sensor")
            with m.Elif(added.bit_select(sensor, 1)):
                refuse("repeated_sensor")
            with m.Else():
                m.d.sync += added.bit_select(sensor, 1).eq(1)
                m.d.comb += placed.start.eq(1)
                m.next = "place"
        with m.State("place"), m.If(~placed.busy):
            too_many = announced.layers.overflows | (announced.layers.value > choice(sensor, design.each("layers")))
            with m.If(placed.is_bad):
                refuse("bad_pose")
            with m.Elif(is_cloud):
                m.d.comb += [cloud.start.eq(1), cells_of.measure.eq(1)]
                m.next = "cloud"
            with m.Elif(too_many):
                refuse("too_many_layers")
            with m.Elif(announced.layers.value.any() & announced.beams.value.any()):
                m.d.comb += cells_of.measure.eq(1)
                m.next = "layer"
            with m.Else():
                m.next = "kind"
        with m.State("cloud"):
            m.d.comb += [source.ready.eq(cloud.source.ready), in_reading.eq(1)]
            with m.If(cloud.is_bad):
                refuse("bad_reading")
            with m.Elif(~cloud.busy):
                m.next = "kind"
        with m.State("layer"):
            m.d.sync += [layer.eq(layer + 1), column.eq(1), beam.is_first.eq(1)]
            m.next = "low byte"
        with m.State("low byte"):
            m.d.comb += [source.ready.eq(1), in_reading.eq(1)]
            m.d.sync += beam.as_value()[:8].eq(source.data)
            with m.If(source.valid):
                m.next = "high byte"
        with m.State("high byte"):
            m.d.comb += [source.ready.eq(1), in_reading.eq(1)]
            m.d.sync += [beam.as_value()[8:16].eq(source.data), beam.is_last.eq(is_last_column)]
            with m.If(source.valid):
                m.d.sync += [scan.entering.valid.eq(1), column.eq(column + 1)]
                m.next = "beam"
        with m.State("beam"), m.If(scan.entering.ready):
            m.d.sync += beam.is_first.eq(0)
            with m.If(beam.is_last):
                m.next = "drain"
            with m.Else():
                m.next = "low byte"
        with m.State("drain"), m.If(~scan.busy & ~marked.busy):
            m.next = "merge"
        with m.State("merge"):
            m.d.comb += marked.merge.eq(1)
            m.next = "merged"
        with m.State("merged"), m.If(~marked.busy):
            with m.If(~marked.is_last_layer):
                m.next = "layer"
            with m.Elif(~cells_of.busy):
                m.d.comb += cells_of.sweep.eq(1)
                m.next = "swept"
        with m.State("swept"), m.If(~cells_of.busy):
            m.d.comb += cells_of.forget.eq(is_clearing)
            m.d.sync += is_clearing.eq(0)
            m.next = "kind"
        with m.State("send"):
            m.d.comb += cells_of.send.eq(1)
            m.next = "sent"
        with m.State("sent"), m.If(cells.passes & last):
            m.d.comb += cells_of.forget.eq(1)
            m.d.sync += added.eq(0)
            m.next = "kind"
        with m.State("refused"):
            m.d.comb += ports.refused.eq(1)
    m.d.comb += ports.sensor.eq(announced.sensor.value)
    return [*ports.inputs, *ports.outputs]
