"""Opens a semantic map or a map_server map, by its folder or its file."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from gridfuse_codegen.errors import GridfuseError

from ..semantics.mapping import SemanticMap, manifest
from ..sinks.map_files import YAML
from .map_server import read_map_server
from .maps import FREE_SPACING, ObstacleMap, centres_of

_YAML = (".yaml", ".yml")
_IMAGES = (".pgm", ".png")
_MAX_FREE = 20_000_000


def open_map(place: str | os.PathLike[str]) -> ObstacleMap:
    path = Path(place)
    if not path.exists():
        raise GridfuseError(f"{path}: no such map")
    if path.name == manifest.FILE or (path / manifest.FILE).is_file():
        return _semantic(path if path.is_dir() else path.parent)
    if path.suffix.lower() in _YAML and path.is_file():
        return read_map_server(path)
    if (path / YAML).is_file():
        return read_map_server(path / YAML)
    if path.suffix.lower() in _IMAGES and path.with_suffix(".yaml").is_file():
        return read_map_server(path.with_suffix(".yaml"))
    found = sorted(file for file in path.glob("*") if file.suffix.lower() in _YAML)
    if len(found) == 1:
        return read_map_server(found[0])
    advice = f"name one of {', '.join(file.name for file in found[:10])}" if found else ""
    advice = advice or "give the folder that `gridfuse map` or `gridfuse run` wrote, or a map_server .yaml file"
    raise GridfuseError(f"{path}: is not a map; {advice}")


def _semantic(folder: Path) -> ObstacleMap:
    stored = SemanticMap(folder)
    obstacles, free, labels = [np.empty(0, complex)], [np.empty(0, complex)], [np.empty(0, np.uint8)]
    kept = 0
    for tile in stored.tiles():
        corner = complex(*tile.origin)
        obstacles.append(corner + centres_of(tile.obstacles, tile.resolution))
        labels.append(tile.labels[tile.obstacles])
        if kept < _MAX_FREE:  # far more than can be searched
            free.append(corner + centres_of(tile.free, tile.resolution, FREE_SPACING))
            kept += len(free[-1])
    if not sum(map(len, obstacles)):
        raise GridfuseError(f"{folder}: has no obstacles to match the scans with; make the map from a drive with LIDAR")
    places = np.concatenate(obstacles), np.concatenate(free)
    classes = stored.classes
    return ObstacleMap(stored.resolution, *places, classes.names, np.concatenate(labels), classes.movable, str(folder))
