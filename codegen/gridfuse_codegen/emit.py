"""Writes a generated folder, without harming anything else in it."""

import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .board import Board
from .errors import GridfuseError
from .kinds import Report, kind_of
from .rig import Rig

MANIFEST = "gridfuse.sha256"
"""What was generated, in the format of sha256sum. It tells our untouched files from the user's."""


def generate(rig: Rig, board: Board, out: Path, prefix: str = "gf") -> Report:
    budget, texts = kind_of(board).generate(rig, board, prefix)
    files = {name: text.encode() for name, text in texts.items()}
    try:
        _replace_generated(out, files | {"budget.txt": f"{budget}\n".encode()})
    except OSError as error:
        raise GridfuseError(f"{error.filename or out}: {error.strerror}; choose another --out") from None
    return budget


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _replace_generated(out: Path, files: Mapping[str, bytes]) -> None:
    if out.exists() and not out.is_dir():
        raise GridfuseError(f"{out}: is a file; --out needs a folder")
    out.mkdir(parents=True, exist_ok=True)
    manifest = out / MANIFEST
    listed = set(manifest.read_text(encoding="utf-8", errors="replace").splitlines()) if manifest.exists() else set()
    names = {line.partition("  ")[2] for line in listed} | set(files)
    present = {path.name: path.read_bytes() for path in out.iterdir() if path.name in names}
    ours = {name for name, content in present.items() if f"{_digest(content)}  {name}" in listed}
    foreign = sorted(name for name in files if name in present and name not in ours and present[name] != files[name])
    if foreign:
        raise GridfuseError(
            f"{out}: would overwrite {', '.join(foreign)}, which gridfuse did not write or which was edited since; "
            "move that away, or choose another --out"
        )
    files = {**files, MANIFEST: "".join(f"{_digest(files[name])}  {name}\n" for name in sorted(files)).encode()}
    changed = [name for name in files if present.get(name) != files[name]]  # make rebuilds only these
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        for name in changed:
            Path(scratch, name).write_bytes(files[name])
        for name in changed:
            Path(scratch, name).replace(out / name)
    for name in ours - set(files):
        (out / name).unlink()
