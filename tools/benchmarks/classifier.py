"""Twenty objects classified, against ResNet-18 at 224 px in the same runtime: python -m tools.benchmarks.classifier"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from gridfuse import Grid
from gridfuse.classification.inputs import crop_input, patch_input
from gridfuse.classification.network import Network
from gridfuse.onnx_runtime import open_session

from . import resnet

OBJECTS, ROUNDS = 20, 15
PICTURE = (375, 1242, 3)


def least_times(jobs):
    """In milliseconds. The jobs take turns, so that a busy machine slows them alike."""
    least = dict.fromkeys(jobs, np.inf)
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            least[name] = min(least[name], 1000 * (time.perf_counter() - start))
    return least


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    network = Network(arguments.model, arguments.threads)
    with tempfile.TemporaryDirectory() as folder:
        resnet.write_resnet18(Path(folder, "resnet18.onnx"))
        baseline = open_session(Path(folder, "resnet18.onnx"), arguments.threads)

    random = np.random.default_rng(0)
    picture = random.integers(256, size=PICTURE, dtype=np.uint8)
    corners, sizes = random.uniform(0, (900, 120), (OBJECTS, 2)), random.uniform(30, (340, 250), (OBJECTS, 2))
    boxes = np.hstack([corners, corners + sizes]).tolist()
    grid = Grid(random.integers(-1, 2, (512, 512), np.int8), (0.0, 0.0), 0.2, 0.1)
    places = random.uniform(10, 90, (OBJECTS, 3)).tolist()

    def prepare():
        crops = np.stack([crop_input(picture, network.side, box) for box in boxes])
        return crops, np.stack([patch_input(grid, *place) for place in places]), np.ones((OBJECTS, 3), np.float32)

    large = {"crops": np.stack([crop_input(picture, resnet.SIDE, box) for box in boxes])}
    times = least_times(
        {"prepare": prepare, "whole": lambda: network.evidence(*prepare()), "resnet": lambda: baseline.run(None, large)}
    )
    print(f"{OBJECTS} objects, {network.provider}, {arguments.threads} thread(s), least of {ROUNDS} rounds")
    print(f"ResNet-18 at {resnet.SIDE} px, without pre-processing  {times['resnet']:6.1f} ms")
    print(f"both branches, with pre-processing           {times['whole']:6.1f} ms")
    print(f"pre-processing                               {times['prepare']:6.1f} ms")
    print(f"{times['resnet'] / times['whole']:.1f}x as fast; pre-processing is {times['prepare'] / times['whole']:.1%}")


if __name__ == "__main__":
    main()
