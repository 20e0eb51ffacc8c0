"""What an edge says of itself, and whether this host can work with it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from gridfuse_codegen import __version__, wire
from gridfuse_codegen.board import board_names, load_board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .codec import Packet

_TRACKED = wire.EVERY_RESULT & ~wire.CLASSES.bit


class MismatchError(GridfuseError):
    """The edge runs code that was built for another rig, or by another gridfuse."""

    def __init__(self, difference: str, board: str | None, rig: str = "RIG", first: str = "", link: str = "") -> None:
        """`rig` and `link` are as a command line names them, and `first` is a command that makes the rig's file."""
        self.difference, self.board, self.link = difference, board, link
        board = board and shlex.quote(board)  # the edge gave this name
        if link:
            command = f"gridfuse flash {rig} --board {board or 'BOARD'} --link {link}"
        elif board in board_names() and load_board(board).kind in ("linux", "hls"):
            command = f"gridfuse build {rig} --board {board} --out edge"
        else:
            command = f"gridfuse flash {rig} --board {board or 'BOARD'}"
        super().__init__(f"{difference}. To fix that: {first + ' && ' if first else ''}{command}")


@dataclass(frozen=True)
class EdgeInfo:
    """The contents of `wire.WELCOME`."""

    board: str
    vector_path: str
    generator: str
    protocol: int
    chunk_bytes: int
    rig_hash: int
    width: int
    height: int
    cell_bytes: int
    threads: int
    max_beams: int
    max_points: int
    offered: int
    window: int
    buffer_bytes: int
    stale_us: int
    classifier: str | None = None


def accept_welcome(welcome: Packet, rig: Rig) -> EdgeInfo:
    protocol = int.from_bytes(welcome.body[:4], "little")  # another version may lay out the rest differently
    texts = str(welcome.tail, "utf-8", "replace").split("\0")
    if protocol != wire.PROTOCOL_VERSION or len(texts) not in (4, 5):
        board = next((name for name in board_names() if f"{name}\0".encode() in bytes(welcome.body)), None)
        raise MismatchError(
            f"the edge speaks protocol {protocol}, and this gridfuse speaks {wire.PROTOCOL_VERSION}"
            if protocol != wire.PROTOCOL_VERSION
            else f"the edge's handshake does not follow protocol {protocol}",
            board,
        )
    edge = EdgeInfo(texts[0], texts[1], texts[2], **welcome.fields, classifier=texts[3] or None)
    if edge.generator != __version__:
        raise MismatchError(f"the edge was built by gridfuse {edge.generator}, and this is {__version__}", edge.board)
    if edge.rig_hash != rig.digest:
        raise MismatchError(
            f"the edge was built for another rig (hash {edge.rig_hash:016x}; this rig's is {rig.digest:016x})",
            edge.board,
        )
    fitting = (edge.width, edge.height) == rig.grid.size and edge.cell_bytes in (1, 2)
    if not fitting or edge.offered & _TRACKED not in (wire.GRID.bit, _TRACKED):
        stated = f"{edge.width}×{edge.height} cells of {edge.cell_bytes} bytes and the results {edge.offered:#x}"
        raise MismatchError(f"the edge states {stated}, which no edge for this rig has", edge.board)
    return edge
