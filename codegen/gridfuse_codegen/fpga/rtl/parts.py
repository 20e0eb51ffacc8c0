"""What several blocks share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib.memory import Memory

from ... import wire
from ...records import Field


@dataclass(frozen=True)
class Stream:
    """`data` passes in each cycle in which `valid` and `ready` are both high."""

    data: Any
    valid: Signal
    ready: Signal

    @property
    def passes(self) -> Value:
        return self.valid & self.ready


def stream(name: str, shape: Any = 8) -> Stream:
    return Stream(Signal(shape, name=f"{name}_tdata"), Signal(name=f"{name}_tvalid"), Signal(name=f"{name}_tready"))


def block(parent: Module, name: str) -> Module:
    m = parent.submodules[name] = Module()
    return m


def register(shape: Any) -> Signal:
    """For data, which is written before it is read. Leaving out the reset saves logic."""
    return Signal(shape, reset_less=True, src_loc_at=1)


def delayed(m: Module, value: Value, cycles: int = 1, shape: Any = None) -> Signal:
    for _ in range(cycles):
        later = Signal(shape or Value.cast(value).shape(), reset_less=True, src_loc_at=1)
        m.d.sync += later.eq(value)
        value = later
    return value


def delay_line(m: Module, flag: Value, cycles: int) -> Signal:
    """Bit n is the flag of n + 1 cycles ago."""
    line = Signal(cycles, src_loc_at=1)
    m.d.sync += line.eq(Cat(flag, line))
    return line


def ram(m: Module, shape: Any, depth: int, init: Sequence[Any] = (), **attrs: Any) -> Memory:
    """No block uses what it reads from a word in the cycle in which that word is written."""
    memory = Memory(shape=shape, depth=depth, init=init, attrs={"no_rw_check": 1, **attrs}, src_loc_at=1)
    m.submodules += memory
    return memory


def read(m: Module, memory: Memory, address: Value, when: Value = 1) -> Any:
    """The word at `address`, one cycle later."""
    port = memory.read_port()
    m.d.comb += [port.addr.eq(address), port.en.eq(when)]
    return port.data


def write(m: Module, memory: Memory, address: Value, data: Value, when: Value) -> None:
    port = memory.write_port()
    m.d.comb += [port.addr.eq(address), port.data.eq(data), port.en.eq(when)]


def fitting(values: Sequence[int]) -> Shape:
    return Shape.cast(range(min(0, *values), max(1, *values) + 1))


def choice(index: Value, values: Sequence[int]) -> Value:
    shape = fitting(values)
    return Array(Const(value, shape) for value in values)[index] if len(set(values)) > 1 else Const(values[0], shape)


def times(value: Value, factor: int) -> Value:
    """By shifts and additions, which leaves the multipliers for what varies."""
    return reduce(add, (value.shift_left(bit) for bit in range(factor.bit_length()) if factor >> bit & 1))


def with_carry(a: Value, b: Value, carry: Value) -> Value:
    """a + b + carry, as one adder."""
    return ((a.shift_left(1) | 1) + (b.shift_left(1) | carry)).shift_right(1)


def negated(value: Value, when: Value) -> Value:
    return (value ^ when.replicate(len(value))) + when


def magnitude(value: Value) -> Value:
    return negated(value, value[-1])[: len(value)]


def smaller(a: Value, b: Value) -> Value:
    return Mux(a < b, a, b)


def quadrant_of(x_plus_y: Value, x_minus_y: Value) -> tuple[Value, Value, Value]:
    """The quadrant of an offset (x, y), its v + u there, and whether it has a quadrant at all."""
    above, below = (~value[-1] & value.any() for value in (x_plus_y, x_minus_y))
    second, third, fourth = above & ~below, ~above & x_minus_y[-1], x_plus_y[-1] & ~x_minus_y[-1]
    across = Mux(second | fourth, x_minus_y, x_plus_y)
    return Cat(second | fourth, third | fourth), magnitude(across), x_plus_y.any() | x_minus_y.any()


def divider(m: Module, divisor: Value, bits: int, step: Value) -> tuple[Callable[[Value], Any], Signal]:
    """After `load(dividend)` and `bits` steps it has the quotient, which must fit in so many bits."""
    remainder, quotient = register(len(divisor)), register(bits)
    raised = Cat(quotient[-1], remainder)
    less = Signal(signed(len(divisor) + 2))
    m.d.comb += less.eq(raised - divisor)
    with m.If(step):
        m.d.sync += [remainder.eq(Mux(less[-1], raised, less)), quotient.eq(Cat(~less[-1], quotient))]
    return Cat(quotient, remainder).eq, quotient


def place_of(message: wire.Message, name: str) -> range:
    """The bytes of a field in a message's body."""
    fields: list[Field] = [*(field for record in message.records for field in record.fields), *message.fields]
    first = 0
    for field in fields:
        if field.name == name:
            return range(first, first + field.item_bytes * field.count)
        first += field.item_bytes * field.count
    raise KeyError(name)


def reason(name: str) -> int:
    return [each.name for each in wire.REASONS].index(name)
