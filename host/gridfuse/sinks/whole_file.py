"""Files that are either whole or absent, whenever their writer is killed."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

PARTIAL = ".partial"


def refuse_existing(path: Path, overwrite: bool) -> None:
    """A folder is never replaced."""
    if path.is_dir() or (os.path.lexists(path) and not overwrite):
        raise GridfuseError(f"{path}: already exists; choose another --out" + ", or add --overwrite" * path.is_file())


def write_whole(path: Path, content: bytes) -> None:
    """Two writers of one path do no harm."""
    draft = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
