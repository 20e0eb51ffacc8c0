"""Trains the default classifier and writes its card: python -m tools.train_classifier OBJECTS DRIVE"""

import argparse
from pathlib import Path

from gridfuse.classification import DEFAULT_MODEL
from gridfuse.training.card import drafted
from gridfuse.training.classifier.kitti_objects import read_objects
from gridfuse.training.classifier.recipe import Recipe, train

from .classifier_samples import drive_samples, simulated_samples

RECIPE = Recipe(epochs=20, seed=0, threads=1, runs=3)
TRAINING_SEEDS, VALIDATION_SEEDS = range(10), range(100, 102)
ABOUT = {
    "Terms": """
**These weights are for non-commercial use only.** They were trained on KITTI, so they carry its licence,
[CC BY-NC-SA 3.0](https://creativecommons.org/licenses/by-nc-sa/3.0/), not the Apache-2.0 licence of gridfuse's code.
For other uses, train a model on your own data with `gridfuse train classifier`.
""",
    "Data": """
- Crops and single-scan patches from the KITTI object benchmark (Andreas Geiger, Philip Lenz and Raquel Urtasun; KIT and
  TTI Chicago; CVPR 2012): 30 drives for training, and 8 others for validation. Vans count as cars, trams as trucks, and
  boxes of background as misc. A crowd is the joint box of pedestrians within 1.5 m of each other.
- The tracker's boxes on KITTI raw drive 2011_09_26_drive_0005, which is one of the training drives.
- Patches from gridfuse's simulator and tracker, with 1 to 64 layers and cells of 0.05 to 0.4 m. Validation uses other
  seeds.

`tools/train_classifier.py` makes this file.
""",
    "Limits": """
All the pictures are of one German city by day. The real trucks are a few trams and lorries, and the real misc a few
objects, so those two classes have no reliable score. KITTI files motorcycles under misc, and the model may say either
misc or two_wheeler for one. The training settings were chosen on the validation drives, which flatters their score a
little.
""",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=Path, help="the folder with objects.csv, crops.zip and lidar_patches.npz")
    parser.add_argument("drive", type=Path, help="KITTI raw drive 2011_09_26_drive_0005, with images and tracklets")
    parser.add_argument("--out", type=Path, default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    training = [*read_objects(arguments.objects, training=True), *drive_samples(arguments.drive)]
    training += simulated_samples(TRAINING_SEEDS)
    validation = [*read_objects(arguments.objects, training=False), *simulated_samples(VALIDATION_SEEDS)]
    with drafted(arguments.out, overwrite=True) as draft:
        print(train(training, validation, RECIPE, draft, ABOUT, lambda line: print(line, flush=True)))


if __name__ == "__main__":
    main()
