"""Trains a built-in segmenter and writes its card: python -m tools.train_segmenter CAMVID [--boosted]"""

import argparse
from pathlib import Path

from gridfuse.semantics import BOOSTED_MODEL, DEFAULT_MODEL
from gridfuse.semantics.classes import CAMVID
from gridfuse.training.card import drafted
from gridfuse.training.segmenter.recipe import Recipe, divided_pictures, train

NETWORK_STEPS, TREES = 7000, 300
ABOUT = {
    "Terms": """
**This model is for non-commercial use only.** It was trained on a copy of CamVid that is offered under
[CC BY-NC 4.0](https://creativecommons.org/licenses/by-nc/4.0/), for personal and research use, so it carries those
terms, not the Apache-2.0 licence of gridfuse's code. For other uses, train a model on your own data with
`gridfuse train segmenter`.
""",
    "Data": """
CamVid (Gabriel Brostow, Julien Fauqueur, Jamie Shotton and Roberto Cipolla; University of Cambridge), in the 11-class,
480 × 360 form of Alex Kendall, Vijay Badrinarayanan and Roberto Cipolla: its training split for training, and its
validation split for the scores. Its test split was not used.

`tools/train_segmenter.py` makes this file.
""",
    "Limits": """
All the pictures are of Cambridge, by day or at dusk, from a level camera that faces forward in a car. Grass and hedges
count as tree, and vans and buses as car. The validation pictures are one clip of a drive that also gave training
pictures, and the CRF's weights were chosen on them, so other streets score lower.
""",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path, help="the folder with the splits train and val")
    parser.add_argument("--boosted", action="store_true")
    parser.add_argument("--checkpoint", type=Path, help="where the network's training is kept, to go on from")
    arguments = parser.parse_args()
    out, steps = (BOOSTED_MODEL, TREES) if arguments.boosted else (DEFAULT_MODEL, NETWORK_STEPS)
    recipe = Recipe(arguments.boosted, steps, seed=0, threads=1, checkpoint=arguments.checkpoint)
    training, validation = divided_pictures(arguments.camvid, None)
    with drafted(out, True, out.suffix) as draft:
        print(train(training, validation, CAMVID, recipe, draft, ABOUT, lambda line: print(line, flush=True)))


if __name__ == "__main__":
    main()
