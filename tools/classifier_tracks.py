"""How good the classes are that build up along simulated tracks, without a camera: python -m tools.classifier_tracks"""

import numpy as np

from gridfuse import Tracker
from gridfuse.classification import CLASSES
from gridfuse.classification.classifier import Classifier
from gridfuse.evaluation.classification import calibration_error
from gridfuse.evaluation.simulated import labelled_frames

from .classifier_samples import class_of, simulations

SEEDS = range(300, 302)  # neither trained nor calibrated on


def answers(seeds):
    """Each classified object of each frame: its true class and its probabilities."""
    for _, simulation in simulations(seeds):
        tracker, classifier = Tracker(simulation.rig), Classifier(simulation.rig)
        for frame, truth in labelled_frames(simulation):
            for thing in classifier.label(tracker.step_frame(frame)).objects:
                if thing.probabilities and (name := class_of(thing, truth.labels, all_labelled=True)):
                    yield CLASSES.index(name), thing.probabilities


def main():
    labels, probabilities = map(np.array, zip(*answers(SEEDS), strict=True))
    right, confidences = probabilities.argmax(1) == labels, probabilities.max(1)
    print(f"{len(labels)} simulated objects, accuracy {right.mean():.3f}, mean confidence {confidences.mean():.3f}")
    print(f"calibration error {calibration_error(confidences, right):.3f}")


if __name__ == "__main__":
    main()
