"""The segmenter against ResNet-18 and one sweep of a library's alpha-expansion, the least that offers every class.

The library is PyMaxflow. It is under the GPL, so gridfuse does not depend on it.
"""

import zipfile
from functools import partial

import numpy as np
from PIL import Image

from gridfuse.semantics.segmenter import Segmenter

from .inputs import DATA
from .timing import Case


def segment(width):
    with zipfile.ZipFile(DATA / "vision/camvid/val.zip") as pictures:
        first = min(name for name in pictures.namelist() if name.endswith(".jpg"))
        rgb = np.array(Image.open(pictures.open(first)).resize((width, width * 3 // 4)))
    segmenter = Segmenter()

    def baseline():
        from maxflow.fastmin import aexpansion_grid

        from .resnet import resnet18

        network = resnet18(rgb.transpose(2, 0, 1)[None].astype(np.float32, order="C"))
        costs = segmenter.field(rgb).costs.astype(np.float64)
        potts = segmenter.pair_weight * (1 - np.eye(len(segmenter.classes)))
        return lambda: (network(), aexpansion_grid(costs, potts, max_cycles=1))

    yield Case(partial(segmenter.labels, rgb), baseline)
