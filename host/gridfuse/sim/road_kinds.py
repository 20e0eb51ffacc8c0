"""What a road can look like."""

from __future__ import annotations

from dataclasses import dataclass

from .paint import ASPHALT, LAWN, MARKING, Label, Surface

_ROAD, _PLANT = Label.ROAD, Label.TREE
_DIRT = Surface(_ROAD, (164, 138, 104), 0.5)
_CONCRETE = Surface(_ROAD, (176, 174, 166), 0.45)
_SCRUB = Surface(_PLANT, (70, 88, 48), 0.25)
_SNOW = Surface(_PLANT, (228, 232, 240), 0.1)
_SAND = Surface(_PLANT, (204, 182, 136), 0.2)


@dataclass(frozen=True)
class RoadKind:
    """Lengths are in metres. Every lane runs the same way."""

    surface: Surface = ASPHALT
    verge: Surface = LAWN
    marking: Surface | None = None
    """Solid at the road's edges, and dashed between lanes."""
    lanes: int = 1
    lane_width: float = 3.6
    shoulder: float = 0.0
    """Road surface beyond the outer lanes."""
    wear: float = 0.0
    """About what share of the paint is gone."""
    ragged: float = 0.0
    """How far an edge strays from metre to metre."""
    swell: float = 0.0
    """How far the width strays over a hundred metres or so."""
    tracks: Surface | None = None
    """Two bands in each lane, where the wheels run."""
    patches: Surface | None = None
    """Slabs that lie on the road and the verge alike."""


KINDS = {
    "lined": RoadKind(marking=MARKING, lanes=2, shoulder=0.6, wear=0.12, ragged=0.05),
    "one_lane": RoadKind(marking=MARKING, shoulder=0.6, wear=0.12, ragged=0.05),
    "highway": RoadKind(marking=MARKING, lanes=3, shoulder=1.5, wear=0.05),
    "concrete": RoadKind(
        _CONCRETE, _SCRUB, Surface(_ROAD, (60, 58, 56), 0.1), 2, shoulder=0.6, tracks=Surface(_ROAD, (140, 138, 132))
    ),
    "unlined": RoadKind(_DIRT, _SCRUB, lane_width=4.0, ragged=0.2, swell=0.4),
    "paved": RoadKind(Surface(_ROAD, (66, 66, 72), 0.12), _SAND, lane_width=4.0, ragged=0.12, swell=0.3),
    "snow": RoadKind(_SNOW, _SNOW, lane_width=4.0, tracks=Surface(_ROAD, (120, 120, 128), 0.3)),
    "plaza": RoadKind(_CONCRETE, _CONCRETE, lane_width=4.0, patches=Surface(_ROAD, (110, 84, 76), 0.15)),
    "field": RoadKind(LAWN, LAWN, lane_width=4.0, patches=_SCRUB),
}
UNFAMILIAR = ("snow", "plaza", "field")
"""The kinds that no network is taught, for testing confidence."""
