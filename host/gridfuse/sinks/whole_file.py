"""Files that are either whole or absent, whenever their writer is killed."""

from __future__ import annotations

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

PARTIAL = ".partial"


def refuse_existing(path: Path, overwrite: bool) -> None:
    """A folder is never replaced."""
    if path.is_dir() or (os.path.lexists(path) and not overwrite):
        raise GridfuseError(f"{path}: already exists; choose another --out" + ", or add --overwrite" * path.is_file())


@contextmanager
def drafted_file(out: Path) -> Iterator[Path]:
    """Where to write the one file that a user asked for. It takes its place only if the block finishes."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out.parent) as scratch:
            yield (draft := Path(scratch, f"draft{out.suffix.lower()}"))
            draft.replace(out)
    except OSError as error:
        raise GridfuseError(f"{out}: cannot write: {error.strerror or error}; choose another --out") from None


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
