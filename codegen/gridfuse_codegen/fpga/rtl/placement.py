"""Places a sensor in the grid. It happens once a reading, so the products are made a bit at a time."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value, signed

from ..design import Design
from .announcement import Announcement, word_of
from .parts import block, choice, delayed, register, with_carry

_LARGEST_ENTRY = 16384 + 64


@dataclass(frozen=True)
class Placement:
    start: Signal
    busy: Value
    is_bad: Signal
    word_address: Value
    position: tuple[Signal, Signal]
    rotation: tuple[Signal, ...]
    """Sensor to grid, times 16384: xx, xy, yx, yy."""


def placement(parent: Module, design: Design, announced: Announcement, sensor: Value) -> Placement:
    """For each axis, four sums of three terms: the three entries of the rotation, then the position."""
    m = block(parent, "placement")
    start, is_bad, axis, column, term = Signal(), Signal(), Signal(), Signal(2), Signal(2)
    factors = [
        (row["rotation"][j % 3][k] if k < 3 else row["position"][j % 3])
        for row in design.sensors
        for k in range(4)
        for j in range(4)
    ]
    factor = delayed(m, choice(Cat(term, column, sensor), factors))
    total, shifted = register(signed(len(factor) + 18)), register(signed(len(factor) + 16))
    bits, count = register(16), Signal(4)
    result = register(signed(len(total) - 12))
    position = (register(design.position_bits), register(design.position_bits))
    rotation = tuple(register(signed(16)) for _ in range(4))
    x, y = announced.position

    with m.FSM() as fsm:
        with m.State("idle"), m.If(start):
            m.d.sync += [is_bad.eq(x.overflows | y.overflows), total.eq(8192)]
            m.next = "fetch"
        with m.State("fetch"):
            m.d.sync += [count.eq(count + 1), bits.eq(announced.word), shifted.eq(factor)]
            with m.If(count[2]):
                m.d.sync += count.eq(0)
                m.next = "multiply"
        with m.State("multiply"):
            is_sign = delayed(m, count == 14)
            m.d.sync += [count.eq(count + 1), bits.eq(bits >> 1), shifted.eq(shifted << 1)]
            with m.If(count == 14):  # the top bit counts against
                m.d.sync += shifted.eq(~(shifted << 1))
            with m.If(bits[0]):
                m.d.sync += total.eq(with_carry(total, shifted, is_sign))
            with m.If(count == 15):
                m.d.sync += term.eq(Mux(term == 2, 0, term + 1))
                with m.If(term == 2):
                    m.next = "round"
                with m.Else():
                    m.next = "fetch"
        with m.State("round"):
            is_low_half = (total[-1] | (total[14:] == 0)) & (total[:14] == 0)  # halves round away from zero
            addend = Mux(column == 3, Mux(axis, y.value, x.value), -is_low_half)
            m.d.sync += [result.eq(total.shift_right(14) + addend), total.eq(8192)]
            m.next = "keep"
        with m.State("keep"):
            m.d.sync += Cat(column, axis).eq(Cat(column, axis) + 1)
            for index, side in enumerate((design.plan.width, design.plan.height)):
                with m.If((axis == index) & (column == 3)):
                    m.d.sync += position[index].eq(result)
                    m.d.sync += is_bad.eq(is_bad | result[-1] | (result[8:] >= side))
                for k in range(2):
                    with m.If((axis == index) & (column == k)):
                        m.d.sync += rotation[2 * index + k].eq(result)
            with m.If((column != 3) & ((result > _LARGEST_ENTRY) | (result < -_LARGEST_ENTRY))):
                m.d.sync += is_bad.eq(1)
            with m.If(Cat(column, axis).all()):
                m.next = "idle"
            with m.Else():
                m.next = "fetch"
    address = word_of("rotation") + Mux(axis, 3, 0) + term
    return Placement(start, ~fsm.ongoing("idle"), is_bad, address, position, rotation)
