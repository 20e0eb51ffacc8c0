"""Takes in the body of a `beams` or `prepared` message."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value, signed

from ... import wire
from ..design import MAX_BEAMS, MAX_PREPARED, Design
from .parts import block, choice, delayed, place_of, ram, read, register, write

WIDEST_STEP = (2**64 - 1) // 36
"""Beams further apart than 10° say nothing of what lies between them."""
POSE_BITS = 21
# A `prepared` body is stored so that its pose and sensor lie where those of `beams` do.
PREPARED_START = place_of(wire.BEAMS, "x").start - place_of(wire.PREPARED, "x").start


@dataclass(frozen=True)
class Number:
    """The low bits of a field, and whether they are not all of it."""

    value: Signal
    overflows: Signal


@dataclass(frozen=True)
class Announcement:
    word_address: Signal
    word: Signal
    """The body's 16-bit word at `word_address`, two cycles later."""
    sensor: Number
    layers: Number
    beams: Number
    size: Number
    position: tuple[Number, Number]
    dense: Value
    gap: tuple[Value, Value]
    """A number and a bit whose sum is |angle_step| >> 32, if the scan is dense."""


def word_of(name: str) -> int:
    return place_of(wire.BEAMS, name).start // 2


def announcement(parent: Module, design: Design, byte: Value, at: Value, arrives: Value) -> Announcement:
    """`at` is the byte's place in a `beams` body."""
    m = block(parent, "announcement")
    byte, at, arrives = delayed(m, byte), delayed(m, at), delayed(m, arrives)
    before = register(8)
    with m.If(arrives):
        m.d.sync += before.eq(byte)
    words, address = ram(m, 16, 32), Signal(5)
    write(m, words, at[1:], Cat(before, byte), arrives & at[0])

    def number(place: range, bits: int, is_signed: bool = False) -> Number:
        value, overflows = register(signed(bits) if is_signed else bits), register(1)
        for index, where in enumerate(place):
            kept = value[min(8 * index, bits) : min(8 * index + 8, bits)]
            sign = (byte[len(kept) - 1] if len(kept) else value[-1]) if is_signed else 0
            rest = byte[len(kept) :]
            differs = Mux(sign, ~rest.all(), rest.any())
            with m.If(arrives & (at == where)):
                m.d.sync += [kept.eq(byte), overflows.eq(differs | (overflows if index else 0))]
        return Number(value, overflows)

    # The step is compared a byte at a time, lowest first, as an unsigned number.
    step = place_of(wire.BEAMS, "angle_step")
    assert step.start % 8 == 0
    at_most, at_least, has_fraction = register(1), register(1), register(1)
    upper, lower = (choice(at[:3], list(limit.to_bytes(8, "little"))) for limit in (WIDEST_STEP, 2**64 - WIDEST_STEP))
    with m.If(arrives & (at[3:] == step.start // 8)):
        is_lowest = at[:3] == 0
        m.d.sync += at_most.eq((byte < upper) | (byte == upper) & (at_most | is_lowest))
        m.d.sync += at_least.eq((byte > lower) | (byte == lower) & (at_least | is_lowest))
        with m.If(~at[2]):
            m.d.sync += has_fraction.eq(byte.any() | has_fraction & ~is_lowest)
    whole = number(step[4:], (WIDEST_STEP >> 32).bit_length()).value
    gap = whole ^ at_least.replicate(len(whole)), at_least & ~has_fraction

    size = place_of(wire.PREPARED, "size")
    x, y = (number(place_of(wire.BEAMS, axis), POSE_BITS, is_signed=True) for axis in "xy")
    return Announcement(
        word_address=address,
        word=delayed(m, read(m, words, address)),
        sensor=number(place_of(wire.BEAMS, "sensor"), 8),
        layers=number(place_of(wire.BEAMS, "layers"), max(design.each("layers")).bit_length()),
        beams=number(place_of(wire.BEAMS, "beams"), MAX_BEAMS.bit_length()),
        size=number(range(size.start + PREPARED_START, size.stop + PREPARED_START), MAX_PREPARED.bit_length()),
        position=(x, y),
        dense=at_most | at_least,
        gap=gap,
    )
