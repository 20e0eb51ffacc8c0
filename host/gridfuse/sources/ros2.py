"""ROS 2 bags: a bag's folder, or one of its files. Neither metadata.yaml nor type definitions are needed."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from .formats import head_of
from .recording import Recording
from .unpacking import unpacked_head

if TYPE_CHECKING:
    from .ros.files import BagFiles

MCAP_MAGIC = b"\x89MCAP0\r\n"
SQLITE_MAGIC = b"SQLite f"
_PART = re.compile(r"(.*?)(?:_(\d+))?\.(db3|mcap)(\.zstd?)?", re.IGNORECASE)


def _parts(path: Path) -> list[Path]:
    """The files of one bag, which a recorder splits into name_0, name_1 and so on."""
    if not path.is_dir():
        head = unpacked_head(path, len(MCAP_MAGIC))
        named = _PART.fullmatch(path.name)
        return [path] if head in (MCAP_MAGIC, SQLITE_MAGIC) or (named and named[4]) else []
    inside = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    parts = {entry: named for entry in inside if (named := _PART.fullmatch(entry.name)) and entry.is_file()}
    one_bag = len({named[1] for named in parts.values()}) == 1 and all(named[2] for named in parts.values())
    if not one_bag and not (path / "metadata.yaml").is_file():
        return []
    unpacked = [part for part in parts if part.with_suffix("") not in parts]
    return sorted(unpacked, key=lambda part: (parts[part][1], int(parts[part][2] or 0)))


def claims(path: Path) -> bool:
    return bool(_parts(path))


def files_of(path: Path) -> BagFiles:
    from .ros.db3_file import Db3File
    from .ros.files import BagFiles
    from .ros.mcap_file import McapFile
    from .ros.messages import ros2_decoder

    def storage(part: Path) -> Db3File | McapFile:
        return Db3File(part) if head_of(part, 8) == SQLITE_MAGIC else McapFile(part)

    return BagFiles(path, _parts(path), storage, ros2_decoder())


def read(path: Path) -> Recording:
    from .ros.bag import Bag

    return Bag(files_of(path))
