"""RALPH against the same steps in OpenCV and NumPy, on one thread."""

import itertools
from functools import partial

import cv2
import numpy as np

from gridfuse.sources.cameras.video import Video
from gridfuse.steering.ralph import Ralph, guess_camera, kernels
from gridfuse.steering.ralph.kernels import FOCUS, PROFILE
from gridfuse.steering.ralph.road_view import ROUNDS, Shape

from .inputs import DATA
from .timing import Case, command, real_time

CLIP, RATE_HZ, REACH = DATA / "vision/udacity-highway/solidWhiteRight.mp4", 25, 8
COLOURS = np.float32([[1, 1, 0], [2, 2, -2], [3, -3, 0]])
SMOOTH, PAIR = np.float32([[0.25, 0.5, 0.25]]), np.float32([[1, 1]])
HILL = np.float32([[-1, -1, 0, 0, 1, 2, 1, 0, 0, -1, -1]]) / 4


def in_gridfuse(view, pixels, last, template):
    edges = view.sample(pixels)
    shape = view.straighten(edges, last)
    return shape.moved(kernels.match(kernels.summary(view.unbend(edges, shape))[0], template, REACH)[0])


class InOpenCV:
    """Tables are made once, and each round of shapes is one gather and one matrix product."""

    def __init__(self, view):
        rows, columns = np.divmod(view.offsets // 3, view.size[0])
        table = np.dstack([columns + (view.shares & 255) / 256, rows + (view.shares >> 8) / 256]).astype(np.float32)
        self.maps, seen = cv2.convertMaps(table, None, cv2.CV_16SC2), view.shares >= 0
        self.seen, self.rows = (seen[:, 2:] & seen[:, :-2]).astype(np.float32), np.arange(len(seen))
        self.powers = np.vander(view.along, 3, increasing=True).T

    def edges(self, pixels):
        top = cv2.remap(pixels, *self.maps, cv2.INTER_LINEAR).astype(np.float32)
        light, bright, red = cv2.split(cv2.transform(top, COLOURS))
        step, tint = bright[:, 2:] - bright[:, :-2], red[:, 2:] - red[:, :-2]
        size = np.maximum(cv2.magnitude(step, tint) * self.seen / (light[:, 2:] + light[:, :-2] + 40) - 0.02, 0)
        size /= size + 0.25
        pairs = cv2.filter2D(np.copysign(size, step), -1, PAIR)
        before, after = pairs[:, 1:-3], pairs[:, 4:]
        line = np.maximum(np.maximum(np.minimum(before, -after), np.minimum(-before, after)), 0)
        hills = cv2.filter2D(cv2.filter2D(size, -1, SMOOTH)[:, 2:-2] + line / 2, -1, HILL)
        return cv2.copyMakeBorder(hills, 0, 0, PROFILE + 3, PROFILE + 3, cv2.BORDER_CONSTANT)

    def profiles(self, windows, shapes):
        whole, part = np.divmod(shapes @ self.powers + (windows.shape[1] / 2), 1)
        sums = np.stack([1 - part, part], axis=1).astype(np.float32) @ windows[self.rows, whole.astype(int)]
        return sums[:, 0, :-1] + sums[:, 1, 1:]

    def step(self, pixels, last, template):
        windows = np.lib.stride_tricks.sliding_window_view(self.edges(pixels), PROFILE + 1, axis=1)
        shape = np.array(last)
        for steps, weights in ROUNDS:
            profiles = self.profiles(windows, shape + steps)
            shape += steps[best := (profiles**2 @ FOCUS * weights).argmax()]
        fits = cv2.matchTemplate(np.pad(profiles[best], REACH)[None], (template * FOCUS)[None], cv2.TM_CCORR_NORMED)
        return Shape(*shape).moved(fits.argmax() - REACH)


def match(width):
    cv2.setNumThreads(1)
    images = list(itertools.islice(Video(CLIP).images(0), 40))
    camera, pixels = guess_camera(images), images[0].pixels()
    size = (width, width * pixels.shape[0] // pixels.shape[1])
    ralph, pixels = Ralph(camera), cv2.resize(pixels, size)
    view, last = ralph.view, [ralph.step(pixels, number / RATE_HZ) for number in range(10)][-1].shape
    arguments = pixels, last, view.unbend(view.sample(pixels), last).mean(axis=0)

    def baseline():
        ours, step = in_gridfuse(view, *arguments), partial(InOpenCV(view).step, *arguments)
        assert max(abs(ours.at(along) - step().at(along)) for along in view.along) * view.cell < 0.2, "another lane"
        return step

    yield Case(partial(in_gridfuse, view, *arguments), baseline)


def run(frames):
    job = command("steer", "run", CLIP, "--ralph", "--frames", frames, "--out", "out", "--overwrite")
    yield Case(job, real_time(frames / RATE_HZ))
