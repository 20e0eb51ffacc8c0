"""A steering network as the integers of gf_steering.c. gf_steering_tables.h says how they are laid out."""

from __future__ import annotations

import math
import textwrap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .constants import Define
from .errors import GridfuseError
from .plan import Plan
from .steering_network import COLUMNS, CONTRAST_FLOOR, ECHO_FLOOR, INPUTS, OUTPUT_LOCKS, OUTPUTS, ROWS

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_SUM_BITS, _GAIN_BITS = 13, 26
_LOCK_STEPS = 32767
_FINEST_SCALE = 2.0**22
_SPREAD = COLUMNS * INPUTS  # what a mean square of 1 adds up to in the C
_WIDEST_AREA_CELLS = 8192
_LOG2_E = math.log2(math.e)
_PIXELS = {
    "camera": "the mean of ({0:.4g} red {1:+.4g} green {2:+.4g} blue {3:+.4g}) over its part of the camera's image",
    "reflectance": "the mean reflectance, from 0 to 255, over its part of the laser's image",
    "range": "the mean level over its part of the laser's image, as gridfuse.steering.retina makes it from ranges",
}


class SteeringTables:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._network = plan, plan.rig.require_steering().load()

    @property
    def retina_manual(self) -> list[str]:
        layout = self._network.retina
        if layout.area:
            return [
                "gf_grid_retina makes the retina, which reaches {:g} m ahead and is {:g} m wide.".format(*layout.area)
            ]
        colour = np.divide(layout.colour, np.abs(layout.colour).sum())
        pixel = _PIXELS[layout.source].format(*colour, 255 * np.abs(np.minimum(colour, 0)).sum())
        left, top, right, bottom = (f"{100 * share:.4g}%" for share in layout.window)
        window = f"The retina spans {left} to {right} of the width, and {top} to {bottom} of the height from the top."
        return textwrap.wrap(f"Each pixel of the retina is {pixel}. {window}", 112)

    @property
    def public_defines(self) -> list[Define]:
        network = self._network
        return [
            ("RETINA_ROWS", ROWS, ""),
            ("RETINA_COLUMNS", COLUMNS, ""),
            ("RETINA_PIXELS", INPUTS, ""),
            ("HIDDEN_UNITS", network.hidden, ""),
            ("FULL_LOCK_MICRO", round(network.full_lock * 1e6), "the sharpest curvature, in 10^-6 / m"),
            ("USUAL_CONFIDENCE", round(network.usual_confidence * 65535), "its mean on the roads that it learnt from"),
        ]

    @property
    def private_defines(self) -> list[Define]:
        defines: list[Define] = [
            ("OUTPUTS", OUTPUTS, ""),
            ("SUM_BITS", _SUM_BITS, ""),
            ("GAIN_BITS", _GAIN_BITS, ""),
            ("SPREAD_FLOOR", round(CONTRAST_FLOOR**2 * _SPREAD), ""),
            ("ECHO_FLOOR", round(ECHO_FLOOR * 2**16), ""),
            ("MICRO_PER_STEP_Q24", f"INT64_C({round(self._network.full_lock * 1e6 / _LOCK_STEPS * 2**24)})", ""),
        ]
        if area := self._network.retina.area:
            ahead, across = (metres / self._plan.rig.grid.resolution for metres in area)
            if max(ahead, across) > _WIDEST_AREA_CELLS:
                raise GridfuseError(
                    f"steering.network: its retina of {area[0]:g} × {area[1]:g} m spans more than "
                    f"{_WIDEST_AREA_CELLS} cells of this grid; train a network for this rig"
                )
            depth, width = ahead / (2 * ROWS), across / (2 * COLUMNS)
            lengths = {"FIRST_SAMPLE_AHEAD": ahead - depth / 2, "FIRST_SAMPLE_LEFT": (across - width) / 2}
            lengths |= {"SAMPLE_DEPTH": depth, "SAMPLE_WIDTH": width}
            defines += [(name, round(cells * 2**16), "in 2^-16 cell") for name, cells in lengths.items()]
        return defines

    @property
    def tables(self) -> dict[str, str]:
        """Each one's declaration, and its initialiser."""
        network, units = self._network, self._network.hidden
        hidden, hidden_gains = _scaled(network.hidden_weights.reshape(units, ROWS, COLUMNS), 255)
        bands = hidden.reshape(units, ROWS // 2, -1, 2, 2).swapaxes(3, 4).reshape(units, ROWS // 2, 1, -1)
        echo = np.column_stack([network.echo_weights, network.echo_bias]).astype(float)
        blocks, echo_gains = _scaled(echo.T.reshape(units + 1, ROWS // 2, COLUMNS // 2), 4 * 255)
        scores = np.column_stack([network.steering_weights, network.steering_bias]).astype(float)
        tables: dict[str, NDArray[Any]] = {
            "gf_band gf_hidden_weights[GF_BANDS][GF_HIDDEN_UNITS]": bands.swapaxes(0, 1),
            "gf_blocks gf_echo_weights[GF_TERMS]": blocks.reshape(units + 1, 1, -1),
            "int32_t gf_hidden_gains[GF_HIDDEN_UNITS]": hidden_gains * 2 * _LOG2_E,
            "int32_t gf_echo_gains[GF_TERMS]": echo_gains / 4,
            "int32_t gf_hidden_biases[GF_HIDDEN_UNITS]": network.hidden_bias.astype(float) * 2 * _LOG2_E * 2**16,
            "int32_t gf_score_weights[GF_OUTPUTS][GF_TERMS]": scores * _LOG2_E * 2**16,
            "int32_t gf_output_locks[GF_OUTPUTS]": OUTPUT_LOCKS * _LOCK_STEPS,
            "int32_t gf_echo_lengths[GF_TERMS][GF_TERMS]": _length_factor(np.rint(echo * 2**16).astype(np.int64)) / 16,
            "int32_t gf_halvings[65]": 2 ** (20 - np.arange(65) / 64),
        }
        return {declaration: _initialiser(np.rint(table).astype(np.int64)) for declaration, table in tables.items()}


def _scaled(weights: NDArray[Any], brightest: int) -> tuple[Integers, Floats]:
    """[unit, row, column] as int16 with rows that add up to 0, and each unit's gain.

    A sum is largest with `brightest` under the positive weights and 0 elsewhere, and the scale keeps that in int32.
    """
    exact = weights - weights.mean(axis=2, keepdims=True, dtype=float)
    room = (2**31 - 1) // brightest - exact[0].size  # rounding adds less than 1 to each weight
    loads = np.abs(exact).max(axis=(1, 2)) / 32765, np.maximum(exact, 0).sum(axis=(1, 2)) / room
    scales = 1 / np.maximum(np.maximum(*loads), 1 / _FINEST_SCALE)
    running = np.rint(np.cumsum(exact * scales[:, None, None], axis=2)).astype(np.int64)  # each row's ends at 0
    return np.diff(running, axis=2, prepend=0), math.sqrt(_SPREAD) * 2.0 ** (16 + _GAIN_BITS - _SUM_BITS) / scales


def _length_factor(matrix: Integers) -> Floats:
    """A square R with |R v| = |matrix v| for every v. LAPACK's rounding would differ between machines."""
    rest = (matrix.T @ matrix).astype(float)
    factor = np.zeros_like(rest)
    for row in factor:
        pivot = int(rest.diagonal().argmax())
        if rest[pivot, pivot] >= 1:
            row[:] = rest[pivot] / math.sqrt(rest[pivot, pivot])
            rest -= np.outer(row, row)
    return factor


def _initialiser(table: Integers, indent: str = "") -> str:
    inner = indent + "    "
    if table.ndim == 1:
        numbers = ", ".join(map(str, table.tolist()))
        lines = textwrap.wrap(numbers, 112 - len(inner))
        return (
            "{" + numbers + "}" if len(lines) == 1 else "{\n" + "".join(f"{inner}{n}\n" for n in lines) + indent + "}"
        )
    if len(table) == 1:
        return "{" + _initialiser(table[0], indent) + "}"
    return "{\n" + "".join(f"{inner}{_initialiser(part, inner)},\n" for part in table) + indent + "}"
