"""Average precision of boxes, as VoteNet and PQ-Transformer compute it."""

from collections.abc import Sequence

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics.ranking import Comparison, per_class, rank, true_labels
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.models.detections import Detections


def compare_boxes(sample: Sample, found: Detections, classes: Sequence[str]) -> Comparison:
    """By the IoU of oriented boxes. `classes` names the columns of `found.class_scores`."""
    return Comparison(tuple(classes), found.class_scores, true_labels(sample), box_iou(found.boxes, sample.boxes))


def average_precision(
    samples: Sequence[Sample], found: Sequence[Detections], classes: Sequence[str], threshold: float
) -> dict[str, float]:
    """AP in percent at an IoU `threshold`, for each of `classes` that the samples hold.

    Every box is entered for every class with its score for that class. Labels are matched by name.
    """
    return per_class(rank([compare_boxes(*pair, classes) for pair in zip(samples, found, strict=True)], threshold))
