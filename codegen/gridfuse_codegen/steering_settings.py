"""The rig's [steering] table: a trained network's file, and the hash of what it held when the rig was read."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from .errors import GridfuseError
from .settings import Settings, whole_path

if TYPE_CHECKING:
    from .steering_network import SteeringNetwork


class SteeringSettings(Settings):
    network: str = Field(min_length=1, max_length=4096, examples=['network = "road.json" (from gridfuse steer train)'])
    sha256: str | None = Field(None, pattern="^[0-9a-f]{64}$", examples=["no sha256, which takes the file as it is"])

    def located(self, folder: Path, origin: str) -> SteeringSettings:
        """With a whole path and a hash. One that has its hash needs no file yet, so a stored rig opens without it."""
        try:
            path = str(whole_path(folder, self.network))
            return SteeringSettings(network=path, sha256=self.sha256 or _read(path)[1])
        except GridfuseError as error:
            raise GridfuseError(f"{origin}: steering.network: {error}") from None

    def load(self) -> SteeringNetwork:
        return _checked(self.network, self.sha256)


def _read(path: str) -> tuple[SteeringNetwork, str]:
    from .steering_network import parse_network, read_network_file

    content = read_network_file(path)
    return parse_network(content, path), hashlib.sha256(content).hexdigest()


@functools.lru_cache(maxsize=8)
def _checked(path: str, sha256: str | None) -> SteeringNetwork:
    network, found = _read(path)
    if found != sha256:
        raise GridfuseError(
            f"{path}: is not the network that the rig was made with, since its SHA-256 is {found}; "
            "to take it as it is now, load the rig without steering.sha256"
        )
    return network
