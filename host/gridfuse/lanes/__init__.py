"""Lane maps, and what uses them."""

from .georeference import Georeference
from .graph import Lane, LaneMap, Marking, MarkingType
from .opening import open_lane_map

__all__ = ["Georeference", "Lane", "LaneMap", "Marking", "MarkingType", "open_lane_map"]
