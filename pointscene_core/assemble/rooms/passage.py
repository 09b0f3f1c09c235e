"""Whether a robot gets through a doorway, read from the floor plan around it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from pointscene_core.assemble.floor_plan import FREE, OCCUPIED, FloorPlan, floor_plan
from pointscene_core.geometry.boxes import box_bounds, object_rows
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_lengths
from pointscene_core.prepare.columns import BLOCK, CELL, Columns
from pointscene_core.scene import Footing, Scene, SceneObject

LEAST_WIDTH = 0.35  # metres of free way: that of a small robot
BEFORE, BEHIND = 0.25, 0.4  # metres from the wall's face between which the way must be free
_AROUND = 0.7  # metres around a doorway from which its plan is drawn


def passable(doorways: np.ndarray, objects: Sequence[SceneObject], columns: Columns, footing: Footing) -> list[bool]:
    """Whether free cells lead through each of `doorways` [D, 6], which are rows like walls', on a flat storey."""
    bounds, answers = wall_bounds(doorways, _AROUND), []
    doorway, item = near_pairs_between(bounds, box_bounds(object_rows(objects)))
    middles, reaches = (bounds[:, :2] + bounds[:, 2:]) / 2, wall_lengths(bounds) / 2
    drops = KDTree(footing.brinks[:, :2], balanced_tree=False).query_ball_point(middles, reaches)
    for k, (row, drop) in enumerate(zip(doorways, drops, strict=True)):
        rows = _rows_within(columns, bounds[k])
        local = replace(footing, heights=footing.heights[rows], drivable=footing.drivable[rows])
        local = replace(local, brinks=footing.brinks[drop], depths=footing.depths[drop])
        near = tuple(objects[index] for index in item[doorway == k])
        plan = floor_plan(Scene(near, floors=(0.0,), points=columns.points.take(rows, 0), footings=(local,)))
        answers.append(plan is not None and leads_through(plan, row))
    return answers


def leads_through(plan: FloorPlan, doorway: np.ndarray) -> bool:
    """Whether `plan` has a way of free cells, clear of occupied ones, between the jambs of `doorway` [4 or more]."""
    row, shape = doorway[None], plan.cells.shape
    places = (np.indices(shape).reshape(2, -1)[::-1].T + 0.5) * plan.resolution + plan.corner[:2]
    along, before = (values.reshape(shape) for values in wall_coordinates(row, places))
    clearance = (ndimage.distance_transform_edt(plan.cells != OCCUPIED) - 0.5) * plan.resolution
    way = (plan.cells == FREE) & (clearance >= LEAST_WIDTH / 2 - 1e-9)
    way &= (along > 0) & (along < wall_lengths(row)) | (before > BEFORE / 2) | (before < -BEHIND / 2)
    way &= (before < BEFORE + 2 * plan.resolution) & (before > -BEHIND - 2 * plan.resolution)
    parts = ndimage.label(way, np.ones((3, 3)))[0]
    return bool(np.intersect1d(parts[way & (before > BEFORE)], parts[way & (before < -BEHIND)]).size)


def _rows_within(columns: Columns, bounds: np.ndarray) -> np.ndarray:
    """The points of the blocks that touch `bounds` [4]."""
    (x0, y0), (x1, y1) = np.maximum((bounds.reshape(2, 2) - (columns.x, columns.y)) // (BLOCK * CELL), 0).astype(int)
    blocks = columns.blocks[y0 : y1 + 1, x0 : x1 + 1].ravel()
    return np.concatenate([np.empty(0, int), *(columns.members[slice(*columns.starts[b : b + 2])] for b in blocks)])
