"""Ridge detection against the same steps in OpenCV, on one thread."""

from functools import partial

import cv2
import numpy as np

from gridfuse.lanes.localisation.ridges import find_ridges
from gridfuse.lanes.localisation.top_view import COLUMNS, ROWS, TopView
from gridfuse_codegen.camera import Camera

from .inputs import street_picture
from .timing import Case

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


def find(width):
    cv2.setNumThreads(1)
    size, focal = (width, width * 9 // 16), (width * 0.8,) * 2
    centre = tuple((side - 1) / 2 for side in size)
    camera = Camera(name="front", position=(0, 0, 1.6), rpy_deg=(0, 7, 0), size=size, focal=focal, centre=centre)
    view, pixels = TopView(camera, size), street_picture(*size)
    yield Case(partial(find_ridges, view, pixels), lambda: partial(in_opencv(view), pixels))
