"""The rows that a microcontroller adds to the budget."""

from .. import wire
from ..lines import CanLine, Line, SerialLine
from ..plan import Plan
from .chips import wiring_of
from .layout import Layout


def memory_rows(layout: Layout) -> dict[str, str]:
    needs = layout.needs
    banks = ", ".join(f"{layout.used(bank):,} of {bank.size:,} in {bank.name}" for bank in layout.banks)
    return {
        "RAM": f"{needs.ram:,} bytes with the stack: {banks}",
        "Flash": f"{needs.flash:,} of {layout.flash.size:,} bytes",
        "Stack": f"{needs.stack:,} bytes at most, interrupts included; {needs.stack_room:,} are reserved",
    }


def _share(line: Line, bytes_a_second: float) -> float:
    packet = wire.packet_bytes(wire.DATA, wire.SMALL_CHUNK_BYTES)
    return bytes_a_second / packet * line.seconds(wire.HEADER.codec.size + wire.SMALL_CHUNK_BYTES + wire.CRC_BYTES)


def uart_share(plan: Plan, bytes_a_second: float) -> float:
    return _share(SerialLine(wiring_of(plan).uart_baud or 0), bytes_a_second)


def wiring_rows(plan: Plan, bytes_a_second: float, rate_hz: float) -> dict[str, str]:
    """`bytes_a_second` is what the host sends to the board at `rate_hz`."""
    wiring = wiring_of(plan)

    def load(line: Line) -> str:
        share = _share(line, bytes_a_second)
        return f"scans take {share:.0%} of it" + f", so it carries only {rate_hz / share:.2g} Hz live" * (share > 1)

    def on(pins: tuple[str, str] | None) -> str:
        return f" on {pins[0]} (TX) and {pins[1]} (RX)" if pins else ""

    clock = f"from a crystal of {(wiring.crystal_hz or 0) / 1e6:g} MHz" if wiring.crystal_hz else "internal oscillator"
    if wiring.can_bitrate and not wiring.crystal_hz:
        clock += ", which is exact enough for a UART but not for CAN: set wiring.crystal_hz to your board's"
    baud = wiring.uart_baud or 0
    rows = {"Clock": clock, "UART": f"{baud:,} baud{on(wiring.uart_pins)}; {load(SerialLine(baud))}"}
    if wiring.can_bitrate:
        bus = CanLine(wiring.can_bitrate, wiring.can_data_bitrate or 0)
        rows["CAN"] = f"{bus}{on(wiring.can_pins)}; {load(bus)}"
    if wiring.lidar:
        rows["Scanner"] = f"{wiring.lidar} at {wiring.scanner_baud:,} baud{on(wiring.lidar_pins)}, with no host needed"
    return rows
