"""Localisation in a map. See docs/localisation.md. Names load on first use, since the filter needs numba."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .fixes import Fix
    from .job import localise
    from .localiser import Localiser
    from .map_files import open_map
    from .maps import ObstacleMap

__all__ = ["Fix", "Localiser", "ObstacleMap", "localise", "open_map"]
_HOMES = dict(zip(__all__, ("fixes", "localiser", "maps", "job", "map_files"), strict=True))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
