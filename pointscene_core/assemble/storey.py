"""One storey's scene from what the networks found in its tiles."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.assemble.tile import Mesher, Tile
from pointscene_core.geometry.boxes import yaw_quaternions
from pointscene_core.geometry.overlap import suppress
from pointscene_core.scene import Scene, SceneObject

__all__ = ["Tile", "assemble_storey"]


def assemble_storey(
    points: np.ndarray, tiles: Sequence[Tile], classes: Sequence[str], min_score: float, mesher: Mesher | None = None
) -> Scene:
    """The scene of `points` [N, 3], in their level frame, with ids from 1."""
    found = [detections for tile in tiles for detections in tile.detections]
    boxes = np.concatenate([np.empty((0, 7)), *(f.boxes for f in found)])
    scores = np.concatenate([np.empty((0, len(classes))), *(f.class_scores for f in found)])
    kept = [k for k in suppress(boxes, scores.max(1), scores.argmax(1), 0.25) if scores[k].max() >= min_score]
    turns = yaw_quaternions(boxes[:, 6])
    objects = tuple(
        SceneObject(i + 1, classes[scores[k].argmax()], float(scores[k].max()), boxes[k, :3], boxes[k, 3:6], turns[k])
        for i, k in enumerate(kept)
    )
    return Scene(objects, floors=(0.0,), points=points.astype(np.float64), instances=np.zeros(len(points), np.int32))
