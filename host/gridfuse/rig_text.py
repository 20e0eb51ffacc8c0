"""Writes a rig as a commented rig file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from gridfuse_codegen.rig import Rig

_HEAD = "# A gridfuse rig. Metres; x forward, y left, z up; the vehicle frame's origin is on the ground."
_COMMENTS = {
    "resolution": "metres per cell",
    "size": "cells in x and y, centred on the vehicle",
    "epsilon": "the step in which probabilities are quantised",
    "height_band": "what is an obstacle, in metres above the ground",
    "max_slope": "the steepest ground, rise over run",
    "position": "x, y, z on the vehicle",
    "rpy_deg": "roll, pitch, yaw",
    "layers": "1 for a planar scanner",
    "beams": "the most per layer",
    "range": "the nearest and the farthest return to use",
    "fov_deg": "from the sensor's x axis, left positive",
    "elevation_deg": "each layer's, or the first and the last",
    "rate_hz": "scans per second",
    "time_offset": "seconds to add to its times in a recording",
    "confidence": "that a return is an obstacle",
    "free_confidence": "that a cell which a beam crossed is free",
    "mask": "boxes [x_min, x_max, y_min, y_max] in which returns are the vehicle itself",
    "no_return_frees": "which readings without a return free their beam",
    "no_return_range": "how far they free it",
    "topic": "the recording's topic that this sensor reads",
    "source": "the live sensor that `gridfuse run live` reads",
    "footprint": "x_min, x_max, y_min, y_max of the vehicle, for the collision risk",
    "max_speed": "metres per second",
    "network": "a file from `gridfuse steer train`",
    "sha256": "of the network; leave it out to take the file as it is",
}
_CAMERA_COMMENTS = _COMMENTS | {
    "rpy_deg": "roll, pitch, yaw; at 0 it looks forward, upright",
    "size": "width and height in pixels",
    "focal": "fx and fy in pixels",
    "centre": "cx and cy in pixels",
    "lens": "pinhole or fisheye",
    "distortion": "in OpenCV's order; none for rectified images",
    "topic": "the recording's topic or folder that holds its images",
    "source": "a video, a folder of pictures, v4l2:DEVICE or rtsp://...",
    "time_offset": "seconds to add to its images' times",
}
_V2X_COMMENTS = {
    "send": "the radio's address",
    "listen": "where the radio delivers; a port alone is on loopback",
    "position": "surveyed latitude and longitude",
    "heading_deg": "of the x axis, clockwise from true north",
    "gps": "a serial port or a log with NMEA",
    "antenna": "x and y of the GPS antenna on the vehicle",
}


def rig_text(rig: Rig) -> str:
    """TOML that loads back to an equal rig. Keys left at their defaults are there too, commented out."""
    given, full = rig.to_dict(), rig.model_dump(mode="json", by_alias=True, exclude_none=True)
    full["vehicle"]["footprint"] = rig.footprint  # its default follows the grid, and decides every alert
    blocks = [_HEAD]
    for name, content in full.items():
        if isinstance(content, list):
            blocks += [_table(f"[[{name}]]", *pair) for pair in zip(content, given.get(name, []), strict=True)]
        elif content:
            blocks.append(_table(f"[{name}]", content, given.get(name, {})))
    return "\n\n".join(blocks) + "\n"


def _table(heading: str, table: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    lines, comments = [heading], {"[[camera]]": _CAMERA_COMMENTS, "[v2x]": _V2X_COMMENTS}.get(heading, _COMMENTS)
    for key in sorted(table, key=lambda key: key not in given):
        # JSON's numbers, lists and strings are TOML's too, but for the one control character that JSON allows.
        value = json.dumps(table[key], ensure_ascii=False).replace("\x7f", "\\u007f")
        line = f"{key} = {value}" if key in given else f"# {key} = {value}"
        lines.append(f"{line:<31} # {comments[key]}" if key in comments else line)
    return "\n".join(lines)
