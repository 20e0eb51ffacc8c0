"""map.json, which says what a map folder holds. Replacing it is what changes the map."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gridfuse_codegen.documents import parse_json, read_limited
from gridfuse_codegen.errors import GridfuseError

from ...earth import Georeference
from ...sinks.whole_file import write_whole
from ..classes import ClassSet

FILE = "map.json"
FORMAT, VERSION = "gridfuse semantic map", 1
MAX_BYTES = 256 << 20
TILES = "tiles"
TILE = 256
RESOLUTIONS = (0.02, 2.0)
Key = tuple[int, int]
"""A tile's column and row. Tile (0, 0) has its outer corner at the world's origin."""


def name_of(key: Key) -> str:
    return "{}_{}".format(*key)


def key_of(name: str) -> Key:
    column, row = name.split("_")
    return int(column), int(row)


class DriveRecord(BaseModel):
    name: str
    fingerprint: str = Field(pattern=r"^[0-9a-f]+$")
    frames: int
    views: int
    metres: float
    goes_on: bool = False
    """Whether it was cut short, so that the rest can still be added."""


class Tally(NamedTuple):
    """A tile's labelled cells, and the ground pixels of held-out views that show it."""

    labelled_cells: int = 0
    held_out_pixels: int = 0
    held_out_labelled: int = 0
    held_out_agreeing: int = 0


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal["gridfuse semantic map"] = "gridfuse semantic map"
    version: int = VERSION
    resolution: float = Field(ge=RESOLUTIONS[0], le=RESOLUTIONS[1])
    tile_size: Literal[256] = 256
    georeference: Georeference | None = None
    classes: dict[str, Any]
    drives: list[DriveRecord] = []
    tiles: dict[
        Annotated[str, Field(pattern=r"^-?[0-9]{1,9}_-?[0-9]{1,9}$")], Annotated[str, Field(pattern=r"^[0-9a-z]+$")]
    ] = {}
    """For each tile, the folder under tiles/ that holds its files."""
    tallies: dict[str, Tally] = {}

    @property
    def total(self) -> Tally:
        return Tally(*map(sum, zip(*self.tallies.values(), strict=True)))

    def only(self, keys: Iterable[Key]) -> Manifest:
        """With just these tiles, to send to a worker."""
        tiles = {name: self.tiles[name] for name in map(name_of, keys) if name in self.tiles}
        return self.model_copy(update={"tiles": tiles, "drives": [], "tallies": {}})

    @cached_property
    def class_set(self) -> ClassSet:
        return ClassSet.from_json(json.dumps(self.classes), FILE)

    def tile_keys(self) -> Iterator[Key]:
        return map(key_of, self.tiles)

    def corner(self, key: Key) -> tuple[float, float]:
        return key[0] * TILE * self.resolution, key[1] * TILE * self.resolution

    def stem(self, key: Key) -> str | None:
        """The path of a tile's files within the map, up to their endings."""
        return f"{TILES}/{self.tiles[name]}/{name}" if (name := name_of(key)) in self.tiles else None

    def save(self, folder: Path) -> None:
        write_whole(folder / FILE, (self.model_dump_json(indent=1) + "\n").encode())

    @classmethod
    def load(cls, folder: Path) -> Manifest:
        file = folder / FILE
        if not file.is_file():
            raise GridfuseError(f"{folder}: not a semantic map, which is a folder with a {FILE}; see `gridfuse map`")
        content = read_limited(file, MAX_BYTES, "a map's index")
        try:
            fields = parse_json(content)
            if not isinstance(fields, dict) or fields.get("format") != FORMAT:
                raise GridfuseError(f"{file}: not the index of a {FORMAT}")
            if fields.get("version") != VERSION:
                raise GridfuseError(
                    f"{file}: a map of version {fields.get('version')!r}; this gridfuse reads version {VERSION}"
                )
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise GridfuseError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        except ValueError as error:
            raise GridfuseError(f"{file}: damaged: {error}") from None
