"""What one flash installs on a Linux board: services, packed as install.sh expects them."""

from __future__ import annotations

import hashlib
import io
import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

SCRIPT_START = """#!/bin/sh
# Stays in this version whatever `current` becomes, and keeps it from being pruned while it runs.
cd -P "${0%/*}" && exec 8<.. && flock -s 8 || exit
"""


@dataclass(frozen=True)
class Service:
    name: str
    """Its folder in each version."""
    programs: Mapping[str, bytes]
    """Executable files. The one named `check` must succeed before the version is switched to."""
    data: Mapping[str, bytes]
    units: Mapping[str, str]
    """systemd user units, which reach their files through `current`. Those with [Install] are enabled and restarted."""


def pack(services: Iterable[Service]) -> bytes:
    """A tar archive that lists its own checksums."""
    files: dict[str, tuple[bytes, int]] = {}
    for service in services:
        files |= {f"{service.name}/{name}": (content, 0o755) for name, content in service.programs.items()}
        files |= {f"{service.name}/{name}": (content, 0o644) for name, content in service.data.items()}
        files |= {f"units/{name}": (text.encode(), 0o644) for name, text in service.units.items()}
    sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, (content, _) in files.items())
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, (content, mode) in (files | {"SHA256SUMS": (sums.encode(), 0o644)}).items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), mode
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
