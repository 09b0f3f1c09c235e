"""From the networks' scores to chances."""

import numpy as np

ODDS = 1.9  # fitted to held-out simulated rooms


def calibrated(class_scores: np.ndarray) -> np.ndarray:
    """The chances [K, C] that boxes are right at an IoU of 0.25, from scores that also ask for a tight fit."""
    return class_scores * ODDS / (1 + (ODDS - 1) * class_scores.sum(1, keepdims=True))
