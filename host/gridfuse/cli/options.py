"""Options that several commands share."""

import math
from contextlib import suppress
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from ..links import FORMS
from ..presets import preset_names

PRESETS = ", ".join(preset_names())

Frames = Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many frames.")]
Link = Annotated[
    str,
    typer.Option("--link", metavar="LINK", help=f"Where the C runs: {', '.join(FORMS.values())}."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
PosesFrame = Annotated[
    str | None, typer.Option(metavar="FRAME", help="Whose poses a file holds: sensor (the first), vehicle or camera.")
]
PosesOffset = Annotated[
    str | None,
    typer.Option(metavar="SECONDS", help="Added to that file's times; `start` if it starts with the first scan."),
]
RigName = Annotated[str | None, typer.Option("--rig", metavar="RIG", help=f"A rig file or a preset ({PRESETS}).")]
RigOrDerived = Annotated[
    str | None,
    typer.Option("--rig", metavar="RIG", help=f"A rig file or a preset ({PRESETS}). Default: derived from INPUT."),
]
Topics = Annotated[
    list[str] | None,
    typer.Option("--topic", metavar="NAME", help="The LIDAR to read, as `gridfuse info` names it. Repeat it for more."),
]
Threads = Annotated[int, typer.Option(min=1, metavar="N", help="Threads of the C code. The results are the same.")]


def numbers_of(text: str, option: str, meaning: str, example: str) -> list[float]:
    """As many as `example` has."""
    with suppress(ValueError):
        numbers = [float(part) for part in text.strip("[]() ").replace(",", " ").split()]
        if len(numbers) == example.count(",") + 1:
            return numbers
    raise GridfuseError(f"{option} is {text!r}; give {meaning}, as in {example}")


def pose_of(text: str, option: str) -> tuple[float, float, float]:
    """The heading comes back in radians."""
    x, y, degrees = numbers_of(text, option, "x and y in metres and the heading in degrees", "2.5,-1,90")
    return x, y, math.radians(degrees)


def degrees_of(text: str, option: str) -> tuple[float, float]:
    meaning = "latitude and longitude in degrees with a decimal point, south and west negative"
    latitude, longitude = numbers_of(text, option, meaning, "45.218031,5.807104")
    return latitude, longitude
