"""Dense semantic maps from labelled views. See docs/semantic-maps.md."""

from ...earth import Georeference
from .stored import MapWindow, SemanticMap, write_map

__all__ = ["Georeference", "MapWindow", "SemanticMap", "write_map"]
