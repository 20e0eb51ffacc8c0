"""The segmenter against ResNet-18 and a library's graph cut: python -m tools.benchmarks.segmenter PICTURE

The library is PyMaxflow. It is under the GPL, so gridfuse does not depend on it: install it by hand to run this.
"""

import argparse
import tempfile
import time
from pathlib import Path

import maxflow
import numpy as np
import torch

from gridfuse.onnx_runtime import open_session
from gridfuse.semantics.expansion import alpha_expansion
from gridfuse.semantics.resampling import resized_picture
from gridfuse.semantics.segmenter import Segmenter
from gridfuse.sources.cameras.pictures import as_shown
from gridfuse.training.export import export

from . import resnet

SHAPE = (360, 480)


def resnet_backbone():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "resnet18.onnx")
        export(resnet._ResNet18(), {"picture": torch.rand(1, 3, *SHAPE)}, {"picture": {}, "logits": {}}, path)
        return open_session(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="of a street")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    rgb = resized_picture(as_shown(arguments.picture), SHAPE)
    segmenter, plain, backbone = Segmenter(), Segmenter(solver="none"), resnet_backbone()
    field, feed = segmenter.field(rgb), {"picture": rgb.transpose(2, 0, 1)[None].astype(np.float32, order="C")}
    costs, potts = field.costs.astype(np.float64), segmenter.pair_weight * (1 - np.eye(len(segmenter.classes)))
    jobs = {
        "ResNet-18": lambda: backbone.run(None, feed),
        "PyMaxflow, one sweep of alpha-expansion": lambda: maxflow.fastmin.aexpansion_grid(costs, potts, max_cycles=1),
        "gridfuse, default path": lambda: segmenter.labels(rgb),
        "gridfuse, without the CRF": lambda: plain.labels(rgb),
        "gridfuse's alpha-expansion, to convergence": lambda: alpha_expansion(field),
    }
    least = dict.fromkeys(jobs, np.inf)
    for _ in range(arguments.rounds):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            least[name] = min(least[name], 1000 * (time.process_time() - start))
    print(f"one thread, least CPU time of {arguments.rounds} rounds")
    for name, milliseconds in least.items():
        print(f"{name:44}{milliseconds:7.1f} ms")
    network, sweep, default = list(least.values())[:3]
    print(f"the default path is {(network + sweep) / default:.1f}x as fast as ResNet-18 and one sweep")
    print(f"and {(network + sweep / len(potts)) / default:.1f}x as fast as ResNet-18 and one of that sweep's cuts")


if __name__ == "__main__":
    main()
