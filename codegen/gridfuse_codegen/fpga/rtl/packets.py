"""Packets on a byte stream: COBS and the CRC, in both directions."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.crc.catalog import CRC32_ETHERNET

from ... import wire
from ...records import Field
from .parts import Stream, block, delayed, ram, read, register, stream, write

ROOM = 254
"""Bytes of a packet. Up to this, COBS needs no blocks that end without a zero."""
HEADER_BYTES = wire.HEADER.codec.size


@dataclass(frozen=True)
class Received:
    """A packet, which stays until `release`."""

    arrived: Value
    is_intact: Signal
    release: Signal
    size: Signal
    header: dict[str, Signal]
    address: Signal
    byte: Signal
    """The byte at `address`, two cycles later."""


def _crc(m: Module, byte: Value, takes: Value) -> tuple[Any, Value]:
    """A bit a cycle, which is a third of the logic. Also returns whether it is still busy with a byte."""
    crc = m.submodules.crc = CRC32_ETHERNET(1).create()
    bit, is_busy = Signal(3), Signal()
    m.d.comb += [crc.data.eq(byte.bit_select(bit, 1)), crc.valid.eq(is_busy)]
    with m.If(takes | is_busy):
        m.d.sync += [bit.eq(bit + is_busy), is_busy.eq(~bit.all())]
    return crc, is_busy


def receiver(parent: Module, line: Stream) -> Received:
    m = block(parent, "receiver")
    size, block_left, has_begun, is_too_long = Signal(8), Signal(8), Signal(), Signal()
    is_intact, release, address, byte, decoded = Signal(), Signal(), Signal(8), register(8), Signal()
    memory = ram(m, 8, 256)
    write(m, memory, size, byte, decoded)
    crc, is_summing = _crc(m, byte, decoded)

    def header_field(field: Field, first: int) -> Signal:
        value = register(8 * field.item_bytes)
        with m.If(decoded & (size >= first) & (size < first + field.item_bytes)):
            m.d.sync += value.eq(Cat(value[8:], byte))
        return value

    header, first = {}, 0
    for field in wire.HEADER.fields:
        header[field.name] = header_field(field, first)
        first += field.item_bytes

    with m.FSM() as fsm:
        with m.State("clear"):
            m.d.comb += crc.start.eq(1)
            m.d.sync += Cat(size, block_left, has_begun, is_too_long).eq(0)
            m.next = "take"
        with m.State("take"), m.If(~is_summing):
            m.d.comb += line.ready.eq(1)
            m.d.sync += byte.eq(line.data)
            with m.If(line.valid):
                m.next = "decode"
        with m.State("decode"):
            is_whole = ~is_too_long & (block_left == 0) & (size >= HEADER_BYTES + wire.CRC_BYTES)
            m.d.sync += is_intact.eq(is_whole & crc.match_detected)
            m.next = "take"
            with m.If(byte == 0), m.If(has_begun):
                m.next = "hold"
            with m.Elif(block_left == 0):
                m.d.sync += [block_left.eq(byte - 1), byte.eq(0), has_begun.eq(1)]
                with m.If(has_begun):
                    m.next = "store"
            with m.Else():
                m.d.sync += block_left.eq(block_left - 1)
                m.next = "store"
        with m.State("store"):
            m.d.comb += decoded.eq(1)
            m.d.sync += [size.eq(size + 1), is_too_long.eq(is_too_long | (size == ROOM - 1))]
            m.next = "take"
        with m.State("hold"), m.If(release):
            m.next = "clear"
    return Received(
        fsm.ongoing("hold"), is_intact, release, size, header, address, delayed(m, read(m, memory, address))
    )


@dataclass(frozen=True)
class Sender:
    content: Stream
    finish: Signal
    """Raised while `content.ready`, it sends the packet."""
    size: Signal


def sender(parent: Module, line: Stream) -> Sender:
    m = block(parent, "sender")
    content, finish, byte, encodes = stream("content"), Signal(), register(8), Signal()
    at, code_at, ending = Signal(8), Signal(8), Signal(range(wire.CRC_BYTES + 2))
    memory = ram(m, 8, 256)
    write(m, memory, Mux(byte == 0, code_at, at), Mux(byte == 0, at - code_at, byte), encodes)
    stored = read(m, memory, at)
    crc, is_summing = _crc(m, byte, encodes & (ending == 0))

    with m.FSM():
        with m.State("clear"):
            m.d.comb += crc.start.eq(1)
            m.d.sync += [at.eq(1), code_at.eq(0), ending.eq(0)]
            m.next = "take"
        with m.State("take"), m.If(~is_summing):
            m.d.comb += content.ready.eq(1)
            m.d.sync += byte.eq(content.data)
            with m.If(content.valid):
                m.next = "encode"
            with m.Elif(finish):
                m.next = "end"
        with m.State("encode"):
            m.d.comb += encodes.eq(1)
            m.d.sync += [at.eq(at + 1), code_at.eq(Mux(byte == 0, at, code_at))]
            with m.If(ending == 0):
                m.next = "take"
            with m.Elif(ending <= wire.CRC_BYTES):
                m.next = "end"
            with m.Else():  # a zero goes first, so that noise on the idle line cannot spoil the packet
                m.d.sync += [at.eq(0), line.data.eq(0)]
                m.next = "send"
        with m.State("end"):  # the CRC, and a zero that closes the last block
            m.d.sync += [byte.eq(crc.crc.word_select(ending, 8)), ending.eq(ending + 1)]
            m.next = "encode"
        with m.State("send"):
            m.d.comb += line.valid.eq(1)
            with m.If(line.ready):
                with m.If(ending == 0):
                    m.next = "clear"
                with m.Else():
                    m.next = "fetch"
        with m.State("fetch"):
            m.d.sync += [line.data.eq(stored), at.eq(at + 1)]
            with m.If(at == code_at):
                m.d.sync += [line.data.eq(0), ending.eq(0)]
            m.next = "send"
    return Sender(content, finish, at)
