"""The rig's steering network, run in integers by the edge at the far end of any link."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

import numpy as np

from gridfuse_codegen import records
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig
from gridfuse_codegen.steering_network import COLUMNS, ROWS

from ..links import open_link
from ..readings import Frame
from ..result_choice import EVERYTHING, ResultChoice
from ..results import Scene
from ..session import scenes
from . import Steering
from .network import Retinas

# An edge always fuses, so steering alone takes the least that a rig can be.
_LEAST_RIG = {
    "grid": {"resolution": 0.5, "size": [16, 16]},
    "sensor": [{"name": "unused", "position": [0, 0, 0], "layers": 1, "beams": 64, "range": [0.1, 4]}],
    "tracker": {"enabled": False},
}


def steering_rig(network: str | os.PathLike[str], rig: Rig | None = None) -> Rig:
    """`rig` with this network's file under [steering]. Without one, a rig that does nothing else."""
    tables = {"steering": {"network": os.fspath(network)}}
    least = Rig.from_dict(_LEAST_RIG | tables)
    return rig.model_copy(update={"steering": least.steering}) if rig else least


class BoardSteering:
    """Every link gives the same answers. Use it from one thread, and close it, or use it in a `with`."""

    def __init__(self, rig: Rig, link: str = "local") -> None:
        self.rig, self.network = rig, rig.require_steering().load()
        self._link = open_link(link, rig)
        self._retinas = self._lost = 0

    def steer(self, retina: Retinas) -> Steering | None:
        """None if the retina was damaged on its way, or the board was reset."""
        if (retina := np.asarray(retina)).dtype != np.uint8 or retina.shape != (ROWS, COLUMNS):
            raise GridfuseError(f"a retina is uint8 [{ROWS}, {COLUMNS}], not {retina.dtype} {list(retina.shape)}")
        steering = _decoded(self._link.steer(retina.tobytes()))
        self._retinas += 1
        self._lost += steering is None
        return steering

    def scenes(
        self, frames: Iterable[Frame], results: ResultChoice = EVERYTHING
    ) -> Iterator[tuple[Scene | None, Steering | None]]:
        """Each frame's scene, or None if it was lost, and the steering on its grid, if the network sees grids.

        `steer` may be called between any two.
        """
        steered: list[bytes | None] = []
        for scene in scenes(self.rig, self._link, frames, results, on_steering=steered.append):
            yield scene, _decoded(steered.pop())

    def health(self) -> dict[str, int | str]:
        """What the edge is, and the link's counters."""
        return self._link.health() | {"retinas": self._retinas, "retinas_lost": self._lost}

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> BoardSteering:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _decoded(record: bytes | None) -> Steering | None:
    if record is None:
        return None
    curvature_micro, _, confidence = records.STEERING.codec.unpack(record)
    return Steering(curvature_micro / 1e6, confidence / 65535)
