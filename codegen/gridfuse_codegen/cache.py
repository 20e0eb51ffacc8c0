"""Keeps what was compiled, by a hash of everything that went into it."""

import functools
import hashlib
import os
import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

import gridfuse_edge

from .errors import GridfuseError
from .plan import Plan

_SOURCE_SUFFIXES = (".py", ".j2", ".jinja", ".c", ".h")


def cache_dir() -> Path:
    return Path(os.environ.get("GRIDFUSE_CACHE") or platformdirs.user_cache_path("gridfuse")).absolute()


@functools.cache
def _toolchain_hash() -> bytes:
    """The generator, the edge's C, and this processor: a cache may be shared between machines."""
    digest = hashlib.sha256(platform.machine().encode())
    for package in (Path(__file__).parent, Path(gridfuse_edge.__file__).parent):
        for path in sorted(path for path in package.rglob("*") if path.suffix in _SOURCE_SUFFIXES):
            digest.update(path.read_bytes())
    cpu_info = Path("/proc/cpuinfo")
    if cpu_info.exists():
        with cpu_info.open("rb") as lines:
            digest.update(next((line for line in lines if line.startswith((b"flags", b"Features"))), b""))
    return digest.digest()


def cached(name: str, plan: Plan | None, make: Callable[[Path], None]) -> Path:
    """The path of the file `name` for a plan. If it is not there yet, `make` writes it to the path that it is given."""
    inputs = (plan.rig.digest, plan.board.model_dump_json(), plan.particles, os.environ.get("CC")) if plan else ()
    path = cache_dir() / hashlib.sha256(_toolchain_hash() + repr(inputs).encode()).hexdigest()[:24] / name
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            make(Path(scratch, name))
            Path(scratch, name).replace(path)  # atomic, so that a concurrent run never loads half a file
    except OSError as error:
        raise GridfuseError(
            f"cannot write to the build cache {cache_dir()}: {error.strerror}; set GRIDFUSE_CACHE to another folder"
        ) from None
    return path
