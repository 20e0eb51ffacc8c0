"""Recordings of driving: Donkey Car tubs, pictures with a CSV, and ROS bags."""

from __future__ import annotations

import zipfile
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from gridfuse_codegen.errors import GridfuseError

from ...sources import ros1, ros2
from ...sources.entries import Entry, entries_of, open_zip
from ...sources.formats import MAX_LISTED, head_of
from .drive import Controls, Drive, NoDrive, Sample
from .table import read_table
from .tub import is_tub, read_tub

if TYPE_CHECKING:
    from ...sources.ros.files import BagFiles

__all__ = ["Controls", "Drive", "NoDrive", "Sample", "bag_files", "find_drives", "open_drive"]

MAX_DEPTH = 3
MAX_FOLDERS = 2000
TABLES = (".csv", ".tsv")
FORMATS = "a Donkey Car tub, a CSV that lists pictures and steering, a zip of either, or a ROS bag with images"


def open_drive(path: Path | str, controls: Controls | None = None, steered: bool = True) -> Drive:
    drives = find_drives(path, controls, steered)
    if len(drives) > 1:
        names = ", ".join(drive.name for drive in drives[:MAX_LISTED])
        raise GridfuseError(f"{path}: holds {len(drives)} recordings; name one of them: {names}")
    return drives[0]


def find_drives(path: Path | str, controls: Controls | None = None, steered: bool = True) -> list[Drive]:
    """The recording at a path, or all those in a folder. A bag may lack steering unless it must be `steered`."""
    path, search = Path(path), _Search(controls or Controls(), steered)
    try:
        path.stat()
        drives = search.named(path)
    except OSError as error:
        raise GridfuseError(f"{error.filename or path}: {error.strerror or error}") from None
    if not drives:
        raise NoDrive(f"{path}: is not {FORMATS}")
    return drives


def bag_files(path: Path) -> BagFiles | None:
    return next((kind.files_of(path) for kind in (ros1, ros2) if kind.claims(path)), None)


def _suffix(entry: Entry) -> str:
    return PurePath(entry.name).suffix.lower()


class _Search:
    def __init__(self, controls: Controls, steered: bool) -> None:
        self._controls, self._steered, self._folders = controls, steered, 0

    def named(self, path: Path) -> list[Drive]:
        if path.is_dir():
            return self._within(path, 0)
        if path.name == "manifest.json":
            return self._within(path.parent, MAX_DEPTH)
        if _suffix(path) in (*TABLES, ".txt"):
            return [self._table(path, path.parent)]
        if not head_of(path, 4).startswith(b"PK"):
            return self._bag(path)
        beside = entries_of(path.parent)
        table = next((beside[name] for end in TABLES if (name := path.stem.lower() + end) in beside), None)
        return self._within(zipfile.Path(open_zip(path)), 0) or ([self._table(table, path.parent)] if table else [])

    def _bag(self, path: Path) -> list[Drive]:
        if (files := bag_files(path)) is None:
            return []
        from .bag import read_bag

        return [read_bag(files, self._controls, self._steered)]

    def _table(self, table: Entry, folder: Entry) -> Drive:
        """Its pictures are in the zip file of its name, beside it, or in a folder beside it."""
        entries, stem = entries_of(folder), PurePath(table.name).stem.lower()
        packed = entries.get(f"{stem}.zip")
        roots: list[Entry] = [zipfile.Path(open_zip(packed))] if isinstance(packed, Path) else []
        roots += [entries[stem]] if stem in entries and entries[stem].is_dir() else []
        roots += [folder]
        inner = [entry for root in roots for entry in entries_of(root).values() if "." not in entry.name]
        return read_table(table, roots + [entry for entry in inner if entry.is_dir()][:MAX_LISTED], self._controls)

    def _within(self, folder: Entry, depth: int) -> list[Drive]:
        self._folders += 1
        if self._folders > MAX_FOLDERS:
            raise GridfuseError(f"{folder}: over {MAX_FOLDERS} folders to search; name the recording itself")
        entries = entries_of(folder)
        if is_tub(entries):
            return [read_tub(folder, entries, self._controls)]
        drives = self._bag(folder) if isinstance(folder, Path) else []
        for table in (entry for entry in entries.values() if _suffix(entry) in TABLES):
            with suppress(NoDrive):
                drives.append(self._table(table, folder))
        if drives:
            return drives
        for entry in entries.values() if depth < MAX_DEPTH else ():
            if isinstance(entry, Path) and _suffix(entry) in (".bag", ".mcap", ".db3"):
                drives += self._bag(entry)
            elif entry.is_dir():
                drives += self._within(entry, depth + 1)
        return drives
