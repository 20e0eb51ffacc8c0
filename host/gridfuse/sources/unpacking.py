"""Compressed data: files that were packed as a whole with gzip, bzip2, xz or zstd, and the blocks in bags."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from gridfuse_codegen.errors import GridfuseError

from .formats import head_of

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
UNPACK_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError)
MAX_SWELLING, ALWAYS_UNPACKED_BYTES = 1000, 256 << 20
_ZSTD_STEP_BYTES = 1 << 12  # which can hold 128 MiB
_LARGEST_STEP_BYTES, _KEPT_BYTES = 16 << 20, 128 << 20


class PastLimit(ValueError):
    """Not damage, as far as is known. Its text gives the limit, and lacks the file's name."""


def limit_in(error: Exception) -> str:
    """The end of a message about where reading stopped."""
    return f": {error}" if isinstance(error, PastLimit) else ""


def decompressed(method: str, data: bytes, limit: int) -> bytes:
    """As much as the data holds, even where it is cut short. Raises ValueError if it is corrupt."""
    import zstandard

    if method in ("", "none"):
        return data
    blocks, size = [], 0
    try:
        for block in _blocks(method, data):
            if (size := size + len(block)) > limit:
                raise PastLimit(f"it unpacks to more than the limit of {limit >> 20} MiB")
            if size <= _KEPT_BYTES:
                blocks.append(block)
    except (OSError, RuntimeError, zstandard.ZstdError) as error:
        raise ValueError(f"{method}: {error}") from None
    # What is large is only counted at first, so that refusing it takes little memory.
    return b"".join(blocks if size <= _KEPT_BYTES else _blocks(method, data))


def _blocks(method: str, data: bytes) -> Iterator[bytes]:
    import lz4.frame
    import zstandard

    step = min(8 * len(data) + (1 << 20), _LARGEST_STEP_BYTES)
    if method == "zstd":
        yield from iter(partial(zstandard.ZstdDecompressor().stream_reader(data).read, step), b"")
    elif method in ("bz2", "lz4"):
        unpacker = bz2.BZ2Decompressor() if method == "bz2" else lz4.frame.LZ4FrameDecompressor()
        while not unpacker.eof and (block := unpacker.decompress(data, step)):
            yield block
            data = b""
    else:
        raise ValueError(f"compression {method[:20]!r} is not supported")


class _Bounded(io.RawIOBase):
    """A packed file's content, which is refused once it has swollen further than any recording does."""

    def __init__(self, path: Path, file: io.BufferedIOBase) -> None:
        self._path, self._file = path, file
        self._left = max(MAX_SWELLING * path.stat().st_size, ALWAYS_UNPACKED_BYTES)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto1(buffer)
        self._left -= size
        if self._left < 0:
            raise GridfuseError(
                f"{self._path}: unpacks to more than the limit of {MAX_SWELLING} times its size; "
                "if that is right, unpack it yourself"
            )
        return size

    def close(self) -> None:
        self._file.close()
        super().close()


class _Zstd(io.RawIOBase):
    """Fails as the standard library's decompressors do, where zstandard's reader takes a cut for the end."""

    def __init__(self, path: Path) -> None:
        self._file, self._ready = path.open("rb"), memoryview(b"")
        self._frame: Any = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        import zstandard

        while not self._ready:
            between = self._frame is None or self._frame.eof
            packed = (self._frame.unused_data if self._frame and between else b"") or self._file.read(_ZSTD_STEP_BYTES)
            if not packed and between:
                return 0
            if not packed:
                raise EOFError("the compressed file is cut short")
            if between:
                self._frame = zstandard.ZstdDecompressor().decompressobj()
            try:
                self._ready = memoryview(self._frame.decompress(packed))
            except zstandard.ZstdError as error:
                raise OSError(str(error)) from None
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size

    def close(self) -> None:
        self._file.close()
        super().close()


_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    ZSTD_MAGIC: lambda path: io.BufferedReader(_Zstd(path)),
}


def _opener(path: Path) -> Any:
    head = head_of(path, 5)
    return next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), None)


def open_unpacked(path: Path) -> BinaryIO:
    opener = _opener(path)
    return io.BufferedReader(_Bounded(path, opener(path)), 1 << 16) if opener else path.open("rb", buffering=1 << 16)


def unpacked_head(path: Path, size: int) -> bytes:
    if not _opener(path):
        return head_of(path, size)
    try:
        with open_unpacked(path) as file:
            return file.read(size)
    except UNPACK_ERRORS:
        return b""


class UnpackedCopy:
    """A plain file at `path`, for formats that are not read in one pass. A copy lasts as long as this object."""

    def __init__(self, original: Path) -> None:
        self.path = original
        self.damage: str | None = None
        if not _opener(original):
            return
        handle, name = tempfile.mkstemp(prefix="gridfuse-", suffix=f"-{original.stem[-100:]}")
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        try:
            with open(handle, "wb") as copy, open_unpacked(original) as file:  # noqa: PTH123
                while block := self._block(file):
                    copy.write(block)
        except OSError as error:
            raise GridfuseError(
                f"{original}: cannot unpack it into {self.path.parent}: {error.strerror}; set TMPDIR to another folder"
            ) from None

    def _block(self, file: Any) -> bytes:
        try:
            return bytes(file.read1(1 << 20))
        except UNPACK_ERRORS as error:
            self.damage = str(error)
            return b""
