"""Reads a ROS map_server map: a YAML file and the image that it names."""

from __future__ import annotations

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gridfuse_codegen.documents import parse_yaml, read_limited
from gridfuse_codegen.errors import GridfuseError

from ..sources.motion.outline import Placement
from .maps import FREE_SPACING, ObstacleMap, centres_of

MAX_YAML_BYTES = 1 << 16
MAX_PIXELS = 170_000_000
_MODES = ("trinary", "scale", "raw")
_TRUTHS = dict.fromkeys(("true", "yes", "on"), 1) | dict.fromkeys(("false", "no", "off"), 0)
_UNKNOWN_GREY = 205


def read_map_server(path: Path) -> ObstacleMap:
    keys = _keys(path)

    def number(name: str, value: Any, least: float, most: float) -> float:
        try:
            if least <= float(value) <= most:
                return float(value)
        except (TypeError, ValueError):
            pass
        raise GridfuseError(f"{path}: {name} must be a number from {least:g} to {most:g}, not {str(value)[:40]!r}")

    resolution = number("resolution", keys["resolution"], 0.001, 5)
    if not isinstance(keys["origin"], list) or len(keys["origin"]) != 3:
        raise GridfuseError(f"{path}: origin must be [x, y, yaw], with decimal points")
    x, y = (number("origin", value, -1e8, 1e8) for value in keys["origin"][:2])
    corner = Placement(complex(x, y), number("origin's yaw (in radians)", keys["origin"][2], -math.tau, math.tau))
    occupied_above = number("occupied_thresh", keys.get("occupied_thresh", 0.65), 0, 1)
    free_below = number("free_thresh", keys.get("free_thresh", 0.196), 0, occupied_above)
    negate = number("negate", _TRUTHS.get(str(given := keys.get("negate", 0)).lower(), given), 0, 1)
    if (mode := str(keys.get("mode") or "trinary").lower()) not in _MODES:
        raise GridfuseError(f"{path}: mode is {mode[:40]!r}; choose from {', '.join(_MODES)}")

    greys, opaque = _pixels(path.parent / str(keys["image"]), path)
    shades = np.arange(256.0)
    occupancy = shades / 100 if mode == "raw" else shades / 255 if negate else 1 - shades / 255
    occupancy[occupancy > 1] = np.nan
    if mode == "trinary" and not negate and occupied_above > occupancy[_UNKNOWN_GREY]:
        occupancy[_UNKNOWN_GREY] = np.nan  # Nav2 saves a free_thresh of 0.25, under which its own unknown reads as free
    obstacles = centres_of((occupancy > occupied_above)[greys] & opaque, resolution)
    free = centres_of((occupancy < free_below)[greys] & opaque, resolution, FREE_SPACING)
    return ObstacleMap(resolution, corner.of(obstacles), corner.of(free), name=str(path))


def _keys(path: Path) -> dict[str, Any]:
    text = read_limited(path, MAX_YAML_BYTES, "a map_server file")
    try:
        content = parse_yaml(text)
    except ValueError as error:
        raise GridfuseError(f"{path}: {error}") from None
    keys = {str(key).lower(): value for key, value in content.items()} if isinstance(content, dict) else {}
    if missing := [key for key in ("image", "resolution", "origin") if not keys.get(key)]:
        raise GridfuseError(f"{path}: not a map_server map: it lacks {', '.join(missing)}")
    return keys


def _pixels(image: Path, named_by: Path) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """The greys as [y, x], and which of them are not transparent."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            picture = Image.open(image)
        with picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if picture.mode == "L" or picture.mode.startswith("I"):
                greys = np.asarray(picture) >> (0 if picture.mode == "L" else 8)
                return greys[::-1].astype(np.uint8), np.ones((1, 1), bool)
            colours = np.asarray(picture.convert("RGBA"))[::-1]
            return (colours[..., :3].sum(axis=2, dtype=np.uint16) // 3).astype(np.uint8), colours[..., 3] == 255
    except Image.DecompressionBombError:
        raise GridfuseError(f"{image}: is too large; the limit is {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or f"cannot be read as an image ({error})"
        raise GridfuseError(f"{image}: {cause}; it is the image that {named_by} names") from None
