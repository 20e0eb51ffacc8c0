"""The `can:INTERFACE/CHANNEL` link: ISO-TP on any bus that python-can opens."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from gridfuse_codegen import can_frames, wire
from gridfuse_codegen.errors import GridfuseError, missing_extra
from gridfuse_codegen.lines import CanLine
from gridfuse_codegen.rig import Rig

from .channel import OutageError
from .client import WireLink

try:
    import can
    import isotp
except ImportError as missing:
    raise missing_extra(f"the CAN link needs {missing.name}", "can") from None

for _library in ("can", "isotp"):  # they log what we raise or count
    logging.getLogger(_library).addHandler(logging.NullHandler())

USUAL_BITRATE = 500_000
_PACING_S = 0.0005
_FAULTS = (can.CanError, OSError, ValueError, IndexError)  # the last two come from a garbled line of slcan


class IsoTpChannel:
    """Packets on a CAN bus. It works only within `receive`, whose timeout counts from the edge's last frame.

    `patience` is how long the edge may take to accept a packet, and a full send queue to drain.
    """

    def __init__(self, open_bus: Callable[[], can.BusABC], base_id: int, fd: bool, patience: float = 2.0) -> None:
        self._open_bus = open_bus
        self._bus: can.BusABC | None = open_bus()
        self._patience = patience
        self._answer_id = base_id + can_frames.ANSWER.offset
        self._frames: deque[isotp.CanMessage] = deque()
        self._packets: list[bytes] = []
        address = isotp.Address(txid=base_id + can_frames.REQUEST.offset, rxid=self._answer_id)
        settings = {
            "blocksize": 0,
            "can_fd": fd,
            "bitrate_switch": fd,
            "tx_data_length": 64 if fd else 8,
            "max_frame_size": 2 * wire.LARGE_CHUNK_BYTES,
            "rx_flowcontrol_timeout": round(1000 * patience),
            "rx_consecutive_frame_timeout": round(1000 * patience),
        }
        self._layer = isotp.TransportLayerLogic(self._next_frame, self._transmit, address, self._on_error, settings)

    def send(self, packets: Iterable[bytes]) -> None:
        for packet in packets:
            self._layer.send(packet)

    def receive(self, timeout: float) -> list[bytes]:
        try:
            if self._bus is None:
                time.sleep(timeout)
                self._bus = self._open_bus()
            self._work(self._bus, timeout)
        except (GridfuseError, *_FAULTS) as error:
            self.close()
            self._layer.reset()
            raise OutageError(f"the CAN interface fails: {error}") from None
        packets, self._packets = self._packets, []
        return packets

    def close(self) -> None:
        if self._bus:
            with suppress(*_FAULTS):
                self._bus.shutdown()
        self._bus = None

    def _work(self, bus: can.BusABC, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while True:
            self._layer.process()
            self._packets.extend(map(bytes, iter(self._layer.recv, None)))
            if self._packets or (left := deadline - time.monotonic()) <= 0:
                return
            frame = bus.recv(0 if self._layer.is_tx_transmitting_cf() else left)
            if frame and frame.arbitration_id == self._answer_id and not frame.is_extended_id:
                self._frames.append(isotp.CanMessage(self._answer_id, frame.dlc, bytes(frame.data), is_fd=frame.is_fd))
                deadline = time.monotonic() + timeout

    def _next_frame(self, timeout: float) -> isotp.CanMessage | None:
        return self._frames.popleft() if self._frames else None

    def _transmit(self, frame: isotp.CanMessage) -> None:
        """A send queue is often shorter than a block of frames, and refuses the rest until it has drained."""
        assert self._bus
        message = can.Message(
            arbitration_id=frame.arbitration_id,
            is_extended_id=False,
            data=frame.data,
            is_fd=frame.is_fd,
            bitrate_switch=frame.bitrate_switch,
        )
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return self._bus.send(message, self._patience)
            except can.CanError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_PACING_S)

    def _on_error(self, error: Exception) -> None:
        if isinstance(error, isotp.FlowControlTimeoutError | isotp.OverflowError):
            self._layer.clear_tx_queue()  # their frame is lost, and each would wait as long again
        elif isinstance(error, isotp.WrongSequenceNumberError | isotp.ConsecutiveFrameTimeoutError):
            self._packets.append(b"")


def _parse(address: str) -> tuple[str, str, dict[str, Any]]:
    place, *settings = (part.strip() for part in address.split(","))
    interface, _, channel = place.partition("/")
    if not channel or not all("=" in setting for setting in settings):
        raise GridfuseError(
            f"can:{address}: write it as in can:socketcan/can0 or can:slcan//dev/ttyACM0,bitrate=500000"
        )
    if interface.lower() not in can.VALID_INTERFACES:
        known = ", ".join(sorted(can.VALID_INTERFACES))
        raise GridfuseError(f"can:{address}: python-can has no interface {interface!r}; it has {known}")
    pairs = (setting.split("=", 1) for setting in settings)
    options: dict[str, Any] = {key.strip(): can.util.cast_from_string(value.strip()) for key, value in pairs}
    for key, least in (("bitrate", 10_000), ("data_bitrate", 0)):
        if key in options and not (isinstance(options[key], int) and least <= options[key] <= 12_000_000):
            raise GridfuseError(f"can:{address}: {key} is a whole number of bits a second, such as 500000")
    return interface.lower(), channel, options


def bus_opener(address: str, rig: Rig) -> tuple[Callable[[], can.BusABC], CanLine]:
    """`address` is INTERFACE/CHANNEL, then any of python-can's options as `,key=value`."""
    interface, channel, options = _parse(address)
    bitrate = options.setdefault("bitrate", rig.wiring.can_bitrate or USUAL_BITRATE)
    data_bitrate = options.pop("data_bitrate", rig.wiring.can_data_bitrate or 2_000_000 * bool(options.get("fd")))

    def open_bus() -> can.BusABC:
        try:
            fd: dict[str, Any] = {"fd": True, "data_bitrate": data_bitrate} if data_bitrate else {}
            if fd and interface in ("pcan", "slcan"):  # these take the second rate in no other form
                fd["timing"] = can.BitTimingFd.from_sample_point(80_000_000, bitrate, 80.0, data_bitrate, 80.0)
            return can.Bus(channel, interface, ignore_config=True, **options | fd)
        except Exception as error:  # each maker's driver fails in its own way
            raise GridfuseError(f"can:{interface}/{channel}: cannot open it: {error}") from None

    return open_bus, CanLine(bitrate, data_bitrate)


class CanLink(WireLink):
    def __init__(self, rig: Rig, address: str, threads: int = 1, timeout: float = 30.0, retry: float = 0.25) -> None:
        open_bus, self.line = bus_opener(address, rig)
        self.silence = (
            f"check that the board has been flashed (`gridfuse flash`) with this rig's can.base_id, "
            f"{rig.can.base_id:#x}, and that the bus is terminated and is {self.line}"
        )
        channel = IsoTpChannel(open_bus, rig.can.base_id, bool(self.line.data_bitrate), 8 * retry)
        super().__init__(channel, rig, timeout, retry)
