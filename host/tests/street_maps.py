"""Small OpenStreetMap files, laid out in metres."""

import os
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest

from gridfuse.earth import moved_by

ORIGIN = (49.0, 8.4)


def tag_text(tags):
    return "".join(f"<tag k={quoteattr(key)} v={quoteattr(str(value))}/>" for key, value in tags.items())


def write_osm(path, ways, more="", sign=1):
    """`ways` is {id: (points, tags)}. Equal points are one node; nodes are numbered from 1 as they first appear."""
    places = dict.fromkeys(point for points, _ in ways.values() for point in points)
    nodes = {point: sign * number for number, point in enumerate(places, 1)}
    lines = [
        '<node id="{}" lat="{:.9f}" lon="{:.9f}"/>'.format(number, *moved_by(ORIGIN, complex(*point)))
        for point, number in nodes.items()
    ]
    for number, (points, tags) in ways.items():
        members = "".join(f'<nd ref="{nodes[point]}"/>' for point in points)
        lines.append(f'<way id="{number}">{members}{tag_text(tags)}</way>')
    path.write_text("\n".join(['<osm version="0.6">', *lines, more, "</osm>"]), encoding="utf-8")
    return path


def town(blocks, block=100):
    """A square grid of two-lane streets."""
    steps = [block * (number - blocks / 2) for number in range(blocks + 1)]
    streets = [[(x, y) for x in steps] for y in steps] + [[(x, y) for y in steps] for x in steps]
    return {number: (points, {"highway": "tertiary"}) for number, points in enumerate(streets, 1)}


def real(name):
    if not os.environ.get("GRIDFUSE_DATA"):
        pytest.skip("GRIDFUSE_DATA does not name the folder of real recordings")
    return Path(os.environ["GRIDFUSE_DATA"], "vision", name)
