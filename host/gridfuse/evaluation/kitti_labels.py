"""KITTI's two label formats, as boxes in the Velodyne's frame."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.documents import parse_xml, read_limited, too_large
from gridfuse_codegen.errors import GridfuseError

from ..readings import Pose
from ..sources.text import numbered_lines
from .labels import RETURN_CLEARANCE

MAX_FILE_BYTES = 64 << 20
_LARGEST_NUMBER = 1e6


@dataclass(frozen=True)
class Box:
    """(x, y, z) is the middle of its underside."""

    id: int | None
    kind: str
    x: float
    y: float
    z: float
    yaw: float
    length: float
    width: float
    height: float

    def returns(self, points: NDArray[np.float32]) -> int:
        x, y, z = points[:, 0] - self.x, points[:, 1] - self.y, points[:, 2] - self.z
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        inside = (np.abs(x * cos + y * sin) <= self.length / 2) & (np.abs(y * cos - x * sin) <= self.width / 2)
        return int(np.count_nonzero(inside & (z > RETURN_CLEARANCE) & (z <= self.height)))


def read_tracklets(path: Path) -> dict[int, list[Box]]:
    """The boxes of tracklet_labels.xml by frame number. A box's id is its tracklet's place in the file."""
    content = read_limited(path, MAX_FILE_BYTES, "a label file")
    try:
        tracklets = parse_xml(content).find("tracklets")
    except ValueError as error:
        raise GridfuseError(f"{path}: {error}") from None
    if tracklets is None:
        raise GridfuseError(f"{path}: has no <tracklets> element, so it is not a KITTI tracklet file")
    frames: dict[int, list[Box]] = {}
    for number, tracklet in enumerate(tracklets.findall("item")):
        place = f"{path}: tracklet {number}"
        length, width, height, first = _children(tracklet, ("l", "w", "h", "first_frame"), place)
        kind = tracklet.findtext("objectType", "object").strip()
        for frame, pose in enumerate(tracklet.findall("poses/item"), int(first)):
            x, y, z, yaw = _children(pose, ("tx", "ty", "tz", "rz"), f"{place}, frame {frame}")
            frames.setdefault(frame, []).append(Box(number, kind, x, y, z, yaw, length, width, height))
    return frames


def read_object_labels(folder: Path, camera_to_velodyne: Pose) -> dict[int, list[Box]]:
    """The boxes of object_label_2 by frame number. They lie in the rectified camera's frame, and have no ids."""
    frames: dict[int, list[Box]] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() != ".txt" or not path.stem.isdecimal():
            continue
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large(path, MAX_FILE_BYTES, "a label file")
        frames[int(path.stem)] = [
            _object_box(words, camera_to_velodyne, f"{path}: line {number}")
            for number, words in ((number, line.split()) for number, line in numbered_lines(path))
            if words[0].lower() != "dontcare"
        ]
    return frames


def _object_box(words: list[str], camera_to_velodyne: Pose, place: str) -> Box:
    if len(words) not in (15, 16):
        raise GridfuseError(f"{place}: has {len(words)} values; a KITTI object label has 15, separated by spaces")
    height, width, length, *base, turn = (_number(word, place) for word in words[8:15])
    x, y, z, _ = (camera_to_velodyne @ (*base, 1)).tolist()
    forward = camera_to_velodyne @ (math.cos(turn), 0, -math.sin(turn), 0)
    return Box(None, words[0], x, y, z, math.atan2(forward[1], forward[0]), length, width, height)


def _children(element: ElementTree.Element, tags: tuple[str, ...], place: str) -> list[float]:
    return [_number(element.findtext(tag, ""), f"{place}: <{tag}>") for tag in tags]


def _number(text: str, place: str) -> float:
    try:
        if abs(value := float(text)) <= _LARGEST_NUMBER:
            return value
    except ValueError:
        pass
    raise GridfuseError(f"{place}: expected a number such as 1.5, not {text[:40]!r}")
