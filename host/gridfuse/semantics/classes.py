"""The classes that a segmenter tells apart, and the classes.csv file that lists them."""

from __future__ import annotations

import colorsys
import csv
import dataclasses
import io
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.documents import parse_json
from gridfuse_codegen.errors import GridfuseError

from ..sources.text import csv_cells, numbered_lines

FILE = "classes.csv"
MAX_CLASSES = 255
UNLABELLED = 255
"""The id of a pixel or a cell that has no class."""
KINDS = ("ground", "sky", "movable", "fixed")

_NAME = re.compile(r"\w.{0,63}")  # so that no spreadsheet takes one for a formula
_VOID_NAMES = ("unlabelled", "unlabeled", "void", "ignore")
_KIND_OF_NAME = {
    "sky": "sky",
    **dict.fromkeys(("road", "pavement", "sidewalk", "terrain", "grass", "ground", "floor", "parking"), "ground"),
    **dict.fromkeys(("car", "truck", "bus", "train", "motorcycle", "bicycle", "vehicle"), "movable"),
    **dict.fromkeys(("pedestrian", "person", "bicyclist", "cyclist", "rider"), "movable"),
}


@dataclass(frozen=True)
class ClassSet:
    """A class's id is its place in each tuple."""

    names: tuple[str, ...]
    colours: tuple[tuple[int, ...], ...]
    kinds: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.names)

    def index(self, name: str) -> int:
        return self.names.index(name)

    @property
    def palette(self) -> NDArray[np.uint8]:
        """256 RGB rows, so that it colours any picture of ids. Those that name no class are black."""
        return np.array([*self.colours, *[(0, 0, 0)] * (256 - len(self))], np.uint8)

    @property
    def ground(self) -> tuple[int, ...]:
        return self._ids_of("ground")

    @property
    def movable(self) -> tuple[int, ...]:
        return self._ids_of("movable")

    def _ids_of(self, kind: str) -> tuple[int, ...]:
        return tuple(number for number, own in enumerate(self.kinds) if own == kind)

    @classmethod
    def named(cls, names: Iterable[str]) -> ClassSet:
        """With distinct colours, and the kind that a name such as road or car implies."""
        names = tuple(names)
        hues = [colorsys.hsv_to_rgb(n * 0.618 % 1, 0.9 - n % 3 * 0.2, 0.95 - n % 2 * 0.25) for n in range(len(names))]
        colours = tuple(tuple(round(255 * part) for part in hue) for hue in hues)
        return cls(names, colours, tuple(_KIND_OF_NAME.get(name.lower(), "fixed") for name in names))

    def to_csv(self) -> str:
        # A space keeps a spreadsheet from taking a name for a formula. Only Python can give such a name.
        names = [f" {name}" if name[:1] in "=+-@" else name for name in self.names]
        rows = zip(range(len(self)), names, self.colours, self.kinds, strict=True)
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(("id", "name", "r", "g", "b", "kind"))
        writer.writerows((number, name, *colour, kind) for number, name, colour, kind in rows)
        return text.getvalue()

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str, origin: object = "the class list") -> ClassSet:
        try:
            fields = parse_json(text)
            colours = np.array(fields["colours"], np.uint8).reshape(len(fields["names"]), 3).tolist()
            classes = cls(tuple(map(str, fields["names"])), tuple(map(tuple, colours)), tuple(fields["kinds"]))
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise GridfuseError(f"{origin}: its list of classes is damaged: {error}") from None
        return classes._checked(origin)

    @classmethod
    def load(cls, path: Path) -> ClassSet:
        """Reads the columns `name` and, if they are there, `id`, `r`, `g`, `b` and `kind`."""
        rows = sorted(_rows(path), key=lambda row: row[0])
        rows = [row for row in rows if row[2]["name"].lower() not in _VOID_NAMES or row is not rows[-1]]
        guessed = cls.named(cells["name"] for _, _, cells in rows)
        colours, kinds = list(guessed.colours), list(guessed.kinds)
        for expected, (number, place, cells) in enumerate(rows):
            if number != expected:
                raise GridfuseError(f"{place}: id {number} should be {expected}: ids count from 0, each once")
            if any(cells.get(channel) for channel in "rgb"):
                colours[number] = tuple(_byte(cells, channel, place) for channel in "rgb")
            kinds[number] = cells.get("kind", "").lower() or kinds[number]
            if kinds[number] not in KINDS:
                raise GridfuseError(f"{place}: kind {cells['kind'][:40]!r} is not one of {', '.join(KINDS)}")
        return cls(guessed.names, tuple(colours), tuple(kinds))._checked(path)

    def _checked(self, origin: object) -> ClassSet:
        if not 2 <= len(self) <= MAX_CLASSES or len(self.kinds) != len(self):
            raise GridfuseError(f"{origin}: lists {len(self)} classes; 2 to {MAX_CLASSES} are allowed")
        if odd := [name for name in self.names if not _NAME.fullmatch(name) or not name.isprintable()]:
            raise GridfuseError(
                f"{origin}: {odd[0][:70]!r} is no name: use up to 64 characters, a letter or digit first"
            )
        if not all(kind in KINDS for kind in self.kinds):
            raise GridfuseError(f"{origin}: each class's kind must be one of {', '.join(KINDS)}")
        if twice := [name for name in self.names if self.names.count(name) > 1]:
            raise GridfuseError(f"{origin}: two classes are named {twice[0]!r}")
        return self


def _rows(path: Path) -> list[tuple[int, str, dict[str, str]]]:
    """The id, place and cells of each row below the one that heads a column `name`."""
    header: list[str] = []
    rows: list[tuple[int, str, dict[str, str]]] = []
    separator = ","
    for number, line in numbered_lines(path):
        if not header and (found := re.search(r"[,;\t]", line)):
            separator = found[0]
        place = f"{path}: line {number}"
        values = csv_cells(line, separator)
        if not header:
            lowered = [value.lower() for value in values]
            header = lowered if "name" in lowered else []
        elif any(values) and not line.startswith("#"):
            cells = dict(zip(header, values, strict=False))
            if not cells.get("name") or len(rows) > MAX_CLASSES:
                raise GridfuseError(
                    f"{place}: " + (f"over {MAX_CLASSES} classes" if cells.get("name") else "the name is missing")
                )
            rows.append((_byte(cells, "id", place) if "id" in header else len(rows), place, cells))
    if not header:
        raise GridfuseError(f"{path}: no line heads a column `name`, as in: id,name,r,g,b,kind")
    return rows


def _byte(cells: dict[str, str], column: str, place: str) -> int:
    text = cells.get(column, "")
    if not re.fullmatch(r"[0-9]{1,3}(\.0*)?", text) or float(text) > 255:
        raise GridfuseError(f"{place}: {column} is {text[:40]!r}, not a whole number from 0 to 255")
    return int(float(text))


_CAMVID_COLOURS = {
    "sky": (128, 128, 128),
    "building": (128, 0, 0),
    "pole": (192, 192, 128),
    "road": (128, 64, 128),
    "pavement": (60, 40, 222),
    "tree": (128, 128, 0),
    "sign_symbol": (192, 128, 128),
    "fence": (64, 64, 128),
    "car": (64, 0, 128),
    "pedestrian": (64, 64, 0),
    "bicyclist": (0, 128, 192),
}
CAMVID = dataclasses.replace(ClassSet.named(_CAMVID_COLOURS), colours=tuple(_CAMVID_COLOURS.values()))
