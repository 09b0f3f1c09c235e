"""From the last stage's predictions to detections (Appendix A-2)."""

import numpy as np
from torch import Tensor

from pointscene_core.geometry.overlap import suppress
from pointscene_core.models.detections import Detections
from pointscene_core.models.layers.box_coding import FootprintCoder, TemplateCoder
from pointscene_core.models.layers.calibration import calibrated
from pointscene_core.models.pq.heads import PQOutput, decode_walls

NMS_IOU = 0.25
WALL_THICKNESS = 0.1  # metres, for NMS
SAME_FACING = np.pi / 4  # radians; walls that differ by more meet in a corner, or are the two faces of a partition
SMALLEST_SIZE = 0.01  # metres: a residual can take a template's size below zero


def scored_proposals(
    output: PQOutput, coder: TemplateCoder | FootprintCoder, classes: int, middle: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """On the device: one room's boxes [K, 7], class scores [K, C], walls [W, 6] and their scores [W].

    `middle` [1, 1, 3] undoes the centring. As in the authors' code, a score is the sigmoid of the positive logit.
    """
    boxes, class_scores = middle.new_empty(0, 7), middle.new_empty(0, classes)
    walls, wall_scores = middle.new_empty(0, 6), middle.new_empty(0)
    if objects := output.objects:
        boxes = coder.decode(objects.geometry[-1], objects.origins + middle)[0]
        class_scores = objects.scores[-1, 0, :, 1:].sigmoid() * objects.classes[-1, 0].softmax(-1)
    if quads := output.quads:
        walls = decode_walls(quads.geometry[-1], quads.origins + middle)[0]
        wall_scores = quads.scores[-1, 0, :, 1].sigmoid()
    return boxes, class_scores, walls, wall_scores


def suppressed(boxes: np.ndarray, class_scores: np.ndarray, walls: np.ndarray, wall_scores: np.ndarray) -> Detections:
    """The paper's: the `scored_proposals` that survive NMS, within each class for boxes."""
    boxes[:, 3:6] = np.maximum(boxes[:, 3:6], SMALLEST_SIZE)
    objects = suppress(boxes, class_scores.sum(1), class_scores.argmax(1), NMS_IOU)
    quads = distinct_walls(walls, wall_scores, WALL_THICKNESS)
    return Detections(boxes[objects], class_scores[objects], walls[quads], wall_scores[quads])


def suppressed_and_calibrated(boxes: np.ndarray, class_scores: np.ndarray, *walls: np.ndarray) -> Detections:
    """For scores that were taught to ask for a tight fit."""
    return suppressed(boxes, calibrated(class_scores), *walls)


def distinct_walls(walls: np.ndarray, scores: np.ndarray, thickness: float) -> np.ndarray:
    """The rows that survive NMS as flat cuboids, best first. The two faces of a partition leave each other alone."""
    reach = walls[:, 2:4] - walls[:, :2]
    yaw, height = np.arctan2(reach[:, 1], reach[:, 0]), walls[:, 5] - walls[:, 4]
    size = np.column_stack([np.hypot(*reach.T), np.full_like(height, thickness), height])
    cuboids = np.column_stack([walls[:, :2] + reach / 2, walls[:, 4] + height / 2, size, yaw])
    return suppress(cuboids, scores, np.zeros(len(walls)), NMS_IOU, SAME_FACING)
