"""Ridge detection against the same steps in OpenCV, on one thread: python -m tools.benchmarks.ridges [PICTURE]"""

import sys

import cv2
import numpy as np
from PIL import Image

from gridfuse.lanes.localisation.detector import MarkingDetector
from gridfuse.lanes.localisation.ridges import find_ridges
from gridfuse.lanes.localisation.top_view import COLUMNS, ROWS, TopView
from gridfuse_codegen.camera import Camera

from .classifier import least_times

CAMERA = Camera(
    name="front", position=(0, 0, 1.6), rpy_deg=(0, 7, 0), size=(1280, 720), focal=(1000, 1000), centre=(639.5, 359.5)
)
FLANKS = np.array([[1, 0, 0, 1, *[0] * 11]], np.uint8)


def in_opencv(view):
    """Sampling first, and with a table in fixed point, as is quickest there."""
    table = view.pixels(view.places(*np.indices((ROWS, COLUMNS)).reshape(2, -1)))
    table[view.shares < 0] = -9
    maps = cv2.convertMaps(table.reshape(ROWS, COLUMNS, 2), None, cv2.CV_16SC2)

    def ridges(pixels):
        red, green, blue = cv2.split(cv2.remap(pixels, *maps, cv2.INTER_LINEAR))
        top = cv2.subtract(cv2.add(red, green, dtype=cv2.CV_16S), blue, dtype=cv2.CV_16S)
        middle = cv2.boxFilter(top, -1, (3, 1), normalize=False)
        left, right = cv2.erode(middle, FLANKS), cv2.erode(middle, FLANKS[:, ::-1].copy())
        flank = cv2.max(left, right)
        rise = middle - flank
        return (2 * middle - left - right) * ((rise >= 24) & (6 * rise >= flank) & (cv2.min(left, right) > 0))

    return ridges


def main():
    cv2.setNumThreads(1)
    pixels = np.random.default_rng(0).integers(80, 100, (720, 1280, 3), np.uint8)
    if sys.argv[1:]:
        pixels = np.array(Image.open(sys.argv[1]).convert("RGB").resize(CAMERA.size))
    view, detector = TopView(CAMERA, CAMERA.size), MarkingDetector(CAMERA)
    baseline = in_opencv(view)
    jobs = {"gridfuse": lambda: find_ridges(view, pixels), "OpenCV": lambda: baseline(pixels)}
    times = least_times(jobs | {"gridfuse, with strokes": lambda: detector.detect(pixels)})
    for name, milliseconds in times.items():
        print(f"{name:24}{milliseconds:7.3f} ms")
    print(f"{times['OpenCV'] / times['gridfuse']:.1f} times as fast as OpenCV")


if __name__ == "__main__":
    main()
