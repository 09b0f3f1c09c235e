"""From the networks' scores to chances."""

from dataclasses import replace

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.models.detections import Detections
from pointscene_core.models.weights import Weights

ODDS = 1.9  # for all compact weights, whose scores also ask for a tight fit; fitted to held-out simulated rooms


def calibrated(class_scores: np.ndarray, odds: np.ndarray | float = ODDS) -> np.ndarray:
    """`class_scores` [K, C] with each box's odds of being an object multiplied by `odds`, one or [K, 1].

    With the default, they are the chances that boxes are right at an IoU of 0.25.
    """
    return class_scores * odds / (1 + (odds - 1) * class_scores.sum(1, keepdims=True))


class ClassOdds:
    """The further factors that a file of weights notes for some of its classes; see scripts/fit_calibration.py.

    A box takes the factor of its likeliest class, and so keeps that class.
    """

    def __init__(self, weights: Weights) -> None:
        noted = weights.notes.get("odds", {})
        if not isinstance(noted, dict) or not all(isinstance(f, int | float) and 0 < f < 1e3 for f in noted.values()):
            raise InputError(f"{weights.path} is damaged: its odds are not positive numbers by class")
        self.factors = np.array([noted.get(label, 1) for label in weights.classes], np.float32)

    def __call__(self, found: Detections) -> Detections:
        return replace(
            found, class_scores=calibrated(found.class_scores, self.factors[found.class_scores.argmax(1), None])
        )
