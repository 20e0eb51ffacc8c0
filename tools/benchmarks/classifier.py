"""Objects classified, against ResNet-18 at 224 px in the same runtime, whose crops are cut beforehand."""

import numpy as np

from gridfuse import Grid
from gridfuse.classification.inputs import crop_input, patch_input
from gridfuse.classification.network import Network

from .timing import Case

PICTURE, RESNET_SIDE = (375, 1242, 3), 224


def classify(count, only_inputs=False):
    network, random = Network(None, 1), np.random.default_rng(0)
    picture = random.integers(256, size=PICTURE, dtype=np.uint8)
    corners, sizes = random.uniform(0, (900, 120), (count, 2)), random.uniform(30, (340, 250), (count, 2))
    boxes = np.hstack([corners, corners + sizes]).tolist()
    grid = Grid(random.integers(-1, 2, (512, 512), np.int8), (0.0, 0.0), 0.2, 0.1)
    places = random.uniform(10, 90, (count, 3)).tolist()

    def crops(side):
        return np.stack([crop_input(picture, side, box) for box in boxes])

    def inputs():
        patches = np.stack([patch_input(grid, *place) for place in places])
        return crops(network.side), patches, np.ones((count, 3), np.float32)

    def baseline():
        from .resnet import resnet18

        return resnet18(crops(RESNET_SIDE))

    yield Case(inputs if only_inputs else lambda: network.evidence(*inputs()), baseline)
