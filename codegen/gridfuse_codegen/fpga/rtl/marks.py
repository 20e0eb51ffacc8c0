"""Turns traced beams into each bin's free stretches."""

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from ...sensor_model import MAX_STRETCHES
from ..design import Design
from .announcement import Announcement
from .beams import traced_layout
from .lane import TableWrite, table_write
from .parts import Stream, block, delay_line, delayed, ram, read, register, smaller, with_carry, write


@dataclass(frozen=True)
class Marks:
    merge: Signal
    """Ends a layer. Each bin keeps its four farthest ends, and the table gets the stretches so far."""
    is_last_layer: Signal
    """Held during a merge, it leaves the marks clear."""
    busy: Value
    table: TableWrite


def marks(parent: Module, design: Design, announced: Announcement, traced: Stream, sensor: Value) -> Marks:
    m = block(parent, "marks")
    turn, bits = 4 * design.bins, design.ring_bits
    unmarked = Const(-1, signed(bits)).as_unsigned()
    merge, is_last_layer = Signal(), Signal()
    beam, other, first = traced.data, register(traced_layout(design)), register(traced_layout(design))
    closing = Signal()

    # The angle that the layer's beams cover. It closes if that is short of a turn, but not with 2¼ more gaps.
    covered, gaps, (gap, carry) = register(33), Signal(2), announced.gap
    adds, is_quarter = Signal(), gaps == 2
    with m.If(adds & ~covered[-1]):
        quarter_carry = carry & (gap[:2].all() | ~is_quarter)
        m.d.sync += covered.eq(with_carry(covered, Mux(is_quarter, gap[2:], gap), quarter_carry))

    bin_, apart = register(range(turn)), register(signed(len(beam.bin) + 1))
    is_pair, upward, end, shadow = register(1), register(1), register(bits), register(bits)
    own_ring, other_ring = register(bits), register(bits)
    with m.FSM() as fsm:
        with m.State("idle"):
            m.d.sync += [closing.eq(0), bin_.eq(0)]
            with m.If(merge):
                m.next = "merge"
            with m.Elif(traced.valid):
                m.d.comb += adds.eq(1)
                with m.If(beam.is_first):
                    m.d.sync += [first.eq(beam), covered.eq(0)]
                m.next = "pair"
        with m.State("pair"):
            is_seam = beam.quadrant != other.quadrant
            m.d.sync += [
                own_ring.eq(Mux(is_seam, beam.seam_ring, beam.ring)),
                other_ring.eq(Mux(is_seam, other.seam_ring, other.ring)),
                apart.eq(other.bin - beam.bin),
                is_pair.eq(beam.aimed & other.aimed & (closing | announced.dense & ~beam.is_first)),
                bin_.eq(beam.bin),
                end.eq(Mux(beam.counts, beam.ring, unmarked)),
                shadow.eq(Mux(beam.hits, beam.ring, unmarked)),
            ]
            m.next = "alone"
        with m.State("alone"):
            own_is_nearer = own_ring < other_ring
            takes_own = beam.hits & (own_is_nearer | ~other.hits)
            m.d.sync += [
                end.eq(Mux(beam.counts & other.counts, Mux(own_is_nearer, own_ring, other_ring), unmarked)),
                shadow.eq(Mux(takes_own, own_ring, Mux(other.hits, other_ring, unmarked))),
                upward.eq(Mux(apart[-1], apart < -(turn // 2), apart <= turn // 2)),
            ]
            m.next = "settle"
        with m.State("settle"):  # the walk starts in the bin that is being written
            m.next = "start"
        with m.State("start"):
            with m.If(is_pair):
                m.next = "walk"
            with m.Else():
                m.next = "next"
        with m.State("walk"):
            up, down = Mux(bin_ == turn - 1, 0, bin_ + 1), Mux(bin_ == 0, turn - 1, bin_ - 1)
            m.d.sync += bin_.eq(Mux(upward, up, down))
            with m.If(bin_ == other.bin):
                m.next = "next"
        with m.State("next"):
            with m.If(beam.is_last & announced.dense & ~covered[-1] & ~closing):
                m.d.sync += [other.eq(first), closing.eq(1)]
                m.next = "close"
            with m.Else():
                m.d.sync += other.eq(beam)
                m.d.comb += traced.ready.eq(1)
                m.next = "idle"
        with m.State("close"):
            m.d.comb += adds.eq(~gaps.all())
            m.d.sync += gaps.eq(gaps + 1)
            with m.If(gaps.all() & covered[-1]):
                m.next = "pair"
            with m.Elif(gaps.all()):
                m.next = "next"
        with m.State("merge"):
            m.d.sync += bin_.eq(bin_ + 1)
            with m.If(bin_ == turn - 1):
                m.next = "idle"

    wait = design.ram_delay
    marking = delay_line(m, fsm.ongoing("walk") | fsm.ongoing("alone") & beam.aimed, 1 + wait)
    merging = delay_line(m, fsm.ongoing("merge"), 4 + wait)
    memory = ram(m, 2 * bits, turn)
    mark, marked_bin = delayed(m, read(m, memory, bin_), wait), delayed(m, bin_, 1 + wait)
    lowered = Cat(smaller(mark[:bits], delayed(m, end, 1 + wait)), smaller(mark[bits:], delayed(m, shadow, 1 + wait)))
    cleared = Cat(unmarked, Mux(is_last_layer, unmarked, mark[bits:]))
    write(m, memory, marked_bin, Mux(merging[wait], cleared, lowered), marking[wait] | merging[wait])

    kept_memory = ram(m, MAX_STRETCHES * bits, turn)
    kept = delayed(m, read(m, kept_memory, bin_), wait)
    ends = [kept.word_select(index, bits) for index in range(MAX_STRETCHES)]  # nearest first
    new = mark[:bits]
    passed = [(new > each) & (new != unmarked) for each in ends]
    ends = [
        delayed(m, Mux(passes_next, following, Mux(passes, new, each)))
        for each, following, passes, passes_next in zip(ends, [*ends[1:], 0], passed, [*passed[1:], 0], strict=True)
    ]
    merged_bin, limit = delayed(m, marked_bin), delayed(m, mark[bits:])
    write(m, kept_memory, merged_bin, Mux(is_last_layer, 0, Cat(ends)), merging[wait + 1])

    within = Signal(range(design.bins))  # the bin's number in its quadrant
    with m.If(merging[wait]):
        m.d.sync += within.eq(Mux(within == design.bins - 1, 0, within + 1))
    firsts = [ring for number in range(len(design.sensors)) for ring in design.first_rings(number, 1 << len(within))]
    first_ring = read(m, ram(m, bits, len(firsts), firsts), Cat(within, sensor))
    table = table_write(design)
    m.d.sync += [table.address.eq(merged_bin), table.data.rings.eq(Cat(first_ring, (smaller(e, limit) for e in ends)))]
    m.d.comb += table.enable.eq(merging[wait + 2])
    for index in range(MAX_STRETCHES):
        m.d.comb += table.data.levels[index].eq(MAX_STRETCHES - index)
    return Marks(merge, is_last_layer, ~fsm.ongoing("idle") | marking.any() | merging.any(), table)
