"""Trains the default predictor and writes its card: python -m tools.train_predictor SCENARIOS"""

import argparse
from pathlib import Path

from gridfuse.lanes.prediction.predictor import DEFAULT_MODEL
from gridfuse.training.card import drafted
from gridfuse.training.predictor.recipe import STEPS, train

TERMS = """
- Vehicle tracks of the US Federal Highway Administration's NGSIM (US-101, Lankershim Boulevard and Peachtree Street),
  as CommonRoad scenarios by the Technical University of Munich, with maps from OpenStreetMap. They are from the
  `scenarios/exercise` folder of commonroad-route-planner, at commit edcb86c. That commit has no licence file; the
  repository later took a BSD licence. Check those terms before commercial use, or train on your own data.
- Light traffic that gridfuse simulates on the same maps.

The validation scenarios are other recordings of the same three sites. Argoverse 2 was not trained on, but poor scores
on it are why the simulated traffic is there. `tools/train_predictor.py` makes this file.
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", type=Path, help="a folder or archive that holds train/ and val/")
    with drafted(DEFAULT_MODEL, overwrite=True) as draft:
        print(train(parser.parse_args().scenarios, "train", STEPS, 0, draft, TERMS, print))


if __name__ == "__main__":
    main()
