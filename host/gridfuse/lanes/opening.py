"""Opens any lane map."""

from __future__ import annotations

from pathlib import Path

from .argoverse import read_argoverse
from .commonroad import read_commonroad
from .graph import LaneMap


def open_lane_map(path_or_url: str | Path, overrides: str | Path | None = None) -> LaneMap:
    path = Path(path_or_url)
    return (read_argoverse if path.suffix == ".json" else read_commonroad)(path.read_bytes(), str(path))
