"""Whether labels fit their cloud."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.data.own.rooms import MARGIN, LevelRoom, wall_slabs
from pointscene_core.geometry.boxes import object_rows, points_in_boxes
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.geometry.walls import wall_lengths, wall_rows
from pointscene_core.prepare.tiling import TILE
from pointscene_core.scene import SceneObject

MOST_TILT = 15.0  # degrees
SAME_BOX_IOU = 0.8
FEWEST_WALL_POINTS = 20
THICKEST_WALL = 0.8  # metres: the end of a partition or pillar has its two faces behind it
LONGEST_SIDE = 1.5 * TILE  # metres


def faults(room: LevelRoom) -> Iterator[str]:
    """What would teach a network something wrong."""
    objects, walls = room.labels.scene.objects, room.labels.scene.walls
    boxes, rows = object_rows(objects), wall_rows(walls)
    empty = ~points_in_boxes(room.points, boxes, MARGIN).any(1)
    if len(objects) > 1 and empty.mean() > 0.5:
        yield f"{empty.sum()} of {len(objects)} boxes hold no points: are the labels in the cloud's frame and units?"
        return
    yield from (f"{_named(objects[row])} holds no points" for row in np.flatnonzero(empty))
    for item in objects:
        if Rotation.from_quat(item.rotation).as_matrix()[2, 2] < np.cos(np.radians(MOST_TILT)):
            yield f"{_named(item)} does not stand upright: a rotation is [x, y, z, w], and the box's +z is its top"
    for a, b in np.argwhere(np.triu(box_iou(boxes, boxes) > SAME_BOX_IOU, 1)):
        yield f"{_named(objects[a])} and {_named(objects[b])} are the same box"
    sides = ((-0.7, -0.2), (-0.2, 0.2), (0.2, 0.7))
    behind, on, ahead = (points_in_boxes(room.points, wall_slabs(rows, *side)).sum(1) for side in sides)
    for k, wall in enumerate(walls):
        if rows[k, 5] <= rows[k, 4] or abs(wall.normal[2]) > np.sin(np.radians(MOST_TILT)):
            yield f"wall {wall.id} does not stand upright, with its top above its bottom"
        elif not on[k]:
            yield f"wall {wall.id} has no points near it"
        elif wall_lengths(rows)[k] > THICKEST_WALL and behind[k] > FEWEST_WALL_POINTS + 10 * ahead[k]:
            yield f"wall {wall.id} faces away from the room, which must be on the left going from start to end"


def remarks(room: LevelRoom) -> Iterator[str]:
    """What is allowed, but worth knowing."""
    if not room.labels.scene.objects:
        yield "it has no objects, so all of it is taught as background"
    if (side := np.ptp(room.points[:, :2], axis=0).max() if len(room.points) else 0) > LONGEST_SIDE:
        yield f"it is {side:.0f} m across, and the parser looks at {TILE:.0f} m at a time: single rooms train better"


def _named(item: SceneObject) -> str:
    return f"object {item.id} ({item.label})"
