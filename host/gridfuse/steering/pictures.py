"""A network's weights as a picture."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from gridfuse_codegen.steering_network import COLUMNS, OUTPUTS, ROWS, SteeringNetwork

from ..sinks import colours

_ZOOM, _GAP, _LINE, _BARS, _ACROSS = 7, 20, 22, 64, 4
_WIDTH, _HEIGHT = COLUMNS * _ZOOM, ROWS * _ZOOM
_PANEL = _WIDTH + _GAP, 2 * _LINE + _BARS + _HEIGHT + _GAP


def weights_picture(network: SteeringNetwork, title: str) -> Image.Image:
    """A panel for each hidden unit: its weights to the outputs as bars, above those from the retina."""
    rows = -(-network.hidden // _ACROSS)
    picture = Image.new("RGB", (_GAP + _ACROSS * _PANEL[0], _GAP + 2 * _LINE + rows * _PANEL[1]), colours.FREE)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)
    about = f"{network.retina.source} retina, {network.hidden} hidden units, full lock {network.full_lock:.3g} /m"
    draw.text((_GAP, _GAP / 2), f"{title[:50]}: {about}", colours.STATIC, font)
    key = "Red weights are positive, blue negative. Bars: to the 30 outputs. Squares: from the retina, far at the top."
    draw.text((_GAP, _GAP / 2 + _LINE), key, colours.PANEL, font)
    # Adding one number to all of a unit's output weights changes nothing, and neither does a row's mean input weight.
    outputs = network.steering_weights.T[:, ::-1] - network.steering_weights.mean(axis=0)[:, None]
    inputs = network.hidden_weights.reshape(-1, ROWS, COLUMNS)
    inputs = inputs - inputs.mean(axis=2, keepdims=True)
    for unit, (bars, field) in enumerate(zip(outputs / max(np.abs(outputs).max(), 1e-9), inputs, strict=True)):
        left, top = _GAP + unit % _ACROSS * _PANEL[0], _GAP + 2 * _LINE + unit // _ACROSS * _PANEL[1]
        strongest = max(float(np.abs(field).max()), 1e-9)
        draw.text((left, top), f"Unit {unit + 1}, inputs up to {strongest:.2g}", colours.STATIC, font)
        middle, step = top + _LINE + _BARS / 2, _WIDTH / OUTPUTS
        for place, weight in enumerate(bars.tolist()):
            ends = sorted((middle, middle - weight * _BARS / 2))
            box = left + place * step, ends[0], left + (place + 1) * step - 2, ends[1]
            draw.rectangle(box, colours.CRITICAL if weight > 0 else colours.VEHICLE)
        for share, text, anchor in ((0, "left", "la"), (0.5, "straight", "ma"), (1, "right", "ra")):
            draw.text((left + share * _WIDTH, top + _LINE + _BARS + 2), text, colours.PANEL, font, anchor)
        corner = left, top + 2 * _LINE + _BARS
        picture.paste(_signed(field / strongest).resize((_WIDTH, _HEIGHT), Image.Resampling.NEAREST), corner)
        draw.rectangle((*corner, corner[0] + _WIDTH, corner[1] + _HEIGHT), outline=colours.UNKNOWN)
    return picture


def _signed(shares: NDArray[np.floating]) -> Image.Image:
    full = np.where(shares[..., None] > 0, colours.CRITICAL, colours.VEHICLE)
    return Image.fromarray((255 + (full - 255) * np.abs(shares)[..., None]).astype(np.uint8))
