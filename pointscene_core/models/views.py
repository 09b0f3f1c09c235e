"""A tile turned and mirrored. A network errs differently in each view, so several, merged, are more accurate."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pointscene_core.geometry.similarity import Similarity
from pointscene_core.models.detections import Detections

# What each view does to x and y: nothing, a quarter turn, a mirror, and a mirror along a diagonal.
_PLANS = np.array([[[1, 0], [0, 1]], [[0, -1], [1, 0]], [[-1, 0], [0, 1]], [[0, -1], [-1, 0]]])
VIEWS = len(_PLANS)


def from_view(
    find: Callable[[np.ndarray], tuple[Detections, ...]], points: np.ndarray, view: int
) -> tuple[Detections, ...]:
    """What `find` finds in a view of a tile's `points` [N, 3], back in their frame. Only view 0 has walls."""
    if not view:
        return find(points)
    matrix = np.eye(3)
    matrix[:2, :2] = _PLANS[view]
    back, is_mirrored = Similarity(matrix.T), np.linalg.det(matrix) < 0
    return tuple(
        moved_detections(
            Detections(d.boxes, d.class_scores, owners=d.owners, shape_codes=None if is_mirrored else d.shape_codes),
            back,
        )
        for d in find(points @ matrix.T.astype(np.float32))
    )


def moved_detections(found: Detections, motion: Similarity) -> Detections:
    """`found` after a `motion` in plan. Only one without walls may be mirrored."""
    plan, shift = motion.rotation[:2, :2].T, motion.translation[:2]
    boxes, walls = found.boxes.copy(), found.walls.copy()
    fronts = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])]) @ plan
    boxes[:, :2], boxes[:, 6] = boxes[:, :2] @ plan + shift, np.arctan2(fronts[:, 1], fronts[:, 0])
    walls[:, :4] = (walls[:, :4].reshape(-1, 2) @ plan + shift).reshape(-1, 4)
    return replace(found, boxes=boxes, walls=walls)
