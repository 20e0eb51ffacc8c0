"""The `process` link: the Linux edge program as a child."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from gridfuse_codegen.build import cached_program
from gridfuse_codegen.rig import Rig

from .channel import ByteStream
from .child import ChildStream
from .client import WireLink

BOARD_TIMEOUT_S = 120.0
"""A board's edge program may start CUDA and load a model before it answers."""


class PlainChannel:
    """For `--plain`. A pipe damages nothing, and COBS and the CRC cost a cloud more time than its fusion."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream, self._unfinished = stream, b""

    def receive(self, timeout: float) -> list[bytes]:
        data, packets, at = self._unfinished + self._stream.read(timeout), [], 0
        while (end := at + 4 + int.from_bytes(data[at : at + 4], "little")) <= len(data):
            packets.append(data[at + 4 : end])
            at = end
        self._unfinished = data[at:]
        return packets

    def close(self) -> None:
        self._stream.close()

    def send(self, packets: Iterable[bytes]) -> None:
        self._stream.write(b"".join([piece for p in packets for piece in (len(p).to_bytes(4, "little"), p)]))


def edge_arguments(threads: int, model: Path | None) -> list[str]:
    return ["--plain", "--threads", str(threads), *(["--model", str(model)] if model else [])]


def _onnxruntime_arguments() -> list[str]:
    """The Python package holds the C library too. Importing it would only cost time."""
    package = find_spec("onnxruntime")
    libraries = (
        sorted(Path(package.origin).parent.glob("capi/libonnxruntime.so*")) if package and package.origin else []
    )
    return ["--onnxruntime", str(libraries[-1])] if libraries else []


class ProcessLink(WireLink):
    checked = False

    def __init__(self, rig: Rig, threads: int = 1, model: Path | None = None) -> None:
        command = [str(cached_program(rig)), *edge_arguments(threads, model)]
        super().__init__(PlainChannel(ChildStream(command + (_onnxruntime_arguments() if model else []))), rig)
