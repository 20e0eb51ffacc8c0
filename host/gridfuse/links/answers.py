"""What the packets of an answer say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import wire
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ..edge_data import EdgeResult, EdgeTracking, Traffic
from .codec import Packet, decode_result
from .handshake import EdgeInfo


def result_of(packets: Sequence[Packet], edge: EdgeInfo, session: int, traffic: Traffic | None) -> EdgeResult:
    """A plane that was not asked for is all unknown, and such a list is empty."""
    *pieces, done = packets
    given, by_bit = done.fields["given"], dict[int, list[Packet]]()
    for piece in pieces:
        by_bit.setdefault(piece.fields["which"], []).append(piece)
    arrays = {
        result.name: _decode(result, by_bit.get(result.bit, []) if result.bit & given else None, edge)
        for result in wire.RESULTS
        if result.bit & edge.offered
    }
    index, classes = arrays.pop(wire.GRID.name), arrays.pop(wire.CLASSES.name, None)
    tracking = EdgeTracking(**arrays) if arrays else None
    steering = _decode(wire.STEERING, by_bit.get(wire.STEERING.bit), edge).tobytes() or None
    return EdgeResult(index, done.fields["ignored"], tracking, session, traffic, classes, steering)


def _decode(result: wire.Result, pieces: list[Packet] | None, edge: EdgeInfo) -> NDArray[Any]:
    try:
        if result.record:
            return decode_result(pieces or [], np.dtype(result.record.dtype))
        cell, shape = np.dtype(f"<i{edge.cell_bytes}" if result is wire.GRID else "u1"), (edge.height, edge.width)
        return np.zeros(shape, cell) if pieces is None else decode_result(pieces, cell).reshape(shape)
    except ValueError as error:
        raise GridfuseError(f"the edge sent a malformed {result.name}: {error}") from error


def raise_if_refused(failed: Packet, rig: Rig) -> None:
    fields = failed.fields
    number, sensors = fields["sensor"], rig.sensors
    reason = dict(enumerate(wire.REASONS)).get(fields["reason"], wire.Reason("unknown", "reason {reason}"))
    if reason is not wire.LOST:
        sensor = repr(sensors[number].name) if number < len(sensors) else number
        raise GridfuseError("the edge refused a frame: " + reason.text.format_map({**fields, "sensor": sensor}))
