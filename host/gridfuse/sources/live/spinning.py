"""Velodyne and Ouster sensors, which send UDP packets to this computer."""

from __future__ import annotations

import time
from abc import abstractmethod
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ..packets import ouster_metadata
from ..packets.ouster_metadata import OusterMetadata
from ..packets.turns import Turn, TurnDecoder
from .address import Address
from .driver import READ_WAIT_S, Driver, Taken
from .losses import LossCounter
from .udp_port import Batch, UdpPort

_POLL_S = 0.004
_BREAK_S = 0.15
_HTTP_TIMEOUT_S = 3


class Layout(NamedTuple):
    decoder: TurnDecoder
    port: int
    packet_bytes: int
    clock: tuple[str, int, float]
    """A packet's time stamp: its type, its offset, and its unit in seconds."""


class SpinningSensor(Driver):
    def __init__(self, address: Address) -> None:
        super().__init__(address.text, address.kind)
        self._address = address
        self._port: UdpPort | None = None
        self._sender: int | None = None
        self._heard: float | None = None
        self._misfit, self._skipped_at = 0, 0.0
        self._turn_ended = self._turn_due = 0.0
        self._first = True

    @abstractmethod
    def _describe(self) -> Layout: ...

    def open(self) -> None:
        self._layout = self._describe()
        self._losses, self._sender, self._heard, self._first = LossCounter(), None, None, True
        self._port = UdpPort(*self._address.host_and_port(self._layout.port), self._layout.packet_bytes)

    def read(self) -> list[Taken]:
        assert self._port
        # Nothing is complete before the turn ends, and each look costs as much as a few dozen packets.
        time.sleep(min(max(self._turn_due - time.monotonic(), _POLL_S), READ_WAIT_S))
        batch, decoder = self._port.take(), self._layout.decoder
        if batch.skipped:
            self._skip(batch.skipped)
        packets, times = self._of_the_sensor(batch)
        if not times:
            if self._heard is None or time.monotonic() - self._heard < _BREAK_S:
                return []
            last, heard, self._heard = decoder.finish(), self._heard, None
            return [self._taken(last, heard)] if last else []
        self._heard = times[-1]
        self._count_losses(packets)
        taken = []
        for turn, arrived in zip(map(decoder.feed, map(bytes, packets), times), times, strict=True):
            if turn:
                took, self._turn_ended = arrived - self._turn_ended, arrived
                self._turn_due = arrived + min(took, 1 / decoder.settings["rate_hz"]) - _POLL_S / 2
                if not self._first or turn.coverage > 0.95:
                    taken.append(self._taken(turn, arrived))
                self._first = False
        return taken

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port = None

    def diagnosis(self) -> str:
        if self._heard and time.monotonic() - self._skipped_at < 1:
            return "its packets come faster than this computer decodes them"
        if self._misfit:
            return f"packets of {self._misfit} bytes came, not of {self._layout.packet_bytes}; check the port and model"
        host, port = self._address.host_and_port(self._layout.port)
        return f"check its power and cable, that it is set to send to {host}:{port}, and the firewall"

    def _taken(self, turn: Turn, arrived: float) -> Taken:
        decoder = self._layout.decoder
        self.settings = decoder.settings
        self.notes += [note for note in decoder.notes if note not in self.notes]
        return Taken(turn.points, arrived, 1 / self.settings["rate_hz"], turn.time)

    def _skip(self, packets: int) -> None:
        self._layout.decoder.finish()
        self._losses.skip()
        self._first, self._skipped_at = True, time.monotonic()
        self.skipped += 1 + round(packets * self._losses.step_s * self.settings.get("rate_hz", 0))

    def _of_the_sensor(self, batch: Batch) -> tuple[NDArray[np.uint8], list[float]]:
        """Two sensors on one port would mix their turns, so only the first one heard is read."""
        sizes, senders = batch.arrivals["size"], batch.arrivals["sender"]
        fits = sizes == self._layout.packet_bytes
        if len(sizes):
            self._misfit = 0 if fits.any() else int(sizes.max())
        if self._sender is None and fits.any():
            self._sender = int(senders[fits][0])
        ours = fits & (senders == self._sender)
        if ours.all():
            return batch.packets, batch.arrivals["time"].tolist()
        if len(others := senders[fits & ~ours]) and not any("its own port" in note for note in self.notes):
            first, other = IPv4Address(self._sender), IPv4Address(int(others[0]))
            self.notes.append(f"{first} is read, and {other} is ignored; give each sensor its own port")
        return batch.packets[ours], batch.arrivals["time"][ours].tolist()

    def _count_losses(self, packets: NDArray[np.uint8]) -> None:
        kind, offset, unit = self._layout.clock
        stamps = np.ndarray(len(packets), kind, packets, offset, packets.strides[:1])
        before = self._losses.lost
        self._losses.add(stamps[stamps != 0] * unit)
        self.lost_packets += self._losses.lost - before


class Velodyne(SpinningSensor):
    def _describe(self) -> Layout:
        from ..packets.velodyne import VelodyneDecoder
        from ..packets.velodyne_models import PACKET_BYTES

        return Layout(VelodyneDecoder(), 2368, PACKET_BYTES, ("<u4", 1200, 1e-6))


class Ouster(SpinningSensor):
    def _describe(self) -> Layout:
        from ..packets.ouster import OusterDecoder

        options = self._address.options
        if len(options) != 1:
            raise self._address.mistake("needs either ,metadata=FILE or ,sensor=HOST to ask the sensor for it")
        if "metadata" in options:
            metadata = OusterMetadata.load(Path(options["metadata"]).expanduser())
        else:
            metadata = _ask_sensor(options["sensor"])
        clock = "<u8", 0 if metadata.legacy else 32, 1e-9
        return Layout(OusterDecoder(metadata), metadata.port or 7502, metadata.packet_bytes, clock)


def _ask_sensor(host: str) -> OusterMetadata:
    """Straight from the sensor: no proxy is used, and no redirect is followed."""
    from contextlib import closing
    from http.client import HTTPConnection, HTTPException

    path = "/api/v1/sensor/metadata"
    try:
        with closing(HTTPConnection(host, timeout=_HTTP_TIMEOUT_S)) as connection:
            connection.request("GET", path)
            answer = connection.getresponse()
            if answer.status != 200:
                raise HTTPException(f"it answers {answer.status} {answer.reason}")
            return OusterMetadata(answer.read(ouster_metadata.MAX_BYTES).decode(), f"http://{host}{path}")
    except (OSError, HTTPException, ValueError) as error:
        raise GridfuseError(
            f"cannot get http://{host}{path}: {error}; check the sensor's name, or give ,metadata=FILE"
        ) from None
