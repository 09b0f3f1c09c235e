"""Whether a robot gets through a doorway, read from the floor plan around it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from pointscene_core.assemble.floor_plan import FREE, OCCUPIED, floor_plan
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_lengths
from pointscene_core.prepare.columns import BLOCK, CELL, Columns
from pointscene_core.scene import Footing, Scene

LEAST_WIDTH = 0.35  # metres of free way: that of a small robot
BEFORE, BEHIND = 0.25, 0.4  # metres from the wall's face between which the way must be free
_AROUND = 0.7  # metres around a doorway from which points are taken


def is_passable(doorway: np.ndarray, scene: Scene, columns: Columns, footing: Footing) -> bool:
    """Whether free cells lead through `doorway`, a row [6] like a wall's, in one flat storey's `scene`."""
    row = doorway[None]
    bounds = wall_bounds(row, _AROUND)[0].reshape(2, 2)
    (x0, y0), (x1, y1) = np.maximum((bounds - (columns.x, columns.y)) // (BLOCK * CELL), 0).astype(int)
    blocks = columns.blocks[y0 : y1 + 1, x0 : x1 + 1].ravel()
    near = np.concatenate(
        [np.empty(0, int), *(columns.members[columns.starts[b] : columns.starts[b + 1]] for b in blocks)]
    )
    local = replace(footing, heights=footing.heights[near], drivable=footing.drivable[near])
    objects = tuple(
        o
        for o in scene.objects
        if abs(o.center[:2] - bounds.mean(0)).max() < o.size.max() + np.ptp(bounds, axis=0).max() / 2
    )
    plan = floor_plan(Scene(objects, floors=(0.0,), points=columns.points[near], footings=(local,)))
    if plan is None:
        return False
    places = (np.indices(plan.cells.shape).reshape(2, -1)[::-1].T + 0.5) * plan.resolution + plan.corner[:2]
    along, before = (values.reshape(plan.cells.shape) for values in wall_coordinates(row, places))
    clearance = (ndimage.distance_transform_edt(plan.cells != OCCUPIED) - 0.5) * plan.resolution
    way = (plan.cells == FREE) & (clearance >= LEAST_WIDTH / 2 - 1e-9)
    way &= (along > 0) & (along < wall_lengths(row)) | (before > BEFORE / 2) | (before < -BEHIND / 2)
    parts = ndimage.label(way & (before < BEFORE + CELL * 2) & (before > -BEHIND - CELL * 2), np.ones((3, 3)))[0]
    return bool(np.intersect1d(parts[before > BEFORE], parts[before < -BEHIND]).any())
