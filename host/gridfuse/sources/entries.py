"""Files and folders, on disk or inside a zip file."""

from __future__ import annotations

import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.documents import read_limited, too_large
from gridfuse_codegen.errors import GridfuseError

MAX_FILE_BYTES = 1 << 28
Entry = Path | zipfile.Path
ZIP_ERRORS = (EOFError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
NPY_ERRORS = (OverflowError, SyntaxError, TokenError, TypeError, ValueError)


def open_zip(file: Path | BytesIO, name: object = None) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
    except ZIP_ERRORS as error:
        cause = getattr(error, "filename", None) and getattr(error, "strerror", None)
        raise GridfuseError(f"{name or file}: {cause or f'not a whole zip file ({error})'}") from None
    for member in archive.infolist():
        # zipfile unpacks the other methods without a bound, whatever size the file states.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise GridfuseError(f"{name or file}: {member.filename} is not packed with deflate; unpack the zip file")
    return archive


def arrays_in(file: Path | BytesIO, limit: int) -> dict[str, NDArray[Any]]:
    """Those of an .npz file that unpacks to `limit` bytes at most. Raises ValueError, without the file's name."""
    try:
        with open_zip(file, "its archive") as archive:
            if sum(member.file_size for member in archive.infolist()) > limit:
                raise ValueError(f"it unpacks to more than the limit of {limit >> 20} MiB")
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            return {name[:-4]: np.lib.format.read_array(archive.open(name)) for name in members}
    except (*ZIP_ERRORS, *NPY_ERRORS, MemoryError) as error:  # a header may promise any shape
        raise ValueError(error) from None


def entries_of(folder: Entry) -> dict[str, Entry]:
    """By their names in lower case, in order, without what file managers leave behind."""
    entries: list[Entry] = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return {entry.name.lower(): entry for entry in sorted(entries, key=lambda entry: entry.name)}


def content_of(entry: Entry) -> bytes:
    if isinstance(entry, Path):
        return read_limited(entry, MAX_FILE_BYTES, "one file")
    try:
        if (size := entry.root.getinfo(entry.at).file_size) <= MAX_FILE_BYTES:
            with entry.open("rb") as file:
                return file.read(size + 1)
    except (KeyError, *ZIP_ERRORS) as error:
        raise GridfuseError(f"{entry}: cannot be read: {error}") from None
    raise too_large(entry, MAX_FILE_BYTES, "one file")
