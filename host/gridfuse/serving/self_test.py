"""`serve --check`: whether this machine can serve a rig. It leaves sensors and ports to the version that is running."""

from __future__ import annotations

import dataclasses
import platform
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module

import numpy as np

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .. import vision_library
from ..classification.network import Network
from ..flow import EdgeChoice, Flow
from ..interrupts import StopRequest
from ..readings import Frame
from ..sources.live import native as live_native
from ..sources.motion import native as motion_native
from ..tally import Tally

_LATE_IMPORTS = ("gridfuse.display", "gridfuse.sources.packets.velodyne", "scipy.spatial", "serial")
_FRAMES = 3


@dataclasses.dataclass
class _Wall:
    rig: Rig
    frame_count: int = _FRAMES
    notes: list[str] = dataclasses.field(default_factory=list)

    def frames(self) -> Iterator[Frame]:
        sensor = self.rig.sensors[0]
        ahead = np.array([[min(sensor.range[0] + 1, sensor.range[1]), 0, 0]], np.float32)
        return (Frame({sensor.name: ahead}, number / sensor.rate_hz) for number in range(_FRAMES))


def self_test(rig: Rig, edge: EdgeChoice) -> str:
    """It also compiles all that `serve` loads, so that the first start is quick."""
    for name in (*_LATE_IMPORTS, *(["gridfuse.v2x"] if rig.v2x else [])):
        import_module(name)
    for library in (vision_library, live_native, motion_native):
        library.load()
    if edge.classes:
        Network(edge.model).evidence()
    source, tally = _Wall(rig), Tally()
    with closing(Flow(source, dataclasses.replace(edge, link="local"), tally, v2x=False)) as flow:
        failure = flow.pump(source.frames(), [], StopRequest(), lambda scene: None) or flow.sink_failure
    if failure or tally.frames != _FRAMES:
        raise GridfuseError(f"the pipeline gave {tally.frames} of {_FRAMES} frames: {failure}")
    return f"serve is ready, with Python {platform.python_version()}"
