"""Clouds whose points are the centres of a mapper's voxels."""

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from pointscene_core.geometry.points import spread_rows

_ANCHORS, _NEIGHBOURS = 12, 14  # points around which a lattice is looked for, and their nearest that must lie on it
_ROUNDING = 0.08  # of a squared distance, in voxels: files round their coordinates
_NOWHERE = 1e30  # the squared distance to a neighbour that does not exist
_SAMPLE = 2000  # voxels from which a thickness is measured


def find_lattice(points: np.ndarray) -> tuple[float, float]:
    """The size of the voxels whose centres are `points` [N, 3], and how many voxels thick their surfaces are.

    Both are 0 for other clouds. A thickness under 3 is given as 1.
    """
    if len(points) <= _NEIGHBOURS * _ANCHORS:
        return 0.0, 0.0
    anchors = points[spread_rows(len(points), _ANCHORS)]
    if not any(_on_lattice(squared := _nearest_squared(points, anchors[:3]), squared[:, :1])):
        return 0.0, 0.0
    squared = np.concatenate([squared, _nearest_squared(points, anchors[3:])])
    unit = np.median(squared[:, 0])
    if unit >= _NOWHERE or _on_lattice(squared, unit).mean() < 0.7:
        return 0.0, 0.0
    voxel = float(np.sqrt(unit))
    if np.mean(squared[:, 5] < 1.5 * unit) < 0.3:  # few voxels have all six neighbours
        return voxel, 1.0
    sixth = KDTree(points, balanced_tree=False).query(points[spread_rows(len(points), _SAMPLE)], [7])[0]
    return voxel, 2 / max(float(np.mean(sixth > 1.2 * voxel)), 0.01)  # of a slab's layers, two are on the outside


def _on_lattice(squared: np.ndarray, unit: np.ndarray | float) -> np.ndarray:
    """Which rows of `squared` distances are whole multiples of `unit`, as those between voxels are."""
    with np.errstate(invalid="ignore"):
        multiples = squared / unit
        return ((np.abs(multiples - np.rint(multiples)) < _ROUNDING * np.sqrt(multiples)) & (multiples > 0.5)).all(1)


@njit(cache=True, nogil=True, fastmath=True)
def _nearest_squared(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The squared distances [A, k] from each of `anchors` to the nearest points that are elsewhere, ascending."""
    found = np.full((len(anchors), _NEIGHBOURS), _NOWHERE)
    for a in range(len(anchors)):
        x, y, z, farthest = anchors[a, 0], anchors[a, 1], anchors[a, 2], _NOWHERE
        for row in range(len(points)):
            squared = (points[row, 0] - x) ** 2 + (points[row, 1] - y) ** 2 + (points[row, 2] - z) ** 2
            if 0 < squared < farthest:
                place = _NEIGHBOURS - 1
                while place and found[a, place - 1] > squared:
                    found[a, place] = found[a, place - 1]
                    place -= 1
                found[a, place] = squared
                farthest = found[a, -1]
    return found
