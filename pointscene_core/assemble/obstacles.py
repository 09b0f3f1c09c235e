"""Boxes around what is in a robot's way and belongs to no object or wall."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.assemble.objects.contents import contents
from pointscene_core.geometry.boxes import yaw_quaternions
from pointscene_core.geometry.enclosing import CUBE, enclose
from pointscene_core.geometry.walls import wall_directions, wall_lengths
from pointscene_core.prepare.columns import Columns
from pointscene_core.prepare.thinning import POINT_SPACING, thin
from pointscene_core.scene import Footing, Obstacle, Opening

REACH = 0.05  # metres from a box or a wall within which a point is its own: a cell of the floor plan
LEAST_POINTS = 3  # fewer, with nothing near them, are a speck of noise
ON_FLOOR = 0.15  # metres: a box that ends lower stands on the floor, whose own points hide its foot


def find_obstacles(
    columns: Columns,
    footing: Footing,
    boxes: np.ndarray,
    walls: np.ndarray,
    openings: Sequence[Opening],
    first_id: int,
) -> tuple[Obstacle, ...]:
    """Obstacles around what blocks the floor plan, but for objects' `boxes` [K, 7] and `walls` [W, 6].

    A wall does not account for what stands in its `openings`.
    """
    heights = footing.heights
    blocking = ~footing.drivable & (heights > 0) & (heights <= footing.robot_height + footing.voxel / 2)
    loose = blocking.copy()
    loose[contents(columns, _slabs(walls), REACH).rows] = False
    if openings:
        corners = np.array([opening.corners for opening in openings])
        holes = _slabs(np.column_stack([corners[:, 1, :2], corners[:, 0, :2], corners[:, 0, 2], corners[:, 2, 2]]))
        inside = contents(columns, holes, (-REACH, 2 * REACH, -REACH)).rows
        loose[inside] = blocking[inside]
    loose[contents(columns, boxes, REACH).rows] = False
    points = columns.points.compress(loose, 0)
    if not len(points):
        return ()
    along = wall_directions(walls)[wall_lengths(walls).argmax()] if len(walls) else (1.0, 0.0)
    centroids, cubes = thin(points, CUBE)
    found = enclose(points, cubes, centroids, np.arctan2(along[1], along[0]), LEAST_POINTS)
    found[:, 3:6] += POINT_SPACING / 2  # a point is the middle of a patch of surface, whose rim lies farther out
    bottoms = found[:, 2] - found[:, 5] / 2
    gaps = np.where(bottoms < ON_FLOOR, np.maximum(bottoms, 0), 0)
    found[:, 2] -= gaps / 2
    found[:, 5] += gaps
    parts = zip(found, yaw_quaternions(found[:, 6]), strict=True)
    return tuple(Obstacle(first_id + k, box[:3], box[3:6], rotation) for k, (box, rotation) in enumerate(parts))


def _slabs(walls: np.ndarray) -> np.ndarray:
    """`walls` [W, 6] as boxes [W, 7] without thickness."""
    (ux, uy), bottom, top = wall_directions(walls).T, walls[:, 4], walls[:, 5]
    centers = np.column_stack([(walls[:, :2] + walls[:, 2:4]) / 2, (bottom + top) / 2])
    return np.column_stack([centers, wall_lengths(walls), np.zeros(len(walls)), top - bottom, np.arctan2(uy, ux)])
