"""The data frames of a CAN log: candump's text through cantools, and the other formats through python-can."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gridfuse_codegen.errors import GridfuseError

from ..recording import Tally
from ..text import MAX_LINE, line_too_long, numbered_lines
from .tracks import BY_SUFFIX


class CanFrame(NamedTuple):
    time: float
    channel: str
    id: int
    extended: bool
    data: bytes


def can_frames(path: Path, broken: Tally) -> Iterator[CanFrame]:
    return _by_suffix(path, broken) if path.suffix.lower() in BY_SUFFIX else _candump(path, broken)


def _candump(path: Path, broken: Tally) -> Iterator[CanFrame]:
    from cantools.logreader import Parser

    parser, started = Parser(tz=datetime.timezone.utc), False
    for line, text in numbered_lines(path):
        try:
            frame = parser.parse(text.upper())
        except (ValueError, OverflowError, OSError):
            frame = None
        if frame is None:
            if started and not re.match(r"[#;/]|.*\s[23][0-9A-F]{7}[#\s]", text):  # a comment, or an error frame
                broken.add(f"{path}: line {line}: not a whole CAN frame, so it is left out")
            continue
        started, stamp = True, frame.timestamp
        if stamp is None:
            raise GridfuseError(f"{path}: line {line}: has no time; record with `candump -l`")
        seconds = stamp.total_seconds() if isinstance(stamp, datetime.timedelta) else stamp.timestamp()
        if not frame.is_remote_frame:
            yield CanFrame(seconds, frame.channel.lower(), frame.frame_id, frame.is_extended_frame, frame.data)


def _check_lines(path: Path) -> None:
    """python-can would take a line of any length."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
            if len(line) == MAX_LINE:
                raise line_too_long(path, number)


def _by_suffix(path: Path, broken: Tally) -> Iterator[CanFrame]:
    import can

    if path.suffix.lower() != ".blf":
        _check_lines(path)
    count = 0
    try:
        with can.LogReader(path) as reader:
            for count, frame in enumerate(reader, 1):  # noqa: B007
                if not (frame.is_remote_frame or frame.is_error_frame):
                    identity = frame.arbitration_id, frame.is_extended_id
                    yield CanFrame(frame.timestamp, str(frame.channel), *identity, bytes(frame.data))
    except Exception as error:  # each of its readers raises its own kinds
        broken.add(f"{path}: truncated or corrupt; reading stopped after {count} frames ({error})")
