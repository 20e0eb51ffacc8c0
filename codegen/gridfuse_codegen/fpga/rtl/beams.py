"""Follows each beam of a scan to its bin and its end, by the arithmetic of docs/fusion.md.

A beam enters every `BEAM_CYCLES` cycles and takes three periods. `at(t)` is the cycle t of a beam's way, so a register
that is written only then keeps that beam's value up to t + BEAM_CYCLES. The others hold for a single cycle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from amaranth import Array, Cat, Const, EnableInserter, Module, Mux, Signal, Value, signed
from amaranth.lib.data import StructLayout

from ...constants import quarter_sine
from ..design import BEAM_CYCLES, Design
from .announcement import Announcement, word_of
from .parts import (
    Stream,
    block,
    choice,
    delayed,
    divider,
    magnitude,
    negated,
    quadrant_of,
    ram,
    read,
    register,
    smaller,
    stream,
    times,
    with_carry,
)
from .placement import Placement

_PASSES, _HIT = 1, 2
At = Callable[..., Value]


def traced_layout(design: Design) -> StructLayout:
    """`ring` is along the quadrant's axis, and `seam_ring` the smaller coordinate. `aimed` is 0 for no direction."""
    rings = dict.fromkeys(("ring", "seam_ring"), design.ring_bits)
    flags = dict.fromkeys(("aimed", "counts", "hits", "is_first", "is_last"), 1)
    return StructLayout({"bin": range(4 * design.bins), "quadrant": 2, **rings, **flags})


@dataclass(frozen=True)
class Beams:
    entering: Stream
    traced: Stream
    busy: Value
    word_address: Value
    hit_cell: Signal
    is_hit: Signal
    is_ignored: Signal


def beams(parent: Module, design: Design, announced: Announcement, placed: Placement, sensor: Value) -> Beams:
    outer, m = block(parent, "beams"), Module()
    entering = stream("beam", StructLayout({"range": 14, "kind": 2, "is_first": 1, "is_last": 1}))
    traced = stream("traced", traced_layout(design))
    phase, moves = Signal(BEAM_CYCLES, init=1), Signal()
    outer.submodules.pipeline = EnableInserter(moves)(m)
    m.d.sync += phase.eq(phase.rotate_left(1))

    def at(*cycles: int) -> Value:
        return Cat(phase[cycle % BEAM_CYCLES] for cycle in cycles).any()

    def held(cycle: int, value: Value, shape: Any = None) -> Any:
        kept = Signal(shape or Value.cast(value).shape(), reset_less=True, src_loc_at=1)
        with m.If(at(cycle)):
            m.d.sync += kept.eq(value)
        return kept

    occupied = Signal(3)
    with outer.If(phase[-1] | ~moves):
        outer.d.sync += moves.eq(~traced.valid & (entering.valid | occupied.any()))
    outer.d.comb += entering.ready.eq(moves & at(0))
    with m.If(at(0)):
        m.d.sync += occupied.eq(Cat(entering.valid, occupied))
    beam = held(0, entering.data, entering.data.shape())

    angle = register(64)  # added 16 bits at a time
    carry, limb = register(1), Cat(at(2, 4), at(3, 4))
    with m.If(at(1) & beam.is_first):
        m.d.sync += angle.eq(1 << 31)
    with m.If(at(3, 4, 5, 6) & occupied[0]):
        total = with_carry(angle[:16], announced.word, carry & ~at(3))
        m.d.sync += Cat(angle, carry).eq(Cat(angle[16:], total[:17]))
    word_address = Mux(beam.is_first, word_of("first_angle"), word_of("angle_step")) | limb

    def own(name: str) -> Value:
        return choice(sensor, design.each(name))

    def sees(start: int, span: int) -> Value:
        is_past, is_short = angle[32:] >= start, angle[32:] <= (start + span) % 2**32
        return is_past & is_short if start + span < 2**32 else is_past | is_short

    in_view = held(8, Array(delayed(m, sees(row["view_start"], row["view_span"])) for row in design.sensors)[sensor])
    in_range = held(8, (beam.range >= own("min_range")) & (beam.range <= own("max_range")))
    is_usable = held(12, in_view & in_range & ((beam.kind == _PASSES) | (beam.kind == _HIT)))
    beam = held(12, beam, beam.shape())
    sine, cosine = _sine_and_cosine(m, at, held, angle[32:])

    # Four coordinates pass through the same multipliers: x and y in the grid, then on the vehicle for the masks.
    entries, origins = list(placed.rotation), list(placed.position)
    if any(design.each("mask_count")):
        entries += [choice(sensor, [r[k][j] for r in design.each("rotation")]) for k in range(2) for j in range(2)]
        origins += [choice(sensor, [p[k] for p in design.each("position")]) for k in range(2)]
    entry, factor = register(signed(16)), delayed(m, Mux(at(15, 17, 19, 21), cosine, sine))
    origin = register(signed(design.position_bits + 1))
    for index, value in enumerate(entries):
        with m.If(at(15 + index)):
            m.d.sync += entry.eq(value)
    for index, value in enumerate(origins):
        with m.If(at(21 + 2 * index)):
            m.d.sync += origin.eq(value)
    product, turned = delayed(m, entry * factor, shape=signed(32)), register(signed(32))
    m.d.sync += turned.eq(Mux(at(17, 19, 21, 23), 8192, turned) + product)
    direction = delayed(m, turned.shift_right(14))  # x at 20, y at 22
    reach = delayed(m, direction * (held(18, beam.range) if len(origins) > 2 else beam.range), shape=signed(32))
    reach = delayed(m, times(reach.shift_right(8), design.plan.range_unit).shift_right(7))
    end = delayed(m, origin + reach)  # x at 23, y at 25, and on the vehicle at 27 and 29

    is_masked = Const(0)
    for number, row in enumerate(design.sensors):
        for left, right, bottom, top in row["masks"][: row["mask_count"]]:
            within = held(27, (end >= left) & (end <= right))
            is_masked |= held(29, within & (end >= bottom) & (end <= top) & (sensor == number))

    dx, dy = held(20, direction), held(22, direction)
    quadrant, across, aimed = quadrant_of(delayed(m, dx + dy), delayed(m, dx - dy))
    quadrant, aimed, across = held(24, quadrant), held(24, aimed), delayed(m, across, shape=18)
    bin_bits = design.bin_bits
    load, bin_ = divider(m, held(25, magnitude(Mux(quadrant[0], dy, dx)), 17), bin_bits, at(*range(27, 27 + bin_bits)))
    with m.If(at(25)):
        m.d.sync += load(times(across, design.bins // 2))

    column, row = held(23, end[8:].as_signed()), held(25, end[8:].as_signed())
    rings = delayed(m, magnitude(delayed(m, end.shift_right(8) - delayed(m, origin.shift_right(8)))))
    rings = delayed(m, smaller(rings, design.side), shape=design.ring_bits)
    ring_x, ring_y = held(26, rings), held(28, rings)
    counts = held(30, held(24, is_usable) & aimed & ~is_masked)
    beam = held(24, beam, beam.shape())
    hits = held(31, counts & (beam.kind == _HIT))

    width, height = design.plan.width, design.plan.height
    in_grid = delayed(m, (column >= 0) & (column < width) & (row >= 0) & (row < height))
    hit_cell = delayed(m, times(row[: design.ring_bits], width) + column, shape=range(width * height))
    is_hit, is_ignored = Signal(), Signal()
    m.d.sync += is_hit.eq(at(32) & occupied[2] & hits & in_grid)
    m.d.sync += is_ignored.eq(at(32) & occupied[2] & ~counts)

    with outer.If(traced.ready):
        outer.d.sync += traced.valid.eq(0)
    with outer.If(moves & at(36)):
        fields = {
            "bin": times(quadrant, design.bins) + bin_,
            "quadrant": quadrant,
            "ring": Mux(quadrant[0], ring_y, ring_x),
            "seam_ring": smaller(ring_x, ring_y),
            "aimed": aimed,
            "counts": counts,
            "hits": hits,
            "is_first": beam.is_first,
            "is_last": beam.is_last,
        }
        outer.d.sync += [traced.valid.eq(occupied[2]), *(traced.data[name].eq(fields[name]) for name in fields)]
    busy = entering.valid | occupied.any() | traced.valid
    return Beams(entering, traced, busy, word_address, hit_cell, is_hit, is_ignored)


def _sine_and_cosine(m: Module, at: At, held: Callable[..., Any], angle: Value) -> tuple[Value, Value]:
    """From an angle at cycle 7. The cosine holds from cycle 15, and the sine from 16."""
    rounded = held(7, angle[8:] + angle[7], 24)
    # Within a half turn, the two acute angles are its low 22 bits and what those lack of a quarter turn.
    is_lacking = rounded[22] ^ at(8)
    acute = delayed(m, negated(rounded[:22], is_lacking), shape=23)
    table = ram(m, 24, 256, [low | (high - low) << 16 for low, high in pairwise(quarter_sine()[:257])])
    entry = delayed(m, read(m, table, acute[14:22]))
    rise = delayed(m, entry[16:] * delayed(m, acute[:14], 2))
    base = delayed(m, entry[:16] | delayed(m, acute[22], 2) << 15)
    size = delayed(m, with_carry(base, rise[14:], rise[13]), shape=16)
    value = delayed(m, negated(Cat(size, 0), rounded[23] ^ (rounded[22] & at(13))), shape=signed(17))
    return held(15, value), held(14, value)
