"""Instance masks against a room's true ones."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics.ranking import Comparison, true_labels
from pointscene_core.models.detections import Detections


def compare_masks(sample: Sample, found: Detections, classes: Sequence[str]) -> Comparison:
    """By IoU over the sample's points, which `found.masks` or else `found.owners` must cover.

    Objects without points don't count.
    """
    if sample.instances is None or found.owners is None:
        raise ValueError("both the sample and the detections need masks")
    owners, bins = sample.instances.astype(np.intp) + 1, len(sample.boxes) + 1
    masks = (found.owners == row for row in range(len(found.boxes))) if found.masks is None else found.masks
    shared = np.array([np.bincount(owners[mask], minlength=bins) for mask in masks], int).reshape(-1, bins)
    sizes = np.bincount(owners, minlength=bins)
    seen = np.flatnonzero(sizes[1:])
    iou = shared / np.maximum(shared.sum(1, keepdims=True) + sizes - shared, 1)
    return Comparison(tuple(classes), found.class_scores, true_labels(sample)[seen], iou[:, seen + 1])
