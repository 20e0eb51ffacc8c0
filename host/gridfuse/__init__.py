"""LIDAR occupancy grids and moving-object tracking, in generated fixed-point C."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridfuse_codegen import __version__
from gridfuse_codegen.errors import GridfuseError

if TYPE_CHECKING:
    from gridfuse_codegen.rig import Rig

    from .api import Fuser, Tracker, read
    from .classification import CLASSES
    from .classification.classifier import Classifier
    from .pipeline import run
    from .readings import Frame, Image, Scan
    from .results import Alert, FilteredGrid, Grid, Prediction, Risk, Scene, TrackedObject
    from .sources.motion import Poses

__all__ = [
    "CLASSES",
    "Alert",
    "Classifier",
    "FilteredGrid",
    "Frame",
    "Fuser",
    "Grid",
    "GridfuseError",
    "Image",
    "Poses",
    "Prediction",
    "Rig",
    "Risk",
    "Scan",
    "Scene",
    "TrackedObject",
    "Tracker",
    "__version__",
    "read",
    "run",
]

# Names load on first use, so that `gridfuse --help` pays for neither numpy nor pydantic.
_HOMES = {
    "gridfuse_codegen.rig": ("Rig",),
    "gridfuse.api": ("Fuser", "Tracker", "read"),
    "gridfuse.pipeline": ("run",),
    "gridfuse.readings": ("Frame", "Image", "Scan"),
    "gridfuse.classification": ("CLASSES",),
    "gridfuse.classification.classifier": ("Classifier",),
    "gridfuse.results": ("Alert", "FilteredGrid", "Grid", "Prediction", "Risk", "Scene", "TrackedObject"),
    "gridfuse.sources.motion": ("Poses",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(module), name)
            return globals()[name]
    raise AttributeError(f"module 'gridfuse' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
