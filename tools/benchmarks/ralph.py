"""RALPH against the same steps in OpenCV and NumPy, on one thread: python -m tools.benchmarks.ralph [VIDEO]"""

import itertools
import sys
from pathlib import Path

import cv2
import numpy as np

from gridfuse.evaluation.ralph_drives import CAMERA, road
from gridfuse.sources.cameras.video import Video
from gridfuse.steering.driving import Loop, Senses
from gridfuse.steering.ralph import Ralph, guess_camera, kernels
from gridfuse.steering.ralph.kernels import FOCUS, PROFILE
from gridfuse.steering.ralph.road_view import ROUNDS, Shape

from .classifier import least_times

REACH = 8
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


def main():
    cv2.setNumThreads(1)
    if sys.argv[1:]:
        images = list(Video(Path(sys.argv[1])).images(0))
        camera, pixels = guess_camera(images), images[0].pixels()
    else:
        camera, pixels = CAMERA, Senses(Loop(road("lined", 0))).picture
    ralph, times = Ralph(camera), itertools.count(0, 0.05)
    view, last = ralph.view, [ralph.step(pixels, next(times)) for _ in range(10)][-1].shape
    template, baseline = view.unbend(view.sample(pixels), last).mean(axis=0), InOpenCV(view)
    jobs = {
        "gridfuse": lambda: in_gridfuse(view, pixels, last, template),
        "OpenCV": lambda: baseline.step(pixels, last, template),
    }
    apart = max(abs(jobs["gridfuse"]().at(along) - jobs["OpenCV"]().at(along)) for along in view.along)
    jobs["gridfuse, the whole step"] = lambda: ralph.step(pixels, next(times))
    least = least_times({name: lambda job=job: [job() for _ in range(10)] for name, job in jobs.items()})
    for name, milliseconds in least.items():
        print(f"{name:28}{milliseconds / 10:7.3f} ms")
    print(f"{least['OpenCV'] / least['gridfuse']:.1f} times as fast; the lanes are within {apart * view.cell:.2f} m")


if __name__ == "__main__":
    main()
