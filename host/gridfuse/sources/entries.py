"""Files and folders, on disk or inside a zip file."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

MAX_FILE_BYTES = 1 << 28
Entry = Path | zipfile.Path
ZIP_ERRORS = (EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def entries_of(folder: Entry) -> dict[str, Entry]:
    """By their names in lower case, in order, without what file managers leave behind."""
    entries: list[Entry] = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return {entry.name.lower(): entry for entry in sorted(entries, key=lambda entry: entry.name)}


def content_of(entry: Entry) -> bytes:
    try:
        with entry.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, *ZIP_ERRORS) as error:
        raise GridfuseError(f"{entry}: cannot be read: {error}") from None
    if len(content) > MAX_FILE_BYTES:
        raise GridfuseError(f"{entry}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return content
