"""A cloud in its level frame, cut into storeys and thinned."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from pointscene_core.cloud.levelling import LevelFrame
from pointscene_core.cloud.limits import MAX_EXTENT
from pointscene_core.cloud.raw import RawCloud
from pointscene_core.cloud.thinning import thin, voxel_means
from pointscene_core.detections import POINT_SPACING

_BELOW_GROUND = 0.5  # metres; anything deeper is a reflection, or outdoors
_BELOW_FLOOR = 0.1  # metres of an upper floor's slab that belong to its storey
_HEADROOM = 12.0  # metres above the top floor
_ROOM_SIZE = np.array([9.0, 9.0, 4.5])  # a storey within this has no far strays to look for
_STRAY_CELL, _STRAY_COUNT = 1.0, 8  # fewer points than this in a cube of this size are strays


@dataclass(frozen=True, eq=False)
class Storey:
    """`points` [N, 3] float32, `POINT_SPACING` apart, with z = 0 on this storey's floor, `floor` metres up."""

    floor: float
    points: np.ndarray
    colors: np.ndarray | None = None


def split_storeys(cloud: RawCloud, frame: LevelFrame) -> list[Storey]:
    """One storey for each of the frame's floors, without far strays."""
    move = frame.to_level
    cuts = [-_BELOW_GROUND, *(floor - _BELOW_FLOOR for floor in frame.floors[1:]), frame.floors[-1] + _HEADROOM]
    storeys = []
    for floor, bottom, top in zip(frame.floors, cuts[:-1], cuts[1:], strict=True):
        matrix = np.column_stack([move.scale * move.rotation, move.translation - (0.0, 0.0, floor)])
        moved, rows = _move_between(cloud.points, np.ascontiguousarray(matrix), bottom - floor, top - floor)
        points, voxel_of_point = thin(moved, POINT_SPACING)
        kept = _without_strays(points)
        colors = None
        if cloud.colors is not None:
            colors = (voxel_means(cloud.colors.take(rows, 0), voxel_of_point, len(points))[kept] + 0.5).astype(np.uint8)
        storeys.append(Storey(floor, points[kept].astype(np.float32), colors))
    return storeys


def bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner of `points` [N, 3]; column by column, which is many times faster in NumPy."""
    columns = points.T.copy() if len(points) else np.zeros((3, 1))
    return columns.min(1), columns.max(1)


def _without_strays(points: np.ndarray) -> np.ndarray | slice:
    low, high = bounds(points)
    if (high - low <= _ROOM_SIZE).all():
        return slice(None)
    _, cell_of_point = thin(points, _STRAY_CELL)
    return np.flatnonzero((np.bincount(cell_of_point) >= _STRAY_COUNT)[cell_of_point])


@njit(cache=True, nogil=True)
def _move_between(points: np.ndarray, matrix: np.ndarray, bottom: float, top: float) -> tuple[np.ndarray, np.ndarray]:
    """The points that the affine `matrix` [3, 4] brings between two heights and near the origin, and their rows."""
    moved, rows = np.empty((len(points), 3)), np.empty(len(points), np.int32)
    count = 0
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        for axis in range(3):
            moved[count, axis] = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z + matrix[axis, 3]
        rows[count] = row
        count += bottom <= moved[count, 2] < top and max(abs(moved[count, 0]), abs(moved[count, 1])) < MAX_EXTENT
    return moved[:count], rows[:count]
