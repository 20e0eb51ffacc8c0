"""A trained ALVINN as data, and its file. The host runs it in floats, and the generator emits it as integers.

With r the retina's 30×32 bytes:

    d          = r less the mean of its own row
    x          = d / sqrt(mean(d²) + CONTRAST_FLOOR²)
    h          = tanh(hidden_weights · x + hidden_bias)
    bump       = softmax(steering_weights · h + steering_bias)
    curvature  = full_lock × clip(bump · OUTPUT_LOCKS, -1, 1)
    echo       = echo_weights · h + echo_bias                  the reconstruction, 15×16
    s          = the means of x's 2×2 blocks                   15×16
    confidence = max(0, echo · s / sqrt((echo · echo + ECHO_FLOOR) × (s · s + ECHO_FLOOR)))

The rows of s, and of a trained echo, have a mean of 0, so the confidence is their correlation.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError, field_validator, model_validator

from .camera import Camera
from .documents import parse_json, read_limited
from .errors import GridfuseError
from .settings import Settings

ROWS, COLUMNS, OUTPUTS = 30, 32, 30
INPUTS, ECHOES = ROWS * COLUMNS, ROWS * COLUMNS // 4
MAX_HIDDEN, MAX_WEIGHT, MAX_FILE_BYTES = 64, 64.0, 8 << 20
CONTRAST_FLOOR, ECHO_FLOOR = 8.0, 1.0
OUTPUT_LOCKS = np.linspace(-1.25, 1.25, OUTPUTS)
"""What each output stands for, in full locks, from right to left. They reach past 1 so that a bump there is whole."""
FORMAT, VERSION = "gridfuse steering network", 1

Weights = NDArray[np.float32]
Source = Literal["camera", "range", "reflectance", "grid"]
Share = Annotated[float, Field(ge=0, le=1)]
Length = Annotated[float, Field(ge=0.01, le=500)]
Tint = Annotated[float, Field(ge=-4, le=4)]


class RetinaLayout(Settings):
    """What a retina is made from."""

    source: Source = "camera"
    camera: Camera | None = None
    """Where the image's pixels look, also a laser's. None is a camera without a calibration, or the grid."""
    area: tuple[Length, Length] | None = None
    """Of the grid: how far ahead of the vehicle the retina reaches, and how wide it is, in metres.

    A pixel is the rounded mean of the cells under 2×2 evenly spread places: 0 free, 128 unknown, 255 occupied.
    Row 0 is the farthest, and column 0 the leftmost.
    """
    window: tuple[Share, Share, Share, Share] = (0.0, 0.0, 1.0, 1.0)
    """The part of the image that the retina covers: left, top, right and bottom, as shares of its size."""
    colour: tuple[Tint, Tint, Tint] = (0.299, 0.587, 0.114)
    """How much red, green and blue count."""

    @field_validator("camera")
    @classmethod
    def _only_its_geometry(cls, camera: Camera | None) -> Camera | None:
        return camera and camera.model_copy(update={"source": None, "topic": None})

    @model_validator(mode="after")
    def _consistent(self) -> RetinaLayout:
        left, top, right, bottom = self.window
        if left >= right or top >= bottom:
            raise ValueError("window is empty; it is left, top, right and bottom")
        if (self.source == "grid") != (self.area is not None):
            raise ValueError("a grid needs an area, and nothing else has one")
        if self.camera is None and self.source in ("range", "reflectance"):
            raise ValueError(f"a {self.source} image needs a camera, which says where its pixels look")
        if not any(self.colour):
            raise ValueError("colour is all zeros")
        return self


def weight_shapes(hidden: int) -> dict[str, tuple[int, ...]]:
    layers = {"hidden": (hidden, INPUTS), "steering": (OUTPUTS, hidden), "echo": (ECHOES, hidden)}
    return {f"{name}_{part}": shape[:n] for name, shape in layers.items() for part, n in (("weights", 2), ("bias", 1))}


@dataclass(frozen=True, eq=False)
class SteeringNetwork:
    retina: RetinaLayout
    full_lock: float
    """The sharpest curvature that it answers, in 1/m."""
    hidden_weights: Weights
    hidden_bias: Weights
    steering_weights: Weights
    steering_bias: Weights
    echo_weights: Weights
    echo_bias: Weights
    usual_confidence: float = 1.0
    """Its mean confidence on the roads that it was taught on."""
    lookahead: float = 12.0
    """It steers for the place on its path that is so many metres away."""

    @property
    def hidden(self) -> int:
        return len(self.hidden_bias)

    def to_bytes(self) -> bytes:
        """The file, which is JSON."""
        head = {"format": FORMAT, "version": VERSION, "retina": self.retina.model_dump(exclude_none=True)}
        figures = {name: getattr(self, name) for name in ("full_lock", "usual_confidence", "lookahead", "hidden")}
        weights = {name: getattr(self, name).ravel().tolist() for name in weight_shapes(self.hidden)}
        return json.dumps(head | figures | {"weights": weights}).encode() + b"\n"


class _File(Settings):
    retina: RetinaLayout
    full_lock: float = Field(ge=1e-4, le=100)
    usual_confidence: Share
    lookahead: Length
    hidden: int = Field(ge=1, le=MAX_HIDDEN)
    weights: dict[str, list[Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]]]


def load_network(path: str | Path) -> SteeringNetwork:
    return parse_network(read_network_file(path), str(path))


def read_network_file(path: str | Path) -> bytes:
    return read_limited(Path(path), MAX_FILE_BYTES, "a steering network")


def parse_network(content: bytes, name: str) -> SteeringNetwork:
    foreign = f"{name}: not a steering network, which `gridfuse steer train` writes"
    try:
        document = parse_json(content)
    except ValueError as error:
        raise GridfuseError(f"{foreign}: it is cut short or is not JSON ({error})") from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise GridfuseError(foreign)
    if (version := document.pop("version", None)) != VERSION:
        raise GridfuseError(f"{name}: its version is {version!r:.20}, and this gridfuse reads version {VERSION}")
    try:
        stored = _File.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise GridfuseError(f"{name}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    weights = {}
    for key, shape in weight_shapes(stored.hidden).items():
        numbers = stored.weights.get(key, [])
        if len(numbers) != np.prod(shape):
            raise GridfuseError(f"{name}: weights.{key} has {len(numbers)} numbers, and should have {np.prod(shape)}")
        weights[key] = np.array(numbers, np.float32).reshape(shape)
    return SteeringNetwork(
        stored.retina, stored.full_lock, **weights, usual_confidence=stored.usual_confidence, lookahead=stored.lookahead
    )
