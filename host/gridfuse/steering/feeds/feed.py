"""What `steer` reads, whatever it comes from."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from ...readings import Frame, Image, Pose
from ..recordings import Controls

if TYPE_CHECKING:
    from ..arbitration import Decision
    from ..tactics import Intent

Answer: TypeAlias = "Decision | Intent"


@dataclass(frozen=True, eq=False)
class Moment:
    time: float
    image: Image | None = None
    curvature: float | None = None
    """The driver's, where there was one."""
    frame: Frame | None = None
    pose: Pose | None = None
    lasers: Mapping[str, Callable[[], NDArray[Any]]] = field(default_factory=dict)
    """The range and reflectance images of a sensor that gives them ready made."""


Moments = Generator[Moment, None, None]


@dataclass
class Feed:
    name: str
    format: str
    moments: Callable[[], Moments]
    count: int | None = None
    notes: list[str] = field(default_factory=list)
    camera: Camera | None = None
    """Its calibration, where that is known."""
    rig: Rig | None = None
    """Of the moments' frames, if they have any."""
    full_lock: float | None = None
    """What a stick at its end was taken for."""
    has_poses: bool = False
    simulated: bool = False
    live: bool = False
    obey: Callable[[Answer], None] = lambda _: None
    """A simulated vehicle follows it."""
    figures: Callable[[], dict[str, float]] = dict
    """What the feed itself can say of the drive so far."""


@dataclass(frozen=True)
class Inputs:
    """How inputs are to be read."""

    controls: Controls = field(default_factory=Controls)
    rig: Rig | None = None
    poses: str = "auto"
    seed: int = 0
    seconds: float | None = None
    """Of simulated driving."""
    live_camera: Camera | None = None
    """What a live camera is, where there is no rig."""

    def camera_of(self, rig: Rig | None) -> Camera | None:
        """The one that is asked for by name or topic, or else the one that looks most nearly ahead."""
        cameras, asked = rig.cameras if rig else (), self.controls.camera
        named = [camera for camera in cameras if asked and asked.strip("/") in (camera.name, _topic(camera))]
        if asked and len(cameras) > 1 and not named:
            raise GridfuseError(f"the rig has no camera {asked!r}; it has {', '.join(c.name for c in cameras)}")
        return max(named or cameras, key=lambda camera: round(camera.mount[0][0], 1), default=None)


def _topic(camera: Camera) -> str:
    return (camera.topic or "").strip("/")
