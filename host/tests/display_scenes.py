"""Scenes made by hand, and ways of looking at the display."""

import http.client
import io
import json
import shutil
import struct
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import numpy as np
import PIL.Image

from gridfuse import Rig
from gridfuse.readings import Image
from gridfuse.results import Alert, Grid, Remote, Risk, Scene, TrackedObject
from hil_tests.devices import need

NASTY = '<img src=x onerror="document.title=1">'
SENSOR = {"name": NASTY, "position": [0, 0, 0.5], "layers": 1, "beams": 360, "range": [0.2, 30]}
CAMERA = {"name": "front", "position": [0, 0, 1.5], "size": [320, 200], "focal": [200, 200], "centre": [160, 100]}
RIG = Rig.from_dict({"grid": {"resolution": 0.2, "size": [256, 256]}, "sensor": [SENSOR], "camera": [CAMERA]})
HERE = 650_000.0, 5_400_000.0
SAFE = Risk((0.0,) * len(Risk.horizons), None, Alert.NONE, 3.0)
DANGER = Risk(tuple(float(horizon > 0.8) for horizon in Risk.horizons), 0.8, Alert.CRITICAL, 0.5)
CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)


def scene_at(time, risk=SAFE, picture=True, **more):
    """The vehicle faces +y. It has free space ahead, a wall on its left, a car 10 m ahead and a cone heard of."""
    pose = np.array([[0, -1, 0, HERE[0]], [1, 0, 0, HERE[1]], [0, 0, 1, 0], [0, 0, 0, 1]], float)
    index = np.zeros((256, 256), np.int8)
    index[128:, 108:148], index[128:, 88:108] = -20, 20
    spread = (0.1, 0.0), (0.0, 0.1)
    rest = 0.0, 1.0, 1.0, spread, spread
    car = TrackedObject(7, HERE[0], HERE[1] + 10, 3.0, 0.0, 4.0, 2.0, *rest, (0, 0, 1, 0, 0, 0))
    cone = TrackedObject(2**30 + 3, HERE[0] + 8, HERE[1] + 15, 0, 0, 1.0, 1.0, *rest, (), Remote(99, "cone", 0.1))
    images = {"front": Image(time, lambda: np.full((200, 320, 3), (0, 0, 255), np.uint8))} if picture else {}
    grid = Grid(index, (HERE[0] - 25.6, HERE[1] - 25.6), 0.2, 0.04)
    return Scene(time, pose, grid, (car, cone), None, risk, images=images, **more)


def get(url, path="", **headers):
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.hostname, parts.port, timeout=30)) as connection:
        target = path if path.startswith("/") else parts.path + path
        connection.request("GET", target, headers={name.replace("_", "-"): text for name, text in headers.items()})
        answer = connection.getresponse()
        return answer.status, answer.read(), answer.headers


def frame_of(url, query=""):
    """The state, and the pictures that came with it."""
    status, body, _ = get(url, f"frame?{query}")
    assert status == 200, body
    content = io.BytesIO(body)
    state = json.loads(content.read(struct.unpack("<I", content.read(4))[0]))
    sizes = state["frame"]["bytes"] if state["frame"] else ()
    return state, [PIL.Image.open(io.BytesIO(content.read(size))) for size in sizes if size]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    need(program := shutil.which("chromium"), "chromium")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS.split())) as browser,
    ):
        yield browser
