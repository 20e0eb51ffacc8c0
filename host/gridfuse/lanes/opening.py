"""Opens any lane map, telling its kind by its content."""

from __future__ import annotations

import gc
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridfuse_codegen.documents import parse_xml
from gridfuse_codegen.errors import GridfuseError

from .argoverse import read_argoverse
from .commonroad import read_commonroad
from .coordinates import reading
from .graph import LaneMap
from .lanelet2 import read_lanelet2

MAX_BYTES, MAX_OSM_XML_BYTES = 256 << 20, 4 << 30
_PACKED = {"pbf": rb"(?s).{6}OSMHeader", "osm.gz": rb"\x1f\x8b", "osm.bz2": rb"BZh"}


@contextmanager
def _without_collection() -> Iterator[None]:
    """A map is many small objects and no cycle. Searching them again and again grew faster than the map."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def open_lane_map(path_or_url: str | Path, overrides: str | Path | None = None) -> LaneMap:
    """Reads OpenStreetMap, Lanelet2, CommonRoad or Argoverse 2, or connects to `gridfuse lanes serve`.

    `overrides` is a file of corrections to an OpenStreetMap file.
    """
    if re.match("(?i)https?:/", str(path_or_url)):
        from .client import RemoteLaneMap

        if overrides:
            raise GridfuseError(f"{overrides}: give the overrides to `gridfuse lanes serve`, not to its client")
        return RemoteLaneMap(re.sub(":/+", "://", str(path_or_url), count=1))  # a Path drops the second slash
    lane_map = _read(Path(path_or_url), overrides)
    lane_map.name = str(path_or_url)
    return lane_map


def _read(path: Path, overrides: str | Path | None) -> LaneMap:
    try:
        kind = _kind(path)
        if kind in ("osm", *_PACKED):
            from .osm import read_osm

            return read_osm(path, kind, Path(overrides) if overrides else None)
        if overrides:
            raise GridfuseError(f"{overrides}: overrides correct OpenStreetMap roads, but {path} is a {kind} map")
        if kind == "Argoverse 2":
            return read_argoverse(path.read_bytes(), str(path))
        with reading(str(path)):
            root = parse_xml(path.read_bytes())
    except OSError as error:
        raise GridfuseError(f"{path}: {error.strerror}") from None
    return (read_lanelet2 if kind == "Lanelet2" else read_commonroad)(root, str(path))


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        head, size = file.read(1 << 16), path.stat().st_size
        kind = next((name for name, start in _PACKED.items() if re.match(start, head)), None)
        if not kind and re.match(rb"(\xef\xbb\xbf)?\s*\{", head):
            kind = "Argoverse 2"
        elif not kind and b"<commonRoad" in head:
            kind = "CommonRoad"
        elif not kind and re.search(rb"<osm\s|<osm>", head):
            kind = "osm"
            if size <= MAX_OSM_XML_BYTES:
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
                    kind = "Lanelet2" if max(text.find(b'v="lanelet"'), text.find(b"v='lanelet'")) >= 0 else kind
    if not kind:
        what = "is not a lane map" if head.strip() else "is empty"
        raise GridfuseError(
            f"{path} {what}; give .osm.pbf, or UTF-8 text of OpenStreetMap, Lanelet2, CommonRoad or Argoverse 2"
        )
    limit = MAX_OSM_XML_BYTES if kind == "osm" else MAX_BYTES
    if size > limit:
        raise GridfuseError(f"{path} is over {limit >> 20} MiB; cut out the area that you need")
    return kind
